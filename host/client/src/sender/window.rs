//! The messages in flight on one channel, and whose verdict is whose.
//!
//! lapin hands a returned message to whichever publish is confirmed next, so a confirm alone says nothing
//! about routing. A return always arrives before its own message's confirm, though. So a confirmed message
//! was routed if no confirm resolved by then carries a return. Once one does, the window is clouded: it
//! takes nothing new, waits for every confirm, and matches the returns to messages by their content.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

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
    /// How many at the back have never been polled.
    unsent: usize,
    returns: Vec<Delivery>,
    /// A failed channel takes with it the returns that lapin had not handed out.
    broken: bool,
}

impl Window {
    /// `confirm` publishes when first polled, and polls go in the order of pushes.
    pub(super) fn push(&mut self, confirm: Confirm, parcel: Parcel) {
        self.flights.push_back((parcel, State::Waiting(confirm)));
        self.unsent += 1;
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

    /// Gives every sender a verdict. lapin does not promise one for a publish that races with its channel's close.
    pub(super) async fn finish(mut self, patience: Duration) {
        while !self.is_empty() && tokio::time::timeout(patience, self.progress()).await.is_ok() {}
        self.abandon(&closed());
    }

    /// Gives `error` to every sender whose message the broker has not plainly answered.
    pub(super) fn abandon(mut self, error: &SendError) {
        self.ask(0..self.len() - self.unsent, &mut Context::from_waker(Waker::noop()));
        let clouded = self.is_clouded();
        for (parcel, state) in self.flights {
            parcel.decide(match state {
                State::Answered(verdict) if !clouded => verdict,
                _ => Err(error.clone()),
            });
        }
    }

    /// Goes front to back, so that whatever carries the return of an answered message is polled after that answer.
    fn ask(&mut self, flights: Range<usize>, context: &mut Context<'_>) {
        // Once the channel has failed, the one flight that is left may be the culprit's neighbour.
        let alone = self.flights.len() == 1 && !self.broken;
        for (_, state) in self.flights.range_mut(flights) {
            let State::Waiting(confirm) = state else { continue };
            let Poll::Ready(confirmation) = confirm.as_mut().poll(context) else { continue };
            *state = State::Answered(match confirmation {
                Ok(confirmation) => {
                    let taken = confirmation.is_ack();
                    self.returns.extend(confirmation.take_message().map(|returned| returned.delivery));
                    if taken { Ok(()) } else { Err(SendError::Nacked) }
                }
                // It never left, and the channel is unharmed.
                Err(error) if matches!(error.kind(), ErrorKind::SerialisationError(_)) => Err(SendError::Unacceptable(
                    format!("AMQP cannot carry it; its key or a property may hold a NUL ({error})"),
                )),
                Err(error) => {
                    self.broken = true;
                    Err(classify(&error, alone))
                }
            });
        }
    }

    fn poll(&mut self, context: &mut Context<'_>) -> Poll<()> {
        // No verdict goes out before the front's, so until then only new flights need a poll, which sends them.
        let (count, unsent) = (self.len(), std::mem::take(&mut self.unsent));
        self.ask(0..count.min(1), context);
        let front_is_answered = matches!(self.flights.front(), Some((_, State::Answered(_))));
        self.ask(if front_is_answered { 0 } else { (count - unsent).max(count.min(1)) }..count, context);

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
            // The broker acks what it returns, so a twin that it nacked must not take the blame.
            let suspect = |(Parcel { message, .. }, state): &&mut (Parcel, State)| {
                matches!(state, State::Answered(Ok(())))
                    && message.mandatory
                    && message.routing_key == returned.routing_key
                    && message.body == returned.data
            };
            let mut candidates = self.flights.iter_mut().filter(suspect);
            // Of identical messages any one will do, since nobody can tell them apart.
            if let Some((_, state)) = candidates.find(|(parcel, _)| parcel.message.properties == returned.properties) {
                *state = State::Answered(Err(SendError::Unroutable));
                continue;
            }
            // Properties can differ from themselves, as with a NaN header. A duplicate is better than a loss.
            for (_, state) in self.flights.iter_mut().filter(suspect) {
                *state = State::Answered(Err(SendError::Unroutable));
            }
        }
        if unsure {
            for (_, state) in self.flights.iter_mut().filter(|(_, state)| matches!(state, State::Answered(Ok(())))) {
                *state = State::Answered(Err(closed()));
            }
        }
    }
}

fn closed() -> SendError {
    SendError::Unconfirmed("the channel closed".into())
}

fn classify(error: &lapin::Error, alone: bool) -> SendError {
    let cause = describe(error);
    match channel_error(error) {
        Some(AMQPSoftError::NOTFOUND) => SendError::Missing(cause),
        Some(AMQPSoftError::PRECONDITIONFAILED) if alone => SendError::Unacceptable(cause),
        Some(AMQPSoftError::PRECONDITIONFAILED) => SendError::Suspect(cause),
        _ => SendError::Unconfirmed(cause),
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use lapin::BasicProperties;
    use lapin::message::BasicReturnMessage;
    use lapin::protocol::AMQPError;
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

    fn fly(window: &mut Window, number: usize, confirm: Confirm) -> oneshot::Receiver<Result<(), SendError>> {
        let (verdict, decided) = oneshot::channel();
        window.push(confirm, Parcel { message: message(number).into(), verdict });
        decided
    }

    #[test]
    fn a_nacked_twin_does_not_hide_a_return() {
        let mut window = Window::default();
        let verdicts = [Confirmation::Nack(None), Confirmation::Ack(Some(returned(0)))]
            .map(|confirmation| fly(&mut window, 0, std::future::ready(Ok(confirmation)).boxed()));
        window.progress().now_or_never();
        let verdicts = verdicts.map(|mut verdict| verdict.try_recv().unwrap());
        assert_eq!(verdicts, [Err(SendError::Nacked), Err(SendError::Unroutable)]);
    }

    #[test]
    fn a_neighbour_that_hears_last_of_a_refusal_is_not_blamed_for_it() {
        let refusal = || {
            let refusal = AMQPError::new(AMQPSoftError::PRECONDITIONFAILED.into(), "too large".into());
            Err(ErrorKind::ProtocolError(refusal).into())
        };
        let (mut window, (tell, told)) = (Window::default(), oneshot::channel());
        fly(&mut window, 0, std::future::ready(refusal()).boxed());
        let mut neighbour = fly(&mut window, 1, told.map(move |_| refusal()).boxed());
        window.progress().now_or_never();
        tell.send(()).unwrap();
        window.progress().now_or_never();
        assert_eq!(neighbour.try_recv().unwrap(), Err(SendError::Suspect("too large".into())));
    }

    #[tokio::test]
    async fn a_publish_that_is_never_answered_does_not_stop_its_lane() {
        let mut window = Window::default();
        let verdict = fly(&mut window, 0, std::future::pending().boxed());
        let confirmed = fly(&mut window, 1, std::future::ready(Ok(Confirmation::Ack(None))).boxed());
        window.finish(Duration::ZERO).await;
        assert_eq!([verdict.await.unwrap(), confirmed.await.unwrap()], [Err(closed()), Ok(())]);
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
                verdicts.push(fly(&mut window, number, confirmed.map(|confirmation| Ok(confirmation.unwrap())).boxed()));
                confirms.push(Some(confirm));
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
