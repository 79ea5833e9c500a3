// `console`, as levelled log lines.

import type { Level } from "./host.ts";

const LEVELS = { trace: "trace", debug: "debug", log: "info", info: "info", warn: "warn", error: "error" } as const;

/** Sends `console`'s lines to `write`, which calls `text` only if it keeps the line. Returns how to undo that. */
export function redirectConsole(write: (level: Level, text: () => string) => void): () => void {
  const methods = Object.keys(LEVELS) as (keyof typeof LEVELS)[];
  const original = Object.fromEntries(methods.map((method) => [method, console[method]]));
  for (const method of methods) {
    console[method] = (...values: unknown[]): void => write(LEVELS[method], () => format(values));
  }
  return () => void Object.assign(console, original);
}

function format([first, ...rest]: unknown[]): string {
  const fill = (mark: string): string => (mark === "%%" ? "%" : rest.length > 0 ? describe(rest.shift()) : mark);
  const head = typeof first === "string" && rest.length > 0 ? first.replace(/%[sdifoOj%]/g, fill) : describe(first);
  return [head, ...rest.map(describe)].join(" ");
}

/** Any value as text. An error comes with its stack and its causes. */
export function describe(value: unknown): string {
  if (value instanceof Error) {
    const errors = new Set<unknown>([value]);
    for (const error of errors) if (error instanceof Error && error.cause !== undefined) errors.add(error.cause);
    return Array.from(errors, (error) => (error instanceof Error ? trace(error) : describe(error))).join("\ncaused by ");
  }
  if (typeof value !== "object" || value === null) return String(value);
  try {
    return JSON.stringify(value, (_, member: unknown) => {
      if (member instanceof Map || member instanceof Set) return [...member];
      return typeof member === "bigint" || member instanceof Error ? String(member) : member;
    });
  } catch {
    return "[a value that refers to itself]";
  }
}

function trace(error: Error): string {
  // V8 starts a stack with the error itself; SpiderMonkey does not.
  const stack = error.stack?.trimEnd() ?? "";
  return stack.includes(error.message) && error.message ? stack : `${error}\n${stack}`;
}
