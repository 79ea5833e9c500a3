// Runs the author's functions so that only finished work counts as success.

import { describe } from "../console.ts";
import { NonRetryableError, RetryableError, RpcError } from "../errors.ts";
import { install } from "../host.ts";
import type { Raw } from "./check.ts";
import { RealHost } from "./host.ts";
import type { Imports } from "./host.ts";
import * as prelude from "./prelude.ts";
import * as unfinished from "./unfinished.ts";

export interface Handler {
  /** Its name in the contract. */
  name: string;
  /** Calls the author's function with the author's types. */
  run(payload: Raw, headers: Raw): unknown;
  /** Makes the WIT value of an RPC's response. */
  respond?(response: Raw): unknown;
  /** Makes the WIT value of a declared error. */
  declare?(error: Raw): unknown;
}

type Export = { handle(payload: Raw, headers: Raw): Promise<unknown> };

/** Returns what makes the exported interface of each handler. */
export function component(imports: Imports): (handler: Handler) => Export {
  let host: RealHost | undefined;
  prelude.keepByteOrderMarks();

  return (handler) => ({
    async handle(payload, headers) {
      if (host === undefined) {
        host = new RealHost(imports);
        // A string from the host, in case the payload had none: see `keepByteOrderMarks`.
        host.property("handler");
        install(host);
        prelude.start(host.env);
      }
      try {
        const result = await handler.run(payload, headers);
        const failure = unfinished.exists() && (await unfinished.finish());
        if (failure) throw failure.reason;
        return response(handler, result);
      } catch (error) {
        await unfinished.finish();
        // The bindings take a thrown `payload` as the error case of the result.
        throw { payload: handlerError(handler, error) };
      } finally {
        unfinished.forget();
      }
    },
  });
}

function response({ respond }: Handler, result: unknown): unknown {
  if (result instanceof Error) throw new NonRetryableError(`the handler returned ${result}: throw it instead`);
  if (respond !== undefined) return respond(result);
  if (result === undefined) return undefined;
  throw new NonRetryableError(`the handler returned a value (${typeof result}): a consumer returns nothing, or throws`);
}

function handlerError({ name, declare }: Handler, error: unknown): { tag: string; val: unknown } {
  if (error instanceof RpcError && error.rpc === name && declare !== undefined) {
    try {
      return { tag: "rpc-error", val: declare(error) };
    } catch (mistake) {
      return { tag: "non-retryable", val: describe(mistake) };
    }
  }
  // `Promise.any` rejects with all of its failures.
  const causes: unknown[] = error instanceof AggregateError && error.errors.length > 0 ? error.errors : [error];
  const tag = causes.every((cause) => cause instanceof RetryableError) ? "retryable" : "non-retryable";
  return { tag, val: causes.map(reason).join("\n") };
}

function reason(error: unknown): string {
  const isDeliberate = error instanceof RetryableError || error instanceof NonRetryableError;
  return isDeliberate ? error.message || error.name : describe(error);
}
