//! The messages in flight on one channel, and whose verdict is whose.
//!
//! lapin hands a returned message to whichever publish is confirmed next, so a confirm alone says nothing
//! about routing. A return always arrives before its own message's confirm, though. So a confirmed message
//! was routed if no confirm resolved by then carries a return. Once one does, the window is clouded: it
//! takes nothing new, waits for every confirm, and matches the returns to messages by their content.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use lapin::message::Delivery;
use lapin::protocol::AMQPSoftError;
use lapin::{Confirmation, ErrorKind};
use tokio::sync::oneshot;

use super::SendError;
use crate::Outgoing;
use crate::broker::{channel_error, describe};

/// A message, and the way to tell its sender what became of it.
pub(super) struct Parcel {
    pub(super) message: Arc<Outgoing>,
    pub(super) verdict: oneshot::Sender<Result<(), SendError>>,
}

impl Parcel {
    pub(super) fn decide(self, verdict: Result<(), SendError>) {
        // The sender may have stopped waiting.
        let _ = self.verdict.send(verdict);
    }
}

type Confirm = BoxFuture<'static, lapin::Result<Confirmation>>;

enum State {
    Waiting(Confirm),
    Answered(Result<(), SendError>),
}

#[derive(Default)]
pub(super) struct Window {
    flights: VecDeque<(Parcel, State)>,
    returns: Vec<Delivery>,
    /// A failed channel takes with it the returns that lapin had not handed out.
    broken: bool,
}

impl Window {
    /// `confirm` publishes when first polled, and polls go in the order of pushes.
    pub(super) fn push(&mut self, confirm: Confirm, parcel: Parcel) {
        self.flights.push_back((parcel, State::Waiting(confirm)));
    }

    pub(super) fn len(&self) -> usize {
        self.flights.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.flights.is_empty()
    }

    pub(super) fn is_clouded(&self) -> bool {
        !self.returns.is_empty()
    }

    /// Waits until at least one sender has its verdict.
    pub(super) async fn progress(&mut self) {
        std::future::poll_fn(|context| self.poll(context)).await;
    }

    /// Waits until every sender has its verdict.
    pub(super) async fn finish(mut self) {
        while !self.is_empty() {
            self.progress().await;
        }
    }

    pub(super) fn abandon(self, error: &SendError) {
        for (parcel, _) in self.flights {
            parcel.decide(Err(error.clone()));
        }
    }

    fn poll(&mut self, context: &mut Context<'_>) -> Poll<()> {
        let alone = self.flights.len() == 1;
        // Front to back, so that whatever carries the return of an answered message is polled after that answer.
        for (_, state) in &mut self.flights {
            let State::Waiting(confirm) = state else { continue };
            let Poll::Ready(confirmation) = confirm.as_mut().poll(context) else { continue };
            self.broken |= confirmation.is_err();
            *state = State::Answered(match confirmation {
                Ok(confirmation) => {
                    let taken = confirmation.is_ack();
                    self.returns.extend(confirmation.take_message().map(|returned| returned.delivery));
                    if taken { Ok(()) } else { Err(SendError::Nacked) }
                }
                Err(error) => Err(classify(&error, alone)),
            });
        }

        let answered = self.flights.iter().take_while(|(_, state)| matches!(state, State::Answered(_))).count();
        if answered == 0 || (self.is_clouded() && answered < self.flights.len()) {
            return Poll::Pending;
        }
        self.pin_returns();
        for (parcel, state) in self.flights.drain(..answered) {
            if let State::Answered(verdict) = state {
                parcel.decide(verdict);
            }
        }
        Poll::Ready(())
    }

    fn pin_returns(&mut self) {
        let unsure = self.broken && self.is_clouded();
        for returned in self.returns.drain(..) {
            let alike =
                |message: &Outgoing| message.routing_key == returned.routing_key && message.body == returned.data;
            let mut candidates = self.flights.iter_mut().filter(|(parcel, state)| {
                !matches!(state, State::Answered(Err(SendError::Unroutable))) && alike(&parcel.message)
            });
            // Of identical messages any one will do, since nobody can tell them apart.
            if let Some((_, state)) = candidates.find(|(parcel, _)| parcel.message.properties == returned.properties) {
                *state = State::Answered(Err(SendError::Unroutable));
                continue;
            }
            // Properties can differ from themselves, as with a NaN header. A duplicate is better than a loss.
            for (_, state) in self.flights.iter_mut().filter(|(parcel, _)| alike(&parcel.message)) {
                *state = State::Answered(Err(SendError::Unroutable));
            }
        }
        if unsure {
            for (_, state) in self.flights.iter_mut().filter(|(_, state)| matches!(state, State::Answered(Ok(())))) {
                *state = State::Answered(Err(SendError::Unconfirmed("the channel closed".into())));
            }
        }
    }
}

fn classify(error: &lapin::Error, alone: bool) -> SendError {
    let cause = describe(error);
    match channel_error(error) {
        Some(AMQPSoftError::NOTFOUND) => SendError::Missing(cause),
        Some(AMQPSoftError::PRECONDITIONFAILED) if alone => SendError::Unacceptable(cause),
        Some(AMQPSoftError::PRECONDITIONFAILED) => SendError::Suspect(cause),
        None if matches!(error.kind(), ErrorKind::SerialisationError(_)) => SendError::Unacceptable(cause),
        _ => SendError::Unconfirmed(cause),
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use lapin::BasicProperties;
    use lapin::message::BasicReturnMessage;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn message(number: usize) -> Outgoing {
        let body = number.to_string().into();
        Outgoing {
            exchange: "x".into(),
            routing_key: "k".into(),
            properties: BasicProperties::default(),
            body,
            mandatory: true,
        }
    }

    fn returned(number: usize) -> BasicReturnMessage {
        let delivery = Delivery::mock(0, "x".into(), "k".into(), false, number.to_string().into_bytes());
        BasicReturnMessage { delivery, reply_code: 312, reply_text: "NO_ROUTE".into() }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        /// Plays lapin: returns queue up, each before its own confirm, and every confirm takes the oldest.
        #[test]
        fn a_return_is_pinned_on_its_own_message(plan in prop::collection::vec((any::<bool>(), 0..100_u32, 0..100_u32), 1..20)) {
            let mut window = Window::default();
            let (mut confirms, mut verdicts, mut events) = (Vec::new(), Vec::new(), Vec::new());
            for (number, &(routed, at, later)) in plan.iter().enumerate() {
                let (confirm, confirmed) = oneshot::channel();
                let (verdict, decided) = oneshot::channel();
                window.push(confirmed.map(|confirmation| Ok(confirmation.unwrap())).boxed(), Parcel { message: message(number).into(), verdict });
                confirms.push(Some(confirm));
                verdicts.push(decided);
                if !routed {
                    events.push((at, false, number));
                }
                events.push((at + later, true, number));
            }
            events.sort();

            let mut returns = VecDeque::new();
            for (_, is_confirm, number) in events {
                if is_confirm {
                    confirms[number].take().unwrap().send(Confirmation::Ack(returns.pop_front())).unwrap();
                } else {
                    returns.push_back(returned(number));
                }
                window.progress().now_or_never();
            }
            for (mut decided, (routed, ..)) in verdicts.into_iter().zip(plan) {
                prop_assert_eq!(decided.try_recv().unwrap(), if routed { Ok(()) } else { Err(SendError::Unroutable) });
            }
        }
    }
}
