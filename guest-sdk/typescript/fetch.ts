// `fetch`, with its connection failures told apart from the handler's own mistakes.

import { ConnectionError, NonRetryableError, RetryableError } from "./errors.ts";

/** Throws `RetryableError` for 408, 429 and 5xx, and `NonRetryableError` for anything else but 2xx. */
export function errorForStatus(response: Response): Response {
  const { ok, status, url } = response;
  if (ok) return response;
  const Failure = status === 408 || status === 429 || status >= 500 ? RetryableError : NonRetryableError;
  throw new Failure(`${url ? new URL(url).origin : "the server"} answered with status ${status}`);
}

/** Wraps `send`, so that a connection that fails before or during the body rejects with a `ConnectionError`. */
export function classifyFailures(send: (request: Request) => Response | Promise<Response>): typeof fetch {
  return async (input, init) => {
    const request = new Request(input, init);
    // Only the origin is named: the rest of a URL may hold a secret, and this text ends up in a header.
    const { origin, protocol } = new URL(request.url);
    if (protocol !== "http:" && protocol !== "https:") return send(request);

    const fail = (error: unknown): never => {
      const timedOut = request.signal.aborted && request.signal.reason?.name === "TimeoutError";
      if (error instanceof SyntaxError || (request.signal.aborted && !timedOut)) throw error;
      const reason = timedOut ? "timed out" : "the connection failed";
      throw new ConnectionError(`${request.method} ${origin} failed: ${reason}`, { cause: error });
    };
    const response = await Promise.resolve(request).then(send).catch(fail);
    for (const name of ["arrayBuffer", "blob", "json", "text"] as const) {
      const read: () => Promise<unknown> = response[name].bind(response);
      const value = (): Promise<unknown> => (response.bodyUsed ? read() : read().catch(fail));
      Object.defineProperty(response, name, { value, configurable: true });
    }
    return response;
  };
}
