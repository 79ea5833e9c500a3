exchanges:
  dlx: { external: true }
queues:
  misspelt: { retry: { mode: ttl-bakoff } }
  modeless: { retry: { maxRetries: 3 } }
  negative: { retry: { mode: ttl-backoff, initialDelayMs: -5, maxDelayMs: 30s, backoffMultiplier: 0.5 } }
  never: { retry: { mode: immediate-requeue, maxRetries: 0, jitter: true } }
  none: { retry: { mode: none, maxRetries: 2 } }
  tiers: { retry: { mode: ttl-backoff, maxRetries: 4000000000, backoffMultiplier: 1.0000001 } }
  limit: { deadLetter: { exchange: dlx }, retry: { mode: immediate-requeue, maxRetries: 100 } }
  own-limit: { retry: { mode: immediate-requeue }, arguments: { x-delivery-limit: 2 } }
  theirs: { external: true, retry: { mode: immediate-requeue, maxRetries: 50 } }
