//! The jobs that a trial sends.

use futures_util::future::join_all;
use lapin::options::BasicPublishOptions;
use lapin::{Channel, Confirmation, Connection, ConnectionProperties};
use parking_lot::Mutex;

use super::tally::{Fate, Tally};
use crate::support::{block_on, job};

/// A script for the puppet, in which `ID` stands for the job's id, and what it should lead to.
pub type Script = (Fate, String);

/// Picks the next job.
pub type Mix = fn(&mut fastrand::Rng) -> Script;

/// Every way to settle, with some slow jobs so that deliveries finish out of order.
pub fn everything(random: &mut fastrand::Rng) -> Script {
    match random.u8(..100) {
        ..10 => (Fate::Refused, "refuse no".into()),
        10..15 => (Fate::OutOfRetries, "fail".into()),
        15..30 => (Fate::HandledOnRetry, "fail-until 2; publish ID".into()),
        30..45 => slow(random),
        _ => (Fate::Handled, "publish ID".into()),
    }
}

pub fn slow(random: &mut fastrand::Rng) -> Script {
    (Fate::Handled, format!("sleep {}; publish ID", random.u32(1..200)))
}

/// Publishes jobs through any fault. None is sent twice, so that every duplicate is the host's or the broker's.
pub struct Publisher {
    url: String,
    link: Option<(Connection, Channel)>,
}

impl Publisher {
    pub fn new(url: String) -> Self {
        Self { url, link: None }
    }

    /// Gives the number that the broker routed and confirmed.
    pub fn send(&mut self, tally: &Mutex<Tally>, scripts: impl IntoIterator<Item = Script>) -> usize {
        let Ok(channel) = block_on(self.channel()) else { return 0 };
        let options = BasicPublishOptions { mandatory: true, immediate: false };
        let jobs = Vec::from_iter(scripts.into_iter().map(|(fate, script)| (tally.lock().expect(fate), script)));
        let answers = block_on(join_all(jobs.iter().map(async |(id, script)| {
            let message = job(&id.to_string(), &script.replace("ID", &id.to_string()));
            channel
                .basic_publish("jobs".into(), "job.new".into(), options, &message.body, message.properties)
                .await?
                .await
        })));
        // lapin may pin a return on the wrong publish, so one doubt counts for the whole batch.
        if !answers.iter().all(|answer| matches!(answer, Ok(Confirmation::Ack(None)))) {
            return 0;
        }
        jobs.iter().for_each(|(id, _)| tally.lock().confirm(*id));
        jobs.len()
    }

    async fn channel(&mut self) -> lapin::Result<Channel> {
        if let Some((_, channel)) = self.link.as_ref().filter(|(_, channel)| channel.status().connected()) {
            return Ok(channel.clone());
        }
        let connection = Connection::connect(&self.url, ConnectionProperties::default()).await?;
        let channel = connection.create_channel().await?;
        channel.confirm_select(Default::default()).await?;
        Ok(self.link.insert((connection, channel)).1.clone())
    }
}
