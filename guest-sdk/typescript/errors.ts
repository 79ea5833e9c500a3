// How a handler fails. Anything else that it throws is a dead letter with its stack.

/** A failure that another run may not meet: the queue's retry mode decides. */
export class RetryableError extends Error {
  override name = "RetryableError";
}

/** A failure that every run would meet: the message is dead-lettered. */
export class NonRetryableError extends Error {
  override name = "NonRetryableError";
}

/** A connection of `fetch` failed, broke or timed out. */
export class ConnectionError extends RetryableError {
  override name = "ConnectionError";
}

/** The payload breaks the publisher's schema, an option cannot be sent, or the component lacks the grant. */
export class PublishError extends NonRetryableError {
  override name = "PublishError";
}

/** A call timed out, or the broker was unavailable. */
export class CallUnansweredError extends RetryableError {
  override name = "CallUnansweredError";
}

/** A call breaks a schema, the component lacks the grant, or the RPC's own handler failed. */
export class CallRefusedError extends NonRetryableError {
  override name = "CallRefusedError";
}

/** A declared error of an RPC. "#contract" has a subclass for each RPC, with a constructor for each code. */
export class RpcError<Declared extends { code: string } = { code: string }> extends Error {
  override name = "RpcError";
  /** The RPC's name in the contract. */
  readonly rpc: string;
  /** The error's `code`, with its `data` if it has any. */
  readonly declared: Declared;
  /** Replaces the contract's text for this code. */
  readonly text: string | undefined;

  constructor(rpc: string, declared: Declared, text?: string) {
    super(`${rpc} answered ${declared.code}${text === undefined ? "" : `: ${text}`}`);
    this.rpc = rpc;
    this.declared = declared;
    this.text = text;
  }
}
