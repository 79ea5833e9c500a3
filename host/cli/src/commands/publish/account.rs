//! What became of each line of the input, in a few sentences however many there are.

use std::ops::RangeInclusive;

use leveret_client::PublishError;

use crate::commands::counted;
use crate::output::printable;

/// Verdicts must come in the order of the input.
#[derive(Default)]
pub(super) struct Account {
    published: Lines,
    /// One entry for each cause. Reading stops at the first, so only what was in flight can add to them.
    failed: Vec<(PublishError, Lines)>,
    /// The line of the latest verdict.
    last: usize,
}

#[derive(Default)]
struct Lines {
    count: usize,
    runs: Vec<RangeInclusive<usize>>,
}

impl Account {
    pub(super) fn record(&mut self, line: usize, verdict: Result<(), PublishError>) {
        let lines = match verdict {
            Ok(()) => &mut self.published,
            Err(error) => {
                let at = self.failed.iter().position(|(known, _)| *known == error).unwrap_or_else(|| {
                    self.failed.push((error, Lines::default()));
                    self.failed.len() - 1
                });
                &mut self.failed[at].1
            }
        };
        lines.count += 1;
        match lines.runs.last_mut() {
            Some(run) if *run.end() == self.last => *run = *run.start()..=line,
            _ => lines.runs.push(line..=line),
        }
        self.last = line;
    }

    pub(super) fn published(&self) -> usize {
        self.published.count
    }

    pub(super) fn has_failures(&self) -> bool {
        !self.failed.is_empty()
    }

    pub(super) fn failures(&self) -> impl Iterator<Item = String> {
        self.failed.iter().map(|(error, lines)| format!("{}: {}", lines.named(), printable(&error.to_string())))
    }

    /// What was sent. `is_whole` says that the input was read to its end.
    pub(super) fn summary(&self, is_whole: bool) -> String {
        let mut text = format!("published {}", counted(self.published.count, "message"));
        if is_whole && !self.has_failures() {
            return text;
        }
        if self.published.count > 0 {
            text += &format!(": {}", self.published.named());
        }
        let unsure = self.failed.iter().filter(|(error, _)| matches!(error, PublishError::Unconfirmed(_)));
        match unsure.map(|(_, lines)| lines.count).sum() {
            0 => {}
            count => text += &format!("; {count} more may have arrived"),
        }
        if !is_whole && self.last > 0 {
            text += &format!("; nothing after the message on line {} was sent", self.last);
        }
        text
    }
}

impl Lines {
    fn named(&self) -> String {
        let name = |run: &RangeInclusive<usize>| match run.clone().into_inner() {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        };
        let runs: Vec<_> = self.runs.iter().map(name).collect();
        format!("line{} {}", if self.count == 1 { "" } else { "s" }, runs.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_is_named_once_and_each_cause_is_said_once() {
        let mut account = Account::default();
        for line in [1, 2, 4] {
            account.record(line, Ok(()));
        }
        (5..3000).for_each(|line| account.record(line, Err(PublishError::Refused("full".into()))));
        account.record(3000, Ok(()));
        account.record(3001, Err(PublishError::Refused("full".into())));
        account.record(3002, Err(PublishError::Unconfirmed("lost".into())));

        let failures: Vec<_> = account.failures().collect();
        assert_eq!(failures[0], "lines 5-2999, 3001: the broker refused the message: full");
        assert_eq!(failures[1..], ["line 3002: the message is unconfirmed, and may have arrived: lost"]);
        assert_eq!(
            account.summary(false),
            "published 4 messages: lines 1-4, 3000; 1 more may have arrived; \
             nothing after the message on line 3002 was sent"
        );
    }
}
