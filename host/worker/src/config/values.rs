//! The kinds of value in the config. No error quotes its input.

use std::net::{SocketAddr, ToSocketAddrs};
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

/// Long enough to mean "never", and short enough to add to any instant.
const NEVER: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

pub(super) fn duration(text: &str) -> Result<Duration, String> {
    let parsed = if text == "never" { Some(NEVER) } else { humantime::parse_duration(text).ok() };
    let parsed = parsed.filter(|duration| !duration.is_zero()).map(|duration| duration.min(NEVER));
    parsed.ok_or_else(|| "expected a time above zero with its unit, such as \"30s\" or \"500ms\", or \"never\"".into())
}

pub(super) fn size(text: &str) -> Result<usize, String> {
    // A bare `256` is far likelier to mean megabytes than bytes.
    let parsed =
        text.parse::<bytesize::ByteSize>().ok().filter(|size| size.0 > 0 && text.ends_with(char::is_alphabetic));
    parsed
        .and_then(|size| size.0.try_into().ok())
        .ok_or_else(|| "expected a size with its unit, such as \"256MiB\"".into())
}

pub(super) fn whole<T>(range: RangeInclusive<T>) -> impl FnOnce(&str) -> Result<T, String>
where
    T: FromStr + PartialOrd + std::fmt::Display,
{
    move |text| {
        let parsed = text.parse().ok().filter(|number| range.contains(number));
        parsed.ok_or_else(|| format!("expected a whole number from {} to {}", range.start(), range.end()))
    }
}

pub(super) fn flag(text: &str) -> Result<bool, String> {
    text.parse().map_err(|_| "expected true or false".into())
}

pub(super) fn one_of<T: Copy>(choices: &[(&str, T)]) -> impl FnOnce(&str) -> Result<T, String> {
    move |text| {
        choices.iter().find(|(name, _)| *name == text).map(|(_, choice)| *choice).ok_or_else(|| {
            format!("expected {}", choices.iter().map(|(name, _)| format!("{name:?}")).collect::<Vec<_>>().join(" or "))
        })
    }
}

pub(super) fn address(text: &str) -> Result<SocketAddr, String> {
    let parsed = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    parsed.ok_or_else(|| "expected an address and a port, such as \"127.0.0.1:9464\"".into())
}
