//! The `OTEL_*` variables that say whether and where spans go. No error quotes an endpoint or a header.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use hyper::header::{HeaderName, HeaderValue};
use hyper::{HeaderMap, Uri};
use percent_encoding::percent_decode_str;

const DEFAULT_ENDPOINT: &str = "http://localhost:4318/v1/traces";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(super) struct Settings {
    pub(super) endpoint: Uri,
    pub(super) headers: HeaderMap,
    pub(super) timeout: Duration,
    pub(super) gzip: bool,
    /// PEM text.
    pub(super) authority: Option<String>,
    pub(super) service_name: Option<String>,
}

/// A variable that is set.
struct Variable {
    name: String,
    value: String,
}

impl Settings {
    /// `None` if tracing is off.
    pub(super) fn read(environment: impl Fn(&str) -> Option<String>) -> anyhow::Result<Option<Self>> {
        let get = |name: &str| {
            let value = environment(name)?.trim().to_owned();
            (!value.is_empty()).then(|| Variable { name: name.into(), value })
        };
        let otlp = |end: &str| {
            get(&format!("OTEL_EXPORTER_OTLP_TRACES_{end}")).or_else(|| get(&format!("OTEL_EXPORTER_OTLP_{end}")))
        };
        if get("OTEL_SDK_DISABLED").is_some_and(|disabled| disabled.value.eq_ignore_ascii_case("true")) {
            return Ok(None);
        }
        let endpoint = match (one_of(get("OTEL_TRACES_EXPORTER"), &["otlp", "none"])?, otlp("ENDPOINT")) {
            (Some("none"), _) | (None, None) => return Ok(None),
            (_, Some(variable)) => endpoint(variable)?,
            (Some(_), None) => Uri::from_static(DEFAULT_ENDPOINT),
        };
        if let Err(error) = one_of(otlp("PROTOCOL"), &["http/protobuf"]) {
            bail!("{error}, which a collector usually takes on port 4318");
        }
        if let Some(Variable { name, .. }) = otlp("CLIENT_CERTIFICATE").or_else(|| otlp("CLIENT_KEY")) {
            bail!(
                "{name} is set, but Leveret sends no client certificate; use OTEL_EXPORTER_OTLP_HEADERS or a local collector"
            );
        }
        let timeout = otlp("TIMEOUT").map(|Variable { name, value }| {
            let millis = value.parse::<u32>().ok().filter(|millis| *millis > 0);
            millis.with_context(|| format!("{name} is {value:?}; set it to milliseconds, such as 10000"))
        });
        let authority = otlp("CERTIFICATE").map(|Variable { name, value }| {
            std::fs::read_to_string(&value).with_context(|| format!("cannot read {value}, which {name} names"))
        });
        Ok(Some(Self {
            endpoint,
            headers: otlp("HEADERS").map(headers).transpose()?.unwrap_or_default(),
            timeout: timeout.transpose()?.map_or(DEFAULT_TIMEOUT, |millis| Duration::from_millis(millis.into())),
            gzip: one_of(otlp("COMPRESSION"), &["gzip", "none"])? == Some("gzip"),
            authority: authority.transpose()?,
            service_name: get("OTEL_SERVICE_NAME").map(|variable| variable.value),
        }))
    }
}

fn one_of(variable: Option<Variable>, choices: &[&'static str]) -> anyhow::Result<Option<&'static str>> {
    let Some(Variable { name, value }) = variable else { return Ok(None) };
    match choices.iter().find(|choice| choice.eq_ignore_ascii_case(&value)) {
        Some(choice) => Ok(Some(choice)),
        None => bail!("{name} is {value:?}, which Leveret does not support; set it to {}", choices.join(" or ")),
    }
}

/// The variable for traces is the whole URL, and the one for all signals a base.
fn endpoint(Variable { name, value }: Variable) -> anyhow::Result<Uri> {
    let url = if name.contains("_TRACES_") { value } else { format!("{}/v1/traces", value.trim_end_matches('/')) };
    let url = url.parse::<Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
    let url = url.with_context(|| format!("{name} is not an HTTP URL; write it like http://collector:4318"))?;
    ensure!(
        url.authority().is_some_and(|authority| !authority.as_str().contains('@')),
        "{name} holds a user name; put credentials in OTEL_EXPORTER_OTLP_HEADERS"
    );
    Ok(url)
}

fn headers(Variable { name, value }: Variable) -> anyhow::Result<HeaderMap> {
    let header = |entry: &str| {
        let (name, value) = entry.split_once('=')?;
        let mut value = HeaderValue::from_bytes(&percent_decode_str(value.trim()).collect::<Vec<_>>()).ok()?;
        value.set_sensitive(true);
        Some((HeaderName::try_from(name.trim()).ok()?, value))
    };
    let headers: Option<HeaderMap> = value.split(',').filter(|entry| !entry.trim().is_empty()).map(header).collect();
    headers.with_context(|| format!("{name} is not a list of headers; write it like api-key=abc,team=orders"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `variables` has a line for each, without `OTEL_`, and with `*` for `EXPORTER_OTLP_`.
    fn read(variables: &str) -> anyhow::Result<Option<Settings>> {
        let variables = variables.replace('*', "EXPORTER_OTLP_");
        Settings::read(|name| {
            let start = format!("{}=", name.strip_prefix("OTEL_")?);
            variables.lines().find_map(|line| line.strip_prefix(&start)).map(str::to_owned)
        })
    }

    #[test]
    fn it_is_off_unless_an_endpoint_or_the_exporter_is_set() {
        for (variables, expected) in [
            ("", None),
            ("*ENDPOINT=\nSERVICE_NAME=a\n*PROTOCOL=grpc", None),
            ("*ENDPOINT=http://a\nTRACES_EXPORTER=none\n*PROTOCOL=grpc", None),
            ("*ENDPOINT=http://a\nSDK_DISABLED=TRUE", None),
            ("TRACES_EXPORTER=otlp", Some(DEFAULT_ENDPOINT)),
            ("*ENDPOINT=https://a:1/otlp/", Some("https://a:1/otlp/v1/traces")),
            ("*ENDPOINT=http://a\n*TRACES_ENDPOINT=http://b/spans", Some("http://b/spans")),
        ] {
            let endpoint = read(variables).unwrap().map(|settings| settings.endpoint.to_string());
            assert_eq!(endpoint.as_deref(), expected, "{variables}");
        }
    }

    #[test]
    fn headers_are_trimmed_and_decoded() {
        let settings = read("*ENDPOINT=http://a\n*HEADERS=Authorization=Basic%20YQ==, team = a b,").unwrap().unwrap();
        assert_eq!(settings.headers["authorization"], "Basic YQ==");
        assert_eq!(settings.headers["team"], "a b");
    }

    #[test]
    fn a_mistake_names_its_variable_and_no_secret() {
        for mistake in [
            "*TRACES_ENDPOINT=secret:4318",
            "*TRACES_ENDPOINT=https://user:secret@a",
            "*HEADERS=secret",
            "*HEADERS=key=secret%0Aother: 1",
            "*PROTOCOL=grpc",
            "*TIMEOUT=10s",
            "*COMPRESSION=zstd",
            "*CLIENT_KEY=key.pem",
            "*CERTIFICATE=no-such.pem",
            "TRACES_EXPORTER=zipkin",
        ] {
            let error = format!("{:#}", read(&format!("{mistake}\n*ENDPOINT=http://a")).unwrap_err());
            let variable = mistake.split('=').next().unwrap().trim_start_matches('*');
            assert!(error.contains(variable) && !error.contains("secret"), "{error}");
        }
    }
}
