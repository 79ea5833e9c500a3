//! Which URLs and addresses an `allow.http` entry covers.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use http::Uri;

/// One entry of `allow.http`, such as `https://api.example.com` or `https://*.example.com:8443`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HttpRule(Origin);

/// Where a request goes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Origin {
    secure: bool,
    /// In lower case.
    host: String,
    port: u16,
}

/// Which addresses a request may connect to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    /// A wildcard covers it. Whoever controls a name under that must not be able to point it inside.
    Public,
    /// The operator named this very host.
    Any,
}

impl Origin {
    /// `None` unless the URL is plain `http` or `https` without user info.
    pub(super) fn of(uri: &Uri) -> Option<Self> {
        let secure = match uri.scheme_str()? {
            "https" => true,
            "http" => false,
            _ => return None,
        };
        let authority = uri.authority().filter(|authority| !authority.as_str().contains('@'))?;
        let port = match authority.as_str().strip_prefix(authority.host())? {
            "" => default_port(secure),
            _ => authority.port_u16()?,
        };
        Some(Self { secure, host: authority.host().to_ascii_lowercase(), port })
            .filter(|origin| !origin.host.is_empty())
    }

    /// The widest reach that any of `rules` gives it.
    pub(super) fn reach(&self, rules: &[HttpRule]) -> Option<Reach> {
        rules.iter().filter_map(|rule| rule.covers(self)).max()
    }
}

impl HttpRule {
    fn covers(&self, origin: &Origin) -> Option<Reach> {
        if (self.0.secure, self.0.port) != (origin.secure, origin.port) {
            return None;
        }
        let Some(suffix) = self.0.host.strip_prefix('*') else {
            return (self.0.host == origin.host).then_some(Reach::Any);
        };
        // An address in a URL is never resolved, so it is judged here.
        let inside = origin.host.trim_matches(['[', ']']).parse().is_ok_and(|address| !is_public(address));
        (origin.host.len() > suffix.len() && origin.host.ends_with(suffix) && !inside).then_some(Reach::Public)
    }
}

impl FromStr for HttpRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bare = text.parse::<Uri>().ok().filter(|uri| uri.path() == "/" && uri.query().is_none());
        let origin = bare.as_ref().and_then(Origin::of);
        let origin = origin
            .ok_or("expected a scheme, a host and perhaps a port, with no path, such as \"https://api.example.com\"")?;
        if origin.host != "*" && origin.host.strip_prefix("*.").unwrap_or(&origin.host).contains('*') {
            return Err("a wildcard must be the whole first label, as in \"https://*.example.com\"".into());
        }
        Ok(Self(origin))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", if self.secure { "https" } else { "http" }, self.host)?;
        if self.port != default_port(self.secure) {
            write!(f, ":{}", self.port)?;
        }
        Ok(())
    }
}

fn default_port(secure: bool) -> u16 {
    if secure { 443 } else { 80 }
}

/// Whether an address is on the open internet, after IANA's special-purpose registries.
pub(super) fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    // "This network", carrier NAT, protocol assignments, benchmarking, and multicast with all above it.
    let reserved = matches!(
        address.octets(),
        [0, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18..=19, ..] | [224..=255, ..]
    );
    !(reserved
        || address.is_loopback()
        || address.is_private()
        || address.is_link_local()
        || address.is_documentation())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let embedded = |high: u16, low: u16| is_public_v4(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)));
    match address.segments() {
        // NAT64 and 6to4 lead to the IPv4 address inside them.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => embedded(high, low),
        [0x2001, 0..=0x1ff | 0xdb8, ..] => false,
        [first, ..] => (0x2000..=0x3ffe).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reach(rule: &str, url: &str) -> Option<Reach> {
        Origin::of(&url.parse().ok()?)?.reach(&[rule.parse().unwrap()])
    }

    #[test]
    fn scheme_host_and_port_must_all_match() {
        let rule = "https://api.example.com";
        for url in ["https://api.example.com/pay?x=1", "https://API.example.com:443/"] {
            assert_eq!(reach(rule, url), Some(Reach::Any), "{url}");
        }
        for url in [
            "http://api.example.com:443/",
            "https://api.example.com:8443/",
            "https://api.example.com:99999/",
            "https://api.example.com.evil.test/",
            "https://evil-api.example.com/",
            "https://api.example.com@evil.test/",
            "https://user@api.example.com/",
        ] {
            assert_eq!(reach(rule, url), None, "{url}");
        }
    }

    #[test]
    fn a_wildcard_covers_names_below_it_and_only_public_addresses() {
        assert_eq!(reach("https://*.example.com", "https://a.b.example.com/"), Some(Reach::Public));
        assert_eq!(reach("https://*.example.com", "https://example.com/"), None);
        assert_eq!(reach("https://*.example.com", "https://notexample.com/"), None);
        assert_eq!(reach("http://*", "http://8.8.8.8/"), Some(Reach::Public));
        assert_eq!(reach("http://*", "http://[::1]/"), None);
        assert_eq!(reach("http://*.0.0.1", "http://127.0.0.1/"), None);
        assert_eq!(reach("http://127.0.0.1", "http://127.0.0.1/"), Some(Reach::Any));
    }

    #[test]
    fn a_rule_is_an_origin() {
        for rule in [
            "api.example.com",
            "ftp://example.com",
            "https://example.com/v1",
            "https://a*.example.com",
            "https://u:p@example.com",
        ] {
            assert!(rule.parse::<HttpRule>().is_err(), "{rule}");
        }
    }

    #[test]
    fn inside_addresses_are_not_public() {
        let inside = "0.0.0.0 127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.64.0.1 255.255.255.255 \
                      :: ::1 fe80::1 fd00::1 ff02::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:7f00:1::";
        for address in inside.split_whitespace() {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        for address in ["8.8.8.8", "172.32.0.1", "2606:4700::1111", "64:ff9b::808:808"] {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
    }
}
