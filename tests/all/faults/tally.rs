//! What became of every message of a trial. Pure.

use std::fmt;

/// What a job's script should lead to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Handled,
    HandledOnRetry,
    Refused,
    OutOfRetries,
    /// Its handler never ends, so it can only be given back.
    Unfinished,
}

/// Where a job turned up.
#[derive(Debug, Clone, Copy)]
pub enum Place {
    /// What its handler published reached a queue.
    Handled,
    DeadLettered,
    Queued,
}

/// A job's id is its index here.
#[derive(Default)]
pub struct Tally {
    entries: Vec<Entry>,
    sightings: usize,
}

struct Entry {
    fate: Fate,
    /// The broker confirmed it to the test. If not, it may or may not exist.
    sent: bool,
    /// It may have been inside a queue when the test deleted that.
    may_be_deleted: bool,
    seen: [u32; 3],
}

/// Each message that was sent counts in exactly one of the other fields, apart from `duplicated`.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Account {
    pub sent: usize,
    pub handled: usize,
    pub dead_lettered: usize,
    pub queued: usize,
    pub deleted: usize,
    pub lost: Vec<usize>,
    /// Sightings after a message's first.
    pub duplicated: usize,
    /// Healthy messages that were dead-lettered, and failing ones that were handled.
    pub misplaced: Vec<usize>,
}

impl Tally {
    /// Gives the id of a job that is about to be published.
    pub fn expect(&mut self, fate: Fate) -> usize {
        self.entries.push(Entry { fate, sent: false, may_be_deleted: false, seen: [0; 3] });
        self.entries.len() - 1
    }

    pub fn confirm(&mut self, id: usize) {
        self.entries[id].sent = true;
    }

    pub fn see(&mut self, id: usize, place: Place) {
        self.entries[id].seen[place as usize] += 1;
        self.sightings += 1;
    }

    pub fn sightings(&self) -> usize {
        self.sightings
    }

    /// Allows the jobs so far with these fates to be gone.
    pub fn excuse(&mut self, fates: &[Fate]) {
        self.entries.iter_mut().for_each(|entry| entry.may_be_deleted |= fates.contains(&entry.fate));
    }

    /// Whether some job that must turn up has not.
    pub fn is_waiting(&self) -> bool {
        self.entries.iter().rev().any(|entry| entry.sent && !entry.may_be_deleted && entry.seen == [0; 3])
    }

    pub fn account(&self) -> Account {
        let mut account = Account::default();
        for (id, entry) in self.entries.iter().enumerate().filter(|(_, entry)| entry.sent) {
            let [handled, dead, queued] = entry.seen;
            account.sent += 1;
            account.duplicated += (handled + dead + queued).saturating_sub(1) as usize;
            match (handled, dead, queued) {
                (1.., _, _) => account.handled += 1,
                (_, 1.., _) => account.dead_lettered += 1,
                (_, _, 1..) => account.queued += 1,
                _ if entry.may_be_deleted => account.deleted += 1,
                _ => account.lost.push(id),
            }
            let fails = matches!(entry.fate, Fate::Refused | Fate::OutOfRetries);
            if (if fails { handled } else { dead }) > 0 {
                account.misplaced.push(id);
            }
        }
        account
    }
}

/// The last cells of a row in the table of `make chaos`.
impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { sent, handled, dead_lettered, queued, deleted, duplicated, lost, .. } = self;
        write!(f, "{sent} | {handled} | {dead_lettered} | {queued} | {deleted} | {duplicated} | {}", lost.len())
    }
}

#[test]
fn losses_duplicates_and_wrong_fates_all_show() {
    let mut tally = Tally::default();
    let deleted = tally.expect(Fate::Refused);
    let [twice, lost, misplaced, _unconfirmed] = [(); 4].map(|()| tally.expect(Fate::Handled));
    tally.excuse(&[Fate::Refused]);
    let sent_after_the_deletion = tally.expect(Fate::Refused);
    [deleted, twice, lost, misplaced, sent_after_the_deletion].into_iter().for_each(|id| tally.confirm(id));
    tally.see(twice, Place::Handled);
    tally.see(twice, Place::Queued);
    tally.see(misplaced, Place::DeadLettered);

    assert!(tally.is_waiting());
    let (lost, misplaced) = (vec![lost, sent_after_the_deletion], vec![misplaced]);
    assert_eq!(
        tally.account(),
        Account { sent: 5, handled: 1, dead_lettered: 1, queued: 0, deleted: 1, lost, duplicated: 1, misplaced }
    );
}
