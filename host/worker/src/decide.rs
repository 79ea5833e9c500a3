//! What becomes of a message that failed. Pure.

use leveret_contract::{Backoff, DeadLetter, Queue, QueueKind, Retry};

use crate::FailureKind;
use crate::flow::Sign;

/// What to do with a failed message.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Action<'a> {
    /// Give it back to its quorum queue, which counts the attempt.
    Requeue,
    /// Put a copy with the new count on its own queue, or on a wait queue.
    Retry(Option<&'a Backoff>),
    /// Send a copy that says why to the dead-letter exchange.
    DeadLetter(&'a DeadLetter),
    /// Leave it to the broker, which dead-letters it as it is, or drops it if the queue has nowhere for it.
    Reject,
}

/// `retries` is how many the message has had already.
pub(crate) fn decide(kind: FailureKind, retries: u32, queue: &Queue) -> Action<'_> {
    let may_pass = matches!(kind, FailureKind::Retryable | FailureKind::Timeout) && retries < queue.retry.max_retries();
    match (&queue.retry, queue.kind, &queue.dead_letter) {
        (Retry::ImmediateRequeue { .. }, QueueKind::Quorum, _) if may_pass => Action::Requeue,
        (Retry::ImmediateRequeue { .. }, QueueKind::Classic, _) if may_pass => Action::Retry(None),
        (Retry::TtlBackoff(backoff), ..) if may_pass => Action::Retry(Some(backoff)),
        (.., Some(dead_letter)) if dead_letter.annotate => Action::DeadLetter(dead_letter),
        _ => Action::Reject,
    }
}

/// What a failure tells the breaker.
pub(crate) fn sign(kind: FailureKind, action: Action<'_>) -> Sign {
    match (kind, action) {
        (FailureKind::NonRetryable | FailureKind::InvalidMessage, _) => Sign::Silent,
        (_, Action::Requeue | Action::Retry(_)) => Sign::Faltered,
        (_, Action::DeadLetter(_) | Action::Reject) => Sign::GaveUp,
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use leveret_contract::Contract;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn queue(options: &str) -> Queue {
        let text = format!(
            "name: t\nexchanges: {{ dlx: {{ type: fanout }} }}\nqueues: {{ q: {{ {options} }}, dlq: {{}} }}\n\
             bindings: {{ dead: {{ queue: dlq, exchange: dlx }} }}"
        );
        Contract::parse(&text, Path::new("contract.yaml")).unwrap().queues["q"].clone()
    }

    fn runs(kind: FailureKind, queue: &Queue) -> u32 {
        (1..).find(|runs| matches!(decide(kind, runs - 1, queue), Action::DeadLetter(_))).unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 32, failure_persistence: None, ..Default::default() })]

        #[test]
        fn only_what_may_pass_is_run_again_and_only_max_retries_times(
            max_retries in 1..15_u32,
            mode in "immediate-requeue|ttl-backoff",
            storage in "quorum|classic",
        ) {
            let queue = queue(&format!("type: {storage}, deadLetter: {{ exchange: dlx }}, retry: {{ mode: {mode}, maxRetries: {max_retries} }}"));
            for kind in [FailureKind::Retryable, FailureKind::Timeout] {
                prop_assert_eq!(runs(kind, &queue), max_retries + 1);
            }
            for kind in [FailureKind::NonRetryable, FailureKind::InvalidMessage, FailureKind::InvalidOutput, FailureKind::Trap] {
                prop_assert_eq!(runs(kind, &queue), 1);
            }
        }
    }

    #[test]
    fn the_broker_disposes_of_what_gets_no_annotated_copy() {
        for options in ["onPoison: drop", "deadLetter: { exchange: dlx, annotate: false }"] {
            assert_eq!(decide(FailureKind::Retryable, 0, &queue(options)), Action::Reject);
        }
    }
}
