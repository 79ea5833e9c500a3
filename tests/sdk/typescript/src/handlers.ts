// Does what each message names, with the TypeScript SDK.

import * as z from "zod/mini";

import { EchoError_, call, publish } from "#contract";
import type { Action, ActionHeaders, Awkward } from "#contract";
import { RetryableError, delivery, env, errorForStatus } from "#leveret";

import * as sql from "./sql.ts";

declare const process: { env: Record<string, string | undefined> };

export async function act({ name, url }: Action, headers: ActionHeaders): Promise<void> {
  const actions: Record<string, () => unknown> = {
    delivery: () => publish.report(properties(headers)),
    log() {
      console.debug("unseen");
      console.warn("seen %d", 1);
    },
    "sql-values": () => publish.report(sql.values()),
    "sql-errors": () => publish.report(sql.errors()),
    sql: () => sql.run(url),
    crash,
    random: () => publish.report([Math.random(), crypto.randomUUID()]),
    "missing-env": () => env("MISSING"),
    denied: () => publish.forbidden(1),
    invalid: () => publish.text(""),
    shapes,
    get: async () => publish.report(await get(url, AbortSignal.timeout(2000))),
    async upload() {
      const response = await fetch(url, { method: "PUT", body: "x".repeat(3 << 20) });
      publish.report((await response.arrayBuffer()).byteLength);
    },
    "get-twice-at-once": async () => publish.report(await Promise.all([get(url), get(url)])),
    "async-fails": failLater,
    "returns-error": () => new RetryableError("returned"),
    "returns-false": () => false,
    "throws-text": () => Promise.reject("just text"),
    unawaited() {
      failLater();
    },
    "unawaited-get": () => void get(url),
    "never-settles": () => new Promise(() => {}),
    "wrong-type": () => publish.point({ x: "1" as never }),
    "too-large": () => publish.count(2 ** 32),
    "process-env": () => publish.report(process.env.GREETING ?? null),
    "unawaited-each"() {
      [1].forEach(failLater);
    },
    package: () => publish.report(z.string().safeParse(1).success),
  };
  return (await actions[name]()) as void;
}

function properties({ tenant }: ActionHeaders): (string | number | boolean | null)[] {
  const { attempt, handler, routingKey, messageId, headers, body, context } = delivery;
  const found = [tenant, attempt, handler, routingKey, messageId, headers.count === 3, body.length, context("none")];
  return [...found.map((value) => value ?? null), env("GREETING")];
}

function crash(): never {
  throw new RangeError("the probe broke");
}

function shapes(): void {
  publish.text("a", { compression: "gzip", headers: { s: "x", i: 1, f: 1.5, b: true } });
  publish.list(["a"]);
  publish.pair(["a", true]);
  publish.maybe(null);
  publish.map({ k: "v" });
  publish.count(7);
  publish.point({ x: 0.5 });
  publish.blob(new TextEncoder().encode("raw"));
}

async function get(url: string, signal?: AbortSignal): Promise<string> {
  return errorForStatus(await fetch(url, { signal })).text();
}

async function failLater(): Promise<void> {
  await new Promise((resolve) => setTimeout(resolve, 1));
  throw new RetryableError("later");
}

export function echo(request: Awkward): Awkward {
  if (request.tag === "WITH_DATA") throw EchoError_.withData({ why: "asked" }, "Own text.");
  if (request.tag === "NAME") throw EchoError_.name_();
  if (request.tag === "crash") crash();
  return request;
}

export function relay(tag: string): string {
  try {
    return call.echo({ tag, constructor: undefined }).tag ?? "";
  } catch (error) {
    if (!(error instanceof EchoError_)) throw error;
    const { declared } = error;
    return declared.code === "WITH_DATA" ? `${declared.code} ${declared.data.why}` : declared.code;
  }
}

export function delete_(body: Uint8Array): Uint8Array {
  return body;
}
