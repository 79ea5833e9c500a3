//! One version after another, under load.

use super::tally::Fate;
use super::{Kind, Trial};
use crate::support::{Release, wait_until};

const BATCH: usize = 500;
const WARM_UP: usize = 1500;
/// More than any host handles during one compile.
const MOST_IN_ONE_SWAP: usize = 500_000;

#[test]
fn five_swaps_under_load_lose_and_repeat_nothing() {
    swap_while_draining(5, 2500);
}

/// Every version is new, and so is compiled. Jobs flow through each swap, so there may be more than `messages`.
/// Gives the host's memory in MiB, before the first swap and after the last.
pub fn swap_while_draining(swaps: usize, messages: usize) -> (usize, usize) {
    let mut trial = Trial::new(Kind::Quorum);
    trial.mix = |_| (Fate::Handled, "publish ID".into());
    let (host, share) = (trial.start_for_measuring(), messages / swaps);
    trial.read_results();
    let mut sent = 0;
    let mut send_share_until = |done: &dyn Fn() -> bool| {
        let quota = sent + share;
        while sent < quota || !done() {
            let count = quota.saturating_sub(sent).clamp(BATCH / 25, BATCH);
            trial.send(trial.pick(count));
            sent += count;
            wait_until("the host to keep up", || trial.tally.lock().sightings() + share >= sent);
            assert!(sent < quota + MOST_IN_ONE_SWAP, "the swap does not come");
        }
        sent
    };
    let wait_for_jobs = |sent| wait_until("every job", || trial.tally.lock().sightings() >= sent);

    // The host's buffers and instances grow to fit the load before the first reading.
    wait_for_jobs(send_share_until(&|| trial.tally.lock().sightings() >= WARM_UP));
    let before = host.resident_mib();
    println!("Before any swap: {before} MiB");
    let mut sent = 0;
    for number in 1..=swaps {
        let release = Release::number(number);
        if number % 5 == 0 {
            trial.stage.put(&release);
            sent = send_share_until(&|| host.events("swapped").len() == number);
        } else {
            let deploy = trial.stage.begin_deploy(&release, "");
            sent = send_share_until(&|| !deploy.is_running());
            deploy.finish().succeeds();
        }
        println!("After swap {number} and {sent} messages: {} MiB", host.resident_mib());
    }
    wait_for_jobs(sent);
    assert_eq!(trial.stage.version(), format!("v{swaps}"));

    let after = host.resident_mib();
    assert_eq!(trial.account(&format!("{swaps} swaps")).duplicated, 0);
    (before, after)
}
