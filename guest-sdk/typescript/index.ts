// What a Leveret handler written in TypeScript uses, as "#leveret".
//
// A handler is a function exported from `src/handlers.ts`, named after a consumer or an RPC of the contract.
// `leveret build` writes these files, and the contract's own module "#contract", into `.leveret/`.

export { Database, Jsonb, databaseError, isDatabaseError } from "./database.ts";
export type { DatabaseError, Row, SqlParameter, Statement } from "./database.ts";
export { NonRetryableError, PublishError, RetryableError, RpcError } from "./errors.ts";
export { CallRefusedError, CallUnansweredError, ConnectionError } from "./errors.ts";
export { errorForStatus } from "./fetch.ts";
export { delivery, env } from "./host.ts";
export type { CallOptions, Delivery, HeaderValue, PublishOptions } from "./host.ts";
export { parseJson, toJson } from "./json.ts";
export type { Json } from "./json.ts";
