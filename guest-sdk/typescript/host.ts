// The host that a handler talks to: the real one in a component, or a `TestHost` in a test.

import type { Row, Statement } from "./database.ts";
import { NonRetryableError } from "./errors.ts";

/** An integer header comes as a `number`, or as a `bigint` if a `number` would round it. */
export type HeaderValue = string | number | bigint | boolean | Uint8Array;

/** A message's properties. `delivery` asks the host for each one as it is read. */
export interface Delivery {
  /** 1 on the first run. */
  readonly attempt: number;
  /** The consumer or RPC that the message is for, as the contract names it. */
  readonly handler: string;
  readonly queue: string;
  /** The exchange that the message was first published to, also after a retry. */
  readonly exchange: string;
  /** The key that the message was first published with, also after a retry. */
  readonly routingKey: string;
  /** Whether the broker has delivered this message before without getting an answer. */
  readonly redelivered: boolean;
  readonly messageId: string | undefined;
  readonly correlationId: string | undefined;
  readonly replyTo: string | undefined;
  readonly contentType: string | undefined;
  readonly contentEncoding: string | undefined;
  /** The AMQP `type` property. */
  readonly messageType: string | undefined;
  readonly appId: string | undefined;
  /** The user that first published the message, if it said so. The broker vouches for it on the first run only. */
  readonly userId: string | undefined;
  readonly priority: number | undefined;
  /** Seconds since the Unix epoch. */
  readonly timestamp: number | undefined;
  readonly expirationMs: number | undefined;
  readonly persistent: boolean;
  /** Every header, the broker's included. A table or an array comes as JSON text. */
  readonly headers: Readonly<Record<string, HeaderValue>>;
  /** The body as it was published, after decompression. */
  readonly body: Uint8Array;
  /** A value that middleware has set for this message. */
  readonly context: (key: string) => string | undefined;
}

export interface CallOptions {
  /** What is left of the handler's own time when absent. */
  timeoutMs?: number | undefined;
  priority?: number | undefined;
  headers?: Readonly<Record<string, HeaderValue>> | undefined;
}

export interface PublishOptions extends Omit<CallOptions, "timeoutMs"> {
  /** A new UUID when absent. */
  messageId?: string | undefined;
  correlationId?: string | undefined;
  expirationMs?: number | undefined;
  /** The AMQP `type` property. */
  messageType?: string | undefined;
  appId?: string | undefined;
  /** Seconds since the Unix epoch. */
  timestamp?: number | undefined;
  contentType?: string | undefined;
  compression?: "gzip" | "deflate" | undefined;
}

export type Level = "trace" | "debug" | "info" | "warn" | "error";

export interface Host {
  readonly env: Readonly<Record<string, string>>;
  property(name: keyof Delivery): unknown;
  publish(publisher: string, payload: unknown, options: PublishOptions | undefined): void;
  call(rpc: string, request: unknown, options: CallOptions | undefined): unknown;
  query(statement: Statement): Row[];
  execute(statement: Statement): number;
}

let installed: Host | undefined;

export function install(host: Host | undefined): void {
  installed = host;
}

export function current(): Host {
  if (installed === undefined) {
    throw new Error("there is no host here: use it inside a handler, not on import; in a test, make a TestHost");
  }
  return installed;
}

/** The message being handled. */
export const delivery = new Proxy({} as Delivery, {
  get: (_, name) => current().property(name as keyof Delivery),
});

/** A variable of the component's `env` in `leveret.toml`. Without a fallback, a missing one is non-retryable. */
export function env(name: string, fallback?: string): string {
  const value = current().env[name] ?? fallback;
  if (value === undefined) {
    throw new NonRetryableError(`${name} is not set: add \`env.${name} = "..."\` to the component in leveret.toml`);
  }
  return value;
}
