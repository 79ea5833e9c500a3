//! How a queue should be consumed just now. When that changes, its consumer subscribes afresh.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_all;
use tokio::sync::watch;

use super::sizer::first_window;
use crate::config::{ConsumerOptions, Prefetch};
use crate::deployment::Route;
use crate::flow::Gate;

/// Under a rate limit the host holds no more than it may start in this time, far inside the broker's consumer timeout.
const LONGEST_HOLD: Duration = Duration::from_secs(60);
/// Where `auto` cannot resize, each call gets this many deliveries: 16 minutes' worth if all take the default timeout.
const FIXED_DEPTH: u16 = 32;
const FIXED_WINDOW: u16 = 256;

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Intake {
    pub(super) options: ConsumerOptions,
    pub(super) window: Window,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Window {
    Fixed(u16),
    Auto { first: u16, concurrency: u16, ceiling: u16 },
}

impl Window {
    pub(super) fn first(self) -> u16 {
        match self {
            Self::Fixed(size) | Self::Auto { first: size, .. } => size,
        }
    }
}

impl Intake {
    /// `None` while the queue should not be consumed at all.
    pub(super) fn of(route: &Route) -> Option<Self> {
        let limits = || route.services().map(|service| service.running.flow);
        let concurrency = limits().map(|limits| limits.concurrency).max().unwrap_or(1);
        let startable =
            limits().filter_map(|limits| limits.spacing).max().map(|spacing| LONGEST_HOLD.div_duration_f64(spacing));
        let ceiling = startable.map_or(u16::MAX, |count| (count as u16).max(1));

        let options = route.consumer.clone();
        // A resize needs a second consumer for a moment, or none.
        let alone = options.exclusive
            || route.queue.auto_delete
            || options.tag.is_some()
            || route.queue.arguments.contains_key("x-single-active-consumer");
        let window = match (route.services().map(|service| service.flow.gate()).max(), options.prefetch) {
            (Some(Gate::Paused), _) => return None,
            (Some(Gate::BreakerOpen), _) => Window::Fixed(1),
            (_, Prefetch::Fixed(size)) => Window::Fixed(size.min(ceiling)),
            (_, Prefetch::Auto) if alone => Window::Fixed(
                concurrency.saturating_mul(FIXED_DEPTH).min(FIXED_WINDOW).max(first_window(concurrency)).min(ceiling),
            ),
            (_, Prefetch::Auto) => Window::Auto { first: first_window(concurrency).min(ceiling), concurrency, ceiling },
        };
        Some(Self { options, window })
    }

    /// Waits until a reload, a pause or a breaker calls for something else than `current`, and gives that.
    pub(super) async fn other_than(current: Option<&Self>, mut routes: watch::Receiver<Arc<Route>>) -> Option<Self> {
        loop {
            let route = routes.borrow_and_update().clone();
            let mut gates: Vec<_> = route.services().map(|service| service.flow.changes()).collect();
            let wanted = Self::of(&route);
            if wanted.as_ref() != current {
                return wanted;
            }
            tokio::select! {
                Ok(()) = routes.changed() => {}
                _ = select_all(gates.iter_mut().map(|gate| Box::pin(gate.changed()))) => {}
            }
        }
    }
}
