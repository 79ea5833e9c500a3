// The PostgreSQL databases in the component's `allow.database`.
//
// A message's statements are one transaction, which the host commits if the handler succeeds.

import { NonRetryableError, RetryableError } from "./errors.ts";
import { current } from "./host.ts";

/** A parameter to send as JSON. A plain object is sent so anyway, but an array would be one of PostgreSQL's. */
export class Jsonb {
  readonly value: unknown;

  constructor(value: unknown) {
    this.value = value;
  }
}

/** `undefined` is null. An object may be a `Date`, a `Uint8Array`, a `Jsonb`, an array, or a plain one for JSON. */
export type SqlParameter = null | undefined | boolean | number | bigint | string | object;

/**
 * Values by column. An integer that a `number` would round is a `bigint`. Numerics, dates and times are strings,
 * since `number` and `Date` would drop some of their digits.
 */
export type Row = Record<string, unknown>;

export interface Statement {
  readonly database: string;
  readonly sql: string;
  readonly parameters: readonly SqlParameter[];
}

/** A database, by its name in `leveret.toml`. The host connects when there is a statement to run. */
export class Database {
  readonly name: string;

  constructor(name: string) {
    this.name = name;
  }

  /** Runs one statement, in which `$1` is the first parameter, and gives its rows. `T` is not checked. */
  query<T = Row>(sql: string, parameters: readonly SqlParameter[] = []): T[] {
    return current().query({ database: this.name, sql, parameters }) as T[];
  }

  /** As `query`, but gives only the first row, if there is one. */
  queryFirst<T = Row>(sql: string, parameters: readonly SqlParameter[] = []): T | undefined {
    return this.query<T>(sql, parameters)[0];
  }

  /** As `query`, but gives how many rows the statement affected. */
  execute(sql: string, parameters: readonly SqlParameter[] = []): number {
    return current().execute({ database: this.name, sql, parameters });
  }
}

export interface DatabaseFacts {
  /** PostgreSQL's code, such as `23505` for a duplicate key. */
  readonly sqlstate: string;
  readonly message: string;
  /** Set for a lost connection, a deadlock, a serialisation failure and the like. */
  readonly retryable?: boolean;
  /** May quote the data. */
  readonly detail?: string | undefined;
  readonly hint?: string | undefined;
  readonly constraint?: string | undefined;
}

/** A statement failed. It is also a `RetryableError` or a `NonRetryableError`. */
export type DatabaseError = Error & DatabaseFacts;

/** Makes such an error, as a test's answer may. */
export function databaseError(facts: DatabaseFacts): DatabaseError {
  const error = new (facts.retryable ? RetryableError : NonRetryableError)();
  const message = `${facts.message} (SQLSTATE ${facts.sqlstate})`;
  return Object.assign(error, facts, { name: "DatabaseError", message });
}

export function isDatabaseError(error: unknown): error is DatabaseError {
  return error instanceof Error && error.name === "DatabaseError" && "sqlstate" in error;
}
