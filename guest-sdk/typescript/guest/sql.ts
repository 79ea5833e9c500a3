// Statements over `leveret:host/database`.

import * as host from "leveret:host/database@0.1.0";
import type { Case } from "leveret:host/database@0.1.0";

import { Jsonb, databaseError } from "../database.ts";
import type { Row, Statement } from "../database.ts";
import { parseJson } from "../json.ts";
import * as check from "./check.ts";
import type { Raw } from "./check.ts";

export function query(statement: Statement): Row[] {
  const { columns, rows } = run(host.query, statement);
  return rows.map((row) => Object.fromEntries(row.map((value, index) => [columns[index], read(value)])));
}

export function execute(statement: Statement): number {
  return Number(run(host.execute, statement));
}

function run<T>(send: (database: string, sql: string, parameters: Case[]) => T, statement: Statement): T {
  const database = check.primitive(statement.database, "string", "the name");
  const sql = check.primitive(statement.sql, "string", "the SQL");
  const parameters = check.array(statement.parameters, "the parameters");
  const values = Array.from(parameters, (value, index) => write(value, `$${index + 1}`));
  try {
    return send(database, sql, values);
  } catch (error: Raw) {
    throw error?.payload === undefined ? error : databaseError(error.payload);
  }
}

function write(value: unknown, place: string): Case {
  if (!Array.isArray(value)) return { tag: "scalar", val: writeScalar(value, place) };
  return { tag: "array", val: Array.from(value, (item) => writeScalar(item, `an item of ${place}`)) };
}

function writeScalar(val: unknown, place: string): Case {
  if (val === null || val === undefined) return { tag: "null" };
  if (typeof val === "string") return { tag: "text", val };
  if (typeof val === "boolean") return { tag: "boolean", val };
  if (Number.isSafeInteger(val)) return { tag: "integer", val: BigInt(val as number) };
  if (typeof val === "number") return { tag: "number", val };
  if (typeof val === "bigint") {
    return BigInt.asIntN(64, val) === val ? { tag: "integer", val } : { tag: "numeric", val: String(val) };
  }
  if (val instanceof Uint8Array) return { tag: "bytes", val };
  if (val instanceof Date) return { tag: "timestamptz", val: val.toISOString() };
  return { tag: "json", val: check.json(val instanceof Jsonb ? val.value : check.object(val, place), place).jsonText };
}

function read({ tag, val }: Case): unknown {
  return tag === "array" ? (val as Case[]).map(readScalar) : readScalar(val as Case);
}

function readScalar({ tag, val }: Case): unknown {
  switch (tag) {
    case "null":
      return null;
    case "integer":
      return Number.isSafeInteger(Number(val)) ? Number(val) : val;
    case "bytes":
      return new Uint8Array(val as Uint8Array);
    case "json":
      return parseJson(val as string);
    default:
      return val;
  }
}
