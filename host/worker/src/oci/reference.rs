//! `registry/name:tag` and `registry/name@sha256:HEX`.

use std::fmt;
use std::str::FromStr;

use url::{Host, Url};

const FORM: &str = "expected \"registry.example/name:tag\" or \"registry.example/name@sha256:...\"";

/// Where a component is in an OCI registry.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reference {
    /// The host and port, as written.
    registry: String,
    pub(super) repository: String,
    tag: String,
    /// The manifest's digest, which counts in place of the tag.
    pub(super) pin: Option<String>,
    /// The root of the registry's API.
    pub(super) api: Url,
}

impl Reference {
    pub(super) fn manifest_path(&self) -> String {
        format!("{}/manifests/{}", self.repository, self.pin.as_ref().unwrap_or(&self.tag))
    }

    /// The name under which `docker login` keeps the registry's credentials.
    pub(super) fn login(&self) -> &str {
        if is_docker_hub(&self.registry) { "https://index.docker.io/v1/" } else { &self.registry }
    }
}

impl FromStr for Reference {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (scheme, text) = match text.split_once("://") {
            Some((scheme @ ("http" | "https"), rest)) => (Some(scheme), rest),
            Some(("oci", rest)) => (None, rest),
            _ => (None, text),
        };
        let (registry, rest) = text.split_once('/').ok_or(FORM)?;
        if registry.contains('@') {
            return Err("credentials do not go here; use `docker login` or `oras login`".into());
        }
        let (rest, pin) = rest.split_once('@').map_or((rest, None), |(rest, pin)| (rest, Some(pin)));
        let (repository, tag) = rest.split_once(':').unwrap_or((rest, "latest"));
        let is_host = (registry.contains(['.', ':']) || registry == "localhost") && is_word(registry, ".-:[]");
        let is_path = repository.split('/').all(|part| is_word(part, "._-") && !part.starts_with('.'));
        if !is_host || !is_path || !is_word(tag, "._-") || tag.starts_with('.') || tag.len() > 128 {
            return Err(FORM.into());
        }
        if repository.contains(char::is_uppercase) {
            return Err("a repository's name is in lower case".into());
        }
        if pin.is_some_and(|pin| !is_digest(pin)) {
            return Err("expected `sha256:` and 64 hexadecimal digits after the `@`".into());
        }

        let hub = is_docker_hub(registry);
        let host = if hub { "registry-1.docker.io" } else { registry };
        let api = |scheme| Url::parse(&format!("{scheme}://{host}/v2/")).map_err(|_| FORM);
        let usual = if is_loopback(&api("https")?) { "http" } else { "https" };
        let library = if hub && !repository.contains('/') { "library/" } else { "" };
        Ok(Self {
            registry: registry.into(),
            repository: format!("{library}{repository}"),
            tag: tag.into(),
            pin: pin.map(Into::into),
            api: api(scheme.unwrap_or(usual))?,
        })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { registry, repository, tag, pin, .. } = self;
        match pin {
            Some(pin) => write!(f, "{registry}/{repository}@{pin}"),
            None => write!(f, "{registry}/{repository}:{tag}"),
        }
    }
}

pub(super) fn is_digest(text: &str) -> bool {
    let is_hex = |hex: &str| hex.len() == 64 && hex.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
    text.strip_prefix("sha256:").is_some_and(is_hex)
}

fn is_word(text: &str, marks: &str) -> bool {
    !text.is_empty() && text.chars().all(|character| character.is_ascii_alphanumeric() || marks.contains(character))
}

fn is_docker_hub(registry: &str) -> bool {
    ["docker.io", "index.docker.io"].contains(&registry)
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn manifest_url(text: &str) -> String {
        let reference: Reference = text.parse().unwrap();
        format!("{}{}", reference.api, reference.manifest_path())
    }

    #[test]
    fn plain_http_is_only_for_loopback_or_when_written() {
        for (text, url) in [
            ("registry.example/shop/billing:1.2", "https://registry.example/v2/shop/billing/manifests/1.2"),
            ("10.0.0.5:5000/billing", "https://10.0.0.5:5000/v2/billing/manifests/latest"),
            ("localhost.example/billing:a", "https://localhost.example/v2/billing/manifests/a"),
            ("http://registry:5000/billing:a", "http://registry:5000/v2/billing/manifests/a"),
            ("localhost:5000/billing:a", "http://localhost:5000/v2/billing/manifests/a"),
            ("[::1]:5000/billing:a", "http://[::1]:5000/v2/billing/manifests/a"),
            ("https://127.0.0.1:5000/billing:a", "https://127.0.0.1:5000/v2/billing/manifests/a"),
            ("docker.io/billing:a", "https://registry-1.docker.io/v2/library/billing/manifests/a"),
        ] {
            assert_eq!(manifest_url(text), url);
        }
    }

    #[test]
    fn a_pin_counts_in_place_of_the_tag() {
        let pin = format!("sha256:{}", "a".repeat(64));
        assert_eq!(manifest_url(&format!("r.example/b:v1@{pin}")), format!("https://r.example/v2/b/manifests/{pin}"));
    }

    #[test]
    fn nothing_else_can_get_into_the_url() {
        let texts = ["billing", "shop/billing", "r.example/", "r.example/../b", "r.example/b:..", "r.example/b?x=1"];
        for text in texts.into_iter().chain(["r.example/B", "r.example/b@sha256:ab", "ftp://r.example/b", "a:b@c.d/e"])
        {
            assert!(text.parse::<Reference>().is_err(), "{text}");
        }
    }
}
