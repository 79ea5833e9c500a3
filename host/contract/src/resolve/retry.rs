//! Retry policies.

use super::Resolver;
use crate::format::{RetryEntry, RetryMode};
use crate::model::{Backoff, Retry};

/// Each tier is a replicated queue that every worker declares.
const MAX_TIERS: usize = 64;

impl Resolver<'_> {
    pub(super) fn retry(&mut self, entry: &RetryEntry) -> Retry {
        let Some(mode) = entry.mode.value else { return Retry::None };
        let default = Backoff::default();
        let max_retries = entry.max_retries.value.map_or(default.max_retries, |count| count.0);
        if mode != RetryMode::TtlBackoff {
            let context = format!("to `mode: {}`", mode.as_str());
            let help = "remove it, or write `mode: ttl-backoff`";
            self.forbid(&entry.initial_delay_ms, "initialDelayMs", &context, help);
            self.forbid(&entry.max_delay_ms, "maxDelayMs", &context, help);
            self.forbid(&entry.multiplier, "backoffMultiplier", &context, help);
            self.forbid(&entry.jitter, "jitter", &context, help);
        }
        match mode {
            RetryMode::None => {
                self.forbid(&entry.max_retries, "maxRetries", "to `mode: none`", "remove it, or choose another mode");
                Retry::None
            }
            RetryMode::ImmediateRequeue => Retry::ImmediateRequeue { max_retries },
            RetryMode::TtlBackoff => self.backoff(
                entry,
                Backoff {
                    max_retries,
                    initial_delay_ms: entry.initial_delay_ms.value.map_or(default.initial_delay_ms, |delay| delay.0),
                    max_delay_ms: entry.max_delay_ms.value.map_or(default.max_delay_ms, |delay| delay.0),
                    multiplier: entry.multiplier.value.map_or(default.multiplier, |factor| factor.0),
                    jitter: entry.jitter.or(default.jitter),
                },
            ),
        }
    }

    fn backoff(&mut self, entry: &RetryEntry, backoff: Backoff) -> Retry {
        let Backoff { initial_delay_ms, max_delay_ms, .. } = backoff;
        if initial_delay_ms > max_delay_ms {
            let message =
                format!("`initialDelayMs` is {initial_delay_ms}, but `maxDelayMs` cuts every delay to {max_delay_ms}");
            self.report.warning(entry.initial_delay_ms.span, message, "raise `maxDelayMs`, or lower `initialDelayMs`");
        }
        let retry = Retry::TtlBackoff(backoff);
        if retry.tiers().nth(MAX_TIERS).is_none() {
            return retry;
        }
        let message = format!("these settings need more than {MAX_TIERS} wait queues, one for each different delay");
        self.report.error(entry.key.span, message, "raise `backoffMultiplier`, or lower `maxRetries` or `maxDelayMs`");
        Retry::None
    }
}
