// A stand-in for the host, as "#leveret/testing", for `node --test` or any other runner.
//
// It validates nothing and grants everything: `leveret invoke` tests the built component against the real host.

import { redirectConsole } from "./console.ts";
import type { Row, Statement } from "./database.ts";
import { classifyFailures } from "./fetch.ts";
import { install } from "./host.ts";
import type { Delivery, Host, Level, PublishOptions } from "./host.ts";

export interface TestHostOptions {
  /** What `delivery` reports. */
  delivery?: Partial<Delivery>;
  /** What `env` finds. */
  env?: Record<string, string>;
  /** Answers every `fetch`. If it throws, the connection has failed. */
  fetch?: (request: Request) => Response | Promise<Response>;
  /** Answers calls, by the RPC's name in the contract. Each may throw a declared error. */
  calls?: Record<string, (request: never) => unknown>;
  /** Answers every SQL statement, with its rows or how many it affected. It may throw a `databaseError`. */
  sql?: (statement: Statement) => Row[] | number;
}

const FIRST_DELIVERY: Partial<Delivery> = {
  attempt: 1,
  handler: "",
  queue: "",
  exchange: "",
  routingKey: "",
  redelivered: false,
  persistent: true,
  headers: {},
  body: new Uint8Array(),
  context: () => undefined,
};

/** The host of every handler, with its `fetch` and `console`, until it is disposed of: `using host = new TestHost()`. */
export class TestHost implements Host {
  readonly env: Record<string, string>;
  /** The messages published so far. */
  readonly published: { publisher: string; payload: unknown; options?: PublishOptions }[] = [];
  /** The HTTP requests sent so far. */
  readonly requests: Request[] = [];
  /** The SQL statements run so far. */
  readonly statements: Statement[] = [];
  /** The lines logged so far. */
  readonly logs: { level: Level; message: string }[] = [];

  readonly #options: TestHostOptions;
  readonly #realFetch = globalThis.fetch;
  readonly #restoreConsole = redirectConsole((level, text) => this.logs.push({ level, message: text() }));

  constructor(options: TestHostOptions = {}) {
    this.#options = options;
    this.env = { ...options.env };
    const answer = options.fetch;
    globalThis.fetch = answer
      ? classifyFailures((request) => {
          this.requests.push(request.clone());
          return answer(request);
        })
      : () => Promise.reject(new Error("the handler sends an HTTP request: answer it with `new TestHost({ fetch })`"));
    install(this);
  }

  /** Puts back the real `fetch` and `console`. */
  [Symbol.dispose](): void {
    install(undefined);
    globalThis.fetch = this.#realFetch;
    this.#restoreConsole();
  }

  property(name: keyof Delivery): unknown {
    return this.#options.delivery?.[name] ?? FIRST_DELIVERY[name];
  }

  publish(publisher: string, payload: unknown, options: PublishOptions | undefined): void {
    this.published.push({ publisher, payload: structuredClone(payload), ...(options && { options }) });
  }

  call(rpc: string, request: unknown): unknown {
    const answer = this.#options.calls?.[rpc];
    if (answer === undefined) throw new Error(`the handler calls ${rpc}: answer it with \`new TestHost({ calls })\``);
    return answer(request as never);
  }

  query(statement: Statement): Row[] {
    const answer = this.#run(statement);
    return typeof answer === "number" ? [] : answer;
  }

  execute(statement: Statement): number {
    const answer = this.#run(statement);
    return typeof answer === "number" ? answer : answer.length;
  }

  #run(statement: Statement): Row[] | number {
    this.statements.push(statement);
    const answer = this.#options.sql;
    if (answer === undefined) throw new Error("the handler runs a statement: answer it with `new TestHost({ sql })`");
    return answer(statement);
  }
}
