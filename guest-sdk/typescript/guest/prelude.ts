// Prepares the globals. It runs before the author's modules, which may keep a reference to any of them.
//
// jco runs every module once, at build time, and each instance starts from a snapshot of the result.

import { enabled, log } from "leveret:host/logging@0.1.0";

import { redirectConsole } from "../console.ts";
import { ConnectionError } from "../errors.ts";
import { classifyFailures } from "../fetch.ts";

let started = false;
let variables: Record<string, string> = {};

const buildTimeLog = console.error.bind(console);
redirectConsole((level, text) => {
  if (!started) buildTimeLog(text());
  else if (enabled(level)) log(level, text());
});

// The `process.env` that jco injects reads this.
Object.defineProperty(globalThis, "__env__", { get: () => variables });

const requests = new Set<Promise<unknown>>();
const send = classifyFailures(globalThis.fetch.bind(globalThis));
globalThis.fetch = (input, init) => {
  const response = send(input, init);
  const forget = (): boolean => requests.delete(response);
  requests.add(response);
  response.then(forget, forget);
  return response;
};

// A timer that outlived its message would fire during the next one.
const timers = new Set<number>();
for (const name of ["setTimeout", "setInterval"] as const) {
  const set = globalThis[name].bind(globalThis);
  globalThis[name] = (...parameters): number => {
    const timer = set(...parameters);
    timers.add(timer);
    return timer;
  };
}

/** Ends build time. */
export function start(env: Record<string, string>): void {
  started = true;
  variables = env;
}

/** Whether the handler has left requests that it did not await. */
export function hasRequests(): boolean {
  return requests.size > 0;
}

/** Waits for those requests, and gives the first connection failure among them. */
export async function finishRequests(): Promise<ConnectionError | undefined> {
  let failure: ConnectionError | undefined;
  while (requests.size > 0) {
    for (const result of await Promise.allSettled(requests)) {
      if (result.status === "rejected" && result.reason instanceof ConnectionError) failure ??= result.reason;
    }
  }
  return failure;
}

export function cancelTimers(): void {
  for (const timer of timers) clearTimeout(timer);
  timers.clear();
}

/**
 * The bindings' decoder drops a byte-order mark from the start of a string, which would change a payload.
 * Called after the author's modules have run, this catches that decoder at its first use.
 */
export function keepByteOrderMarks(): void {
  const { prototype } = globalThis.TextDecoder;
  const { decode } = prototype;
  const exact = decode.bind(new globalThis.TextDecoder("utf-8", { ignoreBOM: true }));
  prototype.decode = function (this: TextDecoder, input): string {
    prototype.decode = decode;
    this.decode = exact;
    return exact(input);
  };
}
