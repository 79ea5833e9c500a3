//! A component's `concurrency`, `rate_limit` and `breaker`.

use std::time::Duration;

use super::reader::Table;
use super::values::whole;

const DEFAULT_BREAKER: u32 = 50;
/// A message waits in the host for its turn, and the broker takes back one that waits too long.
const WIDEST_SPACING: Duration = Duration::from_secs(60);

/// When a component's calls may start.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FlowLimits {
    /// How many run at once.
    pub concurrency: u16,
    /// The time between starts, under a rate limit.
    pub spacing: Option<Duration>,
    /// How many dead letters in a row open the breaker.
    pub breaker: Option<u32>,
}

impl FlowLimits {
    pub(super) fn read(table: &Table<'_>) -> Self {
        let breaker = table.parse("breaker", |text| match text {
            "false" | "off" => Ok(None),
            "true" | "on" => Ok(Some(DEFAULT_BREAKER)),
            _ => whole(1..=1_000_000)(text).map(Some).map_err(|expected| expected + ", or false"),
        });
        Self {
            concurrency: table.parse("concurrency", whole(1..=u16::MAX)).unwrap_or(32),
            spacing: table.parse("rate_limit", spacing),
            breaker: breaker.unwrap_or(Some(DEFAULT_BREAKER)),
        }
    }
}

fn spacing(rate: &str) -> Result<Duration, String> {
    let parse = || {
        let (count, unit) = rate.split_once('/')?;
        let period = humantime::parse_duration(unit)
            .or_else(|_| humantime::parse_duration(&format!("1{}", unit.trim())))
            .ok()?;
        period.checked_div(count.trim().parse().ok()?).filter(|spacing| !spacing.is_zero())
    };
    match parse() {
        Some(spacing) if spacing <= WIDEST_SPACING => Ok(spacing),
        Some(_) => Err("the lowest rate is \"1/min\"".into()),
        None => Err("expected messages for each unit of time, such as \"100/s\" or \"600/min\"".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_is_a_count_over_a_time() {
        for rate in ["10/s", "600 / min", "36000/h", "5/500ms"] {
            assert_eq!(spacing(rate), Ok(Duration::from_millis(100)), "{rate}");
        }
        for rate in ["10", "0/s", "-1/s", "1/0s", "10/fortnight", "1/h"] {
            assert!(spacing(rate).is_err(), "{rate}");
        }
    }
}
