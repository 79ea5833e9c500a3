//! A [`Status`] in Prometheus's text format. Nothing is counted here.

use indexmap::IndexMap;
use prometheus::TextEncoder;
use prometheus::proto::{Bucket, Counter, Gauge, Histogram, LabelPair, Metric, MetricFamily, MetricType};

use crate::status::{ComponentStatus, Gate, HandlerStatus, Latency, Status, Swaps};

type Labels<'a> = [(&'a str, &'a str)];

#[derive(Default)]
struct Page(IndexMap<&'static str, MetricFamily>);

/// There is no status while the worker is starting.
pub(crate) fn render(status: Option<&Status>) -> prometheus::Result<String> {
    let mut page = Page::default();
    page.gauge("leveret_build_info", "The host's version.", &[("version", env!("CARGO_PKG_VERSION"))], 1);
    let is_ready = status.is_some_and(|status| status.not_ready.is_none());
    page.gauge("leveret_ready", "1 if /readyz answers 200.", &[], is_ready.into());
    if let Some(status) = status {
        page.worker(status);
    }
    TextEncoder.encode_to_string(&page.0.into_values().collect::<Vec<_>>())
}

impl Page {
    fn worker(&mut self, status: &Status) {
        let help = "Times that a consumer came back after losing its channel or connection.";
        self.counter("leveret_reconnects_total", help, &[], status.reconnects);
        let help = "Replies to handlers' calls that came after the caller had given up.";
        self.counter("leveret_late_replies_total", help, &[], status.late_replies);
        for queue in &status.queues {
            let help = "Messages dead-lettered or dropped because they matched no consumer.";
            self.counter("leveret_unmatched_messages_total", help, &[("queue", &queue.name)], queue.unmatched);
        }
        status.components.iter().for_each(|component| self.component(component));
    }

    fn component(&mut self, status: &ComponentStatus) {
        let component = ("component", status.name.as_str());
        let canary = status.canary.iter().map(|canary| ("canary", &canary.digest));
        for (role, digest) in [("stable", &status.digest)].into_iter().chain(canary) {
            let labels = [component, ("role", role), ("digest", digest)];
            self.gauge("leveret_component_info", "The versions that get messages.", &labels, 1);
        }
        self.gauge("leveret_instances", "WebAssembly instances, busy or idle.", &[component], status.instances);
        self.gauge(
            "leveret_paused",
            "1 while the component is paused.",
            &[component],
            (status.flow == Gate::Paused).into(),
        );
        let is_open = status.flow == Gate::BreakerOpen;
        self.gauge("leveret_breaker_open", "1 while the breaker holds messages back.", &[component], is_open.into());
        let Swaps { accepted, refused, rolled_back } = status.swaps;
        for (result, count) in [("accepted", accepted), ("refused", refused), ("rolled-back", rolled_back)] {
            self.counter(
                "leveret_swaps_total",
                "New versions, by what became of them.",
                &[component, ("result", result)],
                count,
            );
        }
        status.handlers.iter().for_each(|handler| self.handler(component, handler));
    }

    fn handler(&mut self, component: (&str, &str), status: &HandlerStatus) {
        let labels = [component, ("handler", &status.name), ("queue", &status.queue)];
        for (outcome, count) in &status.outcomes {
            let labels = [&labels[..], &[("outcome", outcome.as_str())]].concat();
            self.counter("leveret_messages_total", "Runs of a handler, by outcome.", &labels, *count);
        }
        self.counter("leveret_retries_total", "Messages sent round for another try.", &labels, status.retries);
        for (kind, count) in &status.dead_letters {
            let labels = [&labels[..], &[("kind", kind.as_str())]].concat();
            self.counter("leveret_dead_letters_total", "Messages dead-lettered or dropped, by kind.", &labels, *count);
        }
        self.gauge("leveret_in_flight_messages", "Messages that a handler is running on.", &labels, status.in_flight);
        let help = "How long a run took, with decoding, validation and middleware.";
        self.add("leveret_handler_duration_seconds", help, MetricType::HISTOGRAM, &labels, |metric| {
            metric.set_histogram(histogram(&status.latency));
        });
    }

    fn counter(&mut self, name: &'static str, help: &str, labels: &Labels<'_>, value: u64) {
        let mut counter = Counter::default();
        counter.set_value(value as f64);
        self.add(name, help, MetricType::COUNTER, labels, |metric| metric.set_counter(counter));
    }

    fn gauge(&mut self, name: &'static str, help: &str, labels: &Labels<'_>, value: u64) {
        let mut gauge = Gauge::default();
        gauge.set_value(value as f64);
        self.add(name, help, MetricType::GAUGE, labels, |metric| metric.set_gauge(gauge));
    }

    fn add(
        &mut self,
        name: &'static str,
        help: &str,
        kind: MetricType,
        labels: &Labels<'_>,
        fill: impl FnOnce(&mut Metric),
    ) {
        let labels = labels.iter().map(|&(name, value)| {
            let mut label = LabelPair::default();
            label.set_name(name.into());
            label.set_value(value.into());
            label
        });
        let mut metric = Metric::from_label(labels.collect());
        fill(&mut metric);
        let family = self.0.entry(name).or_insert_with(|| {
            let mut family = MetricFamily::default();
            family.set_name(name.into());
            family.set_help(help.into());
            family.set_field_type(kind);
            family
        });
        family.mut_metric().push(metric);
    }
}

fn histogram(latency: &Latency) -> Histogram {
    let mut so_far = 0;
    let buckets = latency.buckets.iter().zip(Latency::BOUNDS_NANOS).map(|(count, bound)| {
        so_far += count;
        let mut bucket = Bucket::default();
        bucket.set_upper_bound(bound as f64 / 1e9);
        bucket.set_cumulative_count(so_far);
        bucket
    });
    let mut histogram = Histogram::default();
    histogram.set_bucket(buckets.collect());
    histogram.set_sample_count(latency.buckets.iter().sum());
    histogram.set_sample_sum(latency.total_seconds);
    histogram
}
