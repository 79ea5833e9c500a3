// Prepares the globals. It runs before the author's modules, which may keep a reference to any of them.
//
// jco runs every module once, at build time, and each instance starts from a snapshot of the result.

import { enabled, log } from "leveret:host/logging@0.1.0";

import { redirectConsole } from "../console.ts";
import { classifyFailures } from "../fetch.ts";
import { forget, watchRequests } from "./unfinished.ts";

let started = false;
let variables: Record<string, string> = {};

const buildTimeLog = console.error.bind(console);
redirectConsole((level, text) => {
  if (!started) buildTimeLog(text());
  else if (enabled(level)) log(level, text());
});

// The `process.env` that jco injects reads this.
Object.defineProperty(globalThis, "__env__", { get: () => variables });

globalThis.fetch = watchRequests(classifyFailures(globalThis.fetch.bind(globalThis)));

/** Ends build time. */
export function start(env: Record<string, string>): void {
  started = true;
  variables = env;
  forget();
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
