//! A database's URL.

use std::fmt;
use std::str::FromStr;

use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, SslMode, SslNegotiation};

/// A `postgres://` URL. It never shows itself, since it may hold a password.
#[derive(Clone, Default, PartialEq)]
pub struct DatabaseUrl {
    /// Without TLS, which is set up before tokio-postgres gets the socket.
    pub(super) config: Config,
    /// Absent if the URL does not say.
    pub(super) tls: Option<SslMode>,
}

impl fmt::Debug for DatabaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("DatabaseUrl")
    }
}

impl FromStr for DatabaseUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const EXPECTED: &str =
            "expected postgres://USER:PASSWORD@HOST/DATABASE, with special characters percent-encoded";
        let (start, query) = text.trim().split_once('?').unwrap_or((text.trim(), ""));
        let (mut tls, mut options) = (None, Vec::new());
        for option in query.split('&').filter(|option| !option.is_empty()) {
            match option.split_once('=') {
                Some(("sslmode", "disable")) => tls = Some(SslMode::Disable),
                Some(("sslmode", "prefer")) => tls = Some(SslMode::Prefer),
                Some(("sslmode", "require" | "verify-ca" | "verify-full")) => tls = Some(SslMode::Require),
                Some(("sslrootcert", _)) => return Err("in place of `sslrootcert`, set `ca` beside `url`".into()),
                _ => options.push(option),
            }
        }
        // With a stray `@`, part of the password could be taken for the host, and be logged as one.
        if !start.contains("://") || start.matches('@').count() > 1 || query.contains('@') {
            return Err(EXPECTED.into());
        }
        let mut config: Config = format!("{start}?{}", options.join("&")).parse().map_err(|_| {
            let hint = if options.is_empty() { "" } else { ", and only the parameters that Leveret's docs list" };
            format!("{EXPECTED}{hint}")
        })?;
        if config.get_hosts().is_empty() {
            return Err(EXPECTED.into());
        }
        if config.get_channel_binding() == ChannelBinding::Require {
            return Err("leave out `channel_binding`; the server's certificate is always verified instead".into());
        }
        if config.get_application_name().is_none() {
            config.application_name("leveret");
        }
        config.ssl_mode(SslMode::Disable).ssl_negotiation(SslNegotiation::Postgres);
        Ok(Self { config, tls })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_may_say_whether_to_use_tls() {
        let tls = |query| format!("postgresql://u:p@db/shop{query}").parse::<DatabaseUrl>().unwrap().tls;
        assert_eq!(tls(""), None);
        assert_eq!(tls("?application_name=a&sslmode=verify-full"), Some(SslMode::Require));
        assert_eq!(tls("?sslmode=disable&connect_timeout=3"), Some(SslMode::Disable));
    }

    #[test]
    fn a_bad_url_is_refused_without_being_quoted() {
        for url in [
            "host=db password=hunter2",
            "mysql://u:hunter2@db/shop",
            "postgres://u:a@hunter2@db/shop",
            "postgres://u:a?hunter2=b@db/shop",
            "postgres://u:hunter2@/shop",
            "postgres://u:hunter2@db/shop?sslmode=maybe",
            "postgres://u:hunter2@db/shop?channel_binding=require",
        ] {
            assert!(!url.parse::<DatabaseUrl>().unwrap_err().contains("hunter2"), "{url}");
        }
    }
}
