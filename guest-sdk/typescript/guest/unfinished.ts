// Work that a handler starts and does not await. None of it may be lost, or be left to the next message.

import { ConnectionError } from "../errors.ts";

const discarded: Promise<unknown>[] = [];
const requests = new Set<Promise<unknown>>();
const timers = new Set<number>();

function watch(value: unknown): void {
  if (value instanceof Promise) discarded.push(value);
  else if (Array.isArray(value) && value[0] instanceof Promise) discarded.push(Promise.all(value));
}

function watchEach(callback: unknown): unknown {
  if (typeof callback !== "function") return callback;
  return function (this: unknown, ...parameters: unknown[]): unknown {
    const result: unknown = callback.apply(this, parameters);
    watch(result);
    return result;
  };
}

// `bundle.ts` puts calls to these in the author's code.
Object.assign(globalThis, { __leveretWatch: watch, __leveretWatchEach: watchEach });

for (const name of ["setTimeout", "setInterval"] as const) {
  const set = globalThis[name].bind(globalThis);
  globalThis[name] = (...parameters): number => {
    const timer = set(...parameters);
    timers.add(timer);
    return timer;
  };
}

export function watchRequests(send: typeof fetch): typeof fetch {
  return (input, init) => {
    const response = send(input, init);
    const end = (): boolean => requests.delete(response);
    requests.add(response);
    response.then(end, end);
    return response;
  };
}

export function exists(): boolean {
  return discarded.length > 0 || requests.size > 0;
}

/** Waits for all of it. Gives the first rejection that nobody could have seen, or connection failure. */
export async function finish(): Promise<PromiseRejectedResult | undefined> {
  let failure: PromiseRejectedResult | undefined;
  while (exists()) {
    const unseen = discarded.length;
    for (const [index, result] of (await Promise.allSettled([...discarded.splice(0), ...requests])).entries()) {
      if (result.status === "rejected" && (index < unseen || result.reason instanceof ConnectionError)) {
        failure ??= result;
      }
    }
  }
  return failure;
}

/** Drops what is left, and cancels the timers, which would otherwise fire during the next message. */
export function forget(): void {
  discarded.length = 0;
  if (timers.size === 0) return;
  for (const timer of timers) clearTimeout(timer);
  timers.clear();
}
