// The real host, through `leveret:host` and the contract's own imports.

import * as delivery from "leveret:host/delivery@0.1.0";
import { getEnvironment } from "wasi:cli/environment@0.2.10";

import { CallRefusedError, CallUnansweredError, PublishError } from "../errors.ts";
import type { RpcError } from "../errors.ts";
import type { CallOptions, Delivery, HeaderValue, Host, PublishOptions } from "../host.ts";
import * as check from "./check.ts";
import type { Raw } from "./check.ts";
import * as sql from "./sql.ts";

/** The contract's publishers and calls, by name. They take and give the author's types. */
export interface Imports {
  publishers: ReadonlyMap<string, (payload: Raw, options: Raw) => void>;
  calls: ReadonlyMap<string, { send(request: Raw, options: Raw): unknown; declaredError?(error: Raw): RpcError }>;
}

export class RealHost implements Host {
  readonly env: Record<string, string> = Object.assign(Object.create(null), Object.fromEntries(getEnvironment()));
  readonly query = sql.query;
  readonly execute = sql.execute;
  readonly #imports: Imports;

  constructor(imports: Imports) {
    this.#imports = imports;
  }

  property(name: keyof Delivery): unknown {
    switch (name) {
      case "context":
        return delivery.context;
      case "body":
        return new Uint8Array(delivery.body());
      case "headers":
        return Object.fromEntries(delivery.headers().map(([key, { val }]) => [key, narrow(val)]));
      case "timestamp":
      case "expirationMs": {
        const value = delivery[name]();
        return value === undefined ? undefined : Number(value);
      }
      default:
        return (delivery as Raw)[name]?.();
    }
  }

  publish(publisher: string, payload: unknown, options: PublishOptions | undefined): void {
    try {
      this.#imports.publishers.get(publisher)!(payload, lowerOptions(options));
    } catch (error) {
      const { tag, val } = failureOf(error);
      throw new PublishError(`cannot publish ${publisher}: ${tag === "denied" ? "denied" : val}`);
    }
  }

  call(rpc: string, request: unknown, options: CallOptions | undefined): unknown {
    const { send, declaredError } = this.#imports.calls.get(rpc)!;
    try {
      return send(request, lowerOptions(options));
    } catch (error) {
      const { tag, val } = failureOf(error);
      throw tag === "failed" ? callFailure(rpc, val) : declaredError!(val);
    }
  }
}

/** The error case of an import's result. Anything else is a mistake of the handler's, and is thrown on. */
function failureOf(error: Raw): { tag: string; val: Raw } {
  if (error?.payload === undefined) throw error;
  return error.payload;
}

function callFailure(rpc: string, { tag, val }: { tag: string; val?: string }): Error {
  switch (tag) {
    case "timeout":
      return new CallUnansweredError(`${rpc}: no reply came in time`);
    case "unavailable":
      return new CallUnansweredError(`${rpc}: ${val}`);
    case "denied":
      return new CallRefusedError(`${rpc}: denied`);
    case "handler-failed":
      return new CallRefusedError(`${rpc}: its handler failed: ${val}`);
    default:
      return new CallRefusedError(`${rpc}: ${val}`);
  }
}

function narrow(value: HeaderValue): HeaderValue {
  // The bindings run in a realm of their own, whose arrays are no `instanceof` ours.
  if (typeof value === "object") return new Uint8Array(value);
  return typeof value === "bigint" && Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

function lowerOptions(options: (PublishOptions & CallOptions) | undefined): Raw {
  if (options === undefined) return undefined;
  for (const [name, bits] of [["priority", 8n], ["expirationMs", 32n], ["timeoutMs", 32n], ["timestamp", 64n]] as const) {
    if (options[name] !== undefined) check.integer(options[name], 0n, 2n ** bits - 1n, name);
  }
  const headers = Object.entries(check.object(options.headers ?? {}, "headers"));
  return { ...options, headers: headers.map(([name, value]) => [name, lowerHeader(value, `the header ${name}`)]) };
}

function lowerHeader(val: unknown, place: string): { tag: string; val: unknown } {
  if (typeof val === "bigint" || Number.isSafeInteger(val)) {
    return { tag: "integer", val: check.integer(val, -(2n ** 63n), 2n ** 63n - 1n, place) };
  }
  if (typeof val === "string") return { tag: "text", val };
  if (typeof val === "number" || typeof val === "boolean") return { tag: typeof val, val };
  return val instanceof Uint8Array ? { tag: "bytes", val } : check.wrong(val, "text, a number, a boolean or bytes", place);
}
