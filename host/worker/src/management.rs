//! RabbitMQ's management API, for what AMQP cannot tell without changing something. It is only ever read.

use std::error::Error;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use bytes::Bytes;
use http_auth::basic::encode_credentials;
use http_body_util::{BodyExt, Full};
use hyper::StatusCode;
use lapin::uri::{AMQPScheme, AMQPUri};
use leveret_client::BrokerOptions;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;
use url::Url;

use crate::https;

const PATIENCE: Duration = Duration::from_secs(30);
/// A firewall may swallow connections to a port that the user never named.
const PATIENCE_WITH_A_GUESS: Duration = Duration::from_secs(5);
/// With statistics, a queue's policy and delivery limit are seconds old, or absent.
const LIVE: &str = "disable_stats=true";

/// Where the management API is. It is always shown without its login.
#[derive(Clone, PartialEq, Eq)]
pub struct ManagementUrl {
    /// Without a slash at its end.
    base: String,
    /// The value of `Authorization`.
    login: Option<String>,
}

impl FromStr for ManagementUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // With an unescaped `/`, `?` or `#` in a password, the login is taken for the host and the path.
        let is_sound = |url: &Url| {
            let rest = [Some(url.path()), url.query(), url.fragment()];
            matches!(url.scheme(), "http" | "https") && !rest.into_iter().flatten().any(|part| part.contains('@'))
        };
        let url = Url::parse(text).ok().filter(is_sound).ok_or(
            "not a URL like http://user:password@host:15672, with `/`, `#` and `?` in a password percent-encoded",
        )?;
        let decode = |text| percent_decode_str(text).decode_utf8_lossy();
        let login = encode_credentials(&decode(url.username()), &decode(url.password().unwrap_or_default()));
        let prefix = url.path().trim_end_matches('/').trim_end_matches("/api");
        Ok(Self {
            base: format!("{}{prefix}", url.origin().ascii_serialization()),
            login: (!url.username().is_empty()).then_some(login),
        })
    }
}

impl fmt::Debug for ManagementUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.base)
    }
}

/// Why the management API gave no answer, and the fix.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct Unanswered(String);

/// The management API of one virtual host.
pub struct Management {
    url: Option<ManagementUrl>,
    is_guess: bool,
    login: String,
    vhost: String,
    ca: Option<String>,
}

impl Management {
    /// At `url`, or else at the usual port beside a broker that is on its own usual port.
    pub fn new(url: Option<ManagementUrl>, broker: &BrokerOptions) -> Self {
        let uri = broker.urls.first().map(|url| url.uri().clone()).unwrap_or_default();
        let user = &uri.authority.userinfo;
        Self {
            is_guess: url.is_none(),
            url: url.or_else(|| beside(&uri)),
            login: encode_credentials(&user.username, &user.password),
            vhost: uri.vhost.clone(),
            ca: broker.tls.ca.clone(),
        }
    }

    pub(crate) fn vhost(&self) -> &str {
        &self.vhost
    }

    /// The virtual host's `exchanges`, `queues` or `bindings`.
    pub(crate) async fn list(&self, kind: &str) -> Result<Vec<Value>, Unanswered> {
        match self.get(&format!("{kind}/{}?{LIVE}", segment(&self.vhost))).await? {
            Value::Array(items) => Ok(items),
            _ => Err(Unanswered(format!("the management API gave no list of {kind}"))),
        }
    }

    /// One queue. A quorum queue always comes with its `effective_policy_definition`.
    pub(crate) async fn queue(&self, name: &str) -> Result<Value, Unanswered> {
        let path = format!("queues/{}/{}", segment(&self.vhost), segment(name));
        // RabbitMQ 3 has the policy only among the statistics.
        for path in [format!("{path}?{LIVE}"), path] {
            let queue = self.get(&path).await?;
            if queue["type"] != "quorum" || queue.get("effective_policy_definition").is_some() {
                return Ok(queue);
            }
        }
        Err(Unanswered("it has no statistics for the queue yet; try again in a few seconds".into()))
    }

    pub(crate) async fn get(&self, path: &str) -> Result<Value, Unanswered> {
        const NAME_IT: &str = "name it with --management-url";
        let url = self.url.as_ref().ok_or_else(|| Unanswered(format!("its address is not known; {NAME_IT}")))?;
        let patience = if self.is_guess { PATIENCE_WITH_A_GUESS } else { PATIENCE };
        let problem = match tokio::time::timeout(patience, self.fetch(url, path)).await {
            Ok(Ok((StatusCode::OK, body))) => match serde_json::from_slice(&body) {
                Ok(value) => return Ok(value),
                Err(_) => format!("does not answer as the management API does; {NAME_IT}"),
            },
            Ok(Ok((StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _))) => {
                "refused the login; the user needs the `management` tag and access to the virtual host".into()
            }
            Ok(Ok((status, _))) => format!("answered {status} for /api/{path}"),
            Ok(Err(error)) => format!("cannot be reached ({}); {NAME_IT}", https::root_cause(&*error)),
            Err(_) => format!("gave no answer in {patience:?}; {NAME_IT}"),
        };
        Err(Unanswered(format!("{url:?} {problem}")))
    }

    async fn fetch(
        &self,
        url: &ManagementUrl,
        path: &str,
    ) -> Result<(StatusCode, Bytes), Box<dyn Error + Send + Sync>> {
        let request = hyper::Request::get(format!("{}/api/{path}", url.base))
            .header(hyper::header::AUTHORIZATION, url.login.as_ref().unwrap_or(&self.login))
            .body(Full::default())?;
        let response = https::client(self.ca.as_deref())?.request(request).await?;
        Ok((response.status(), response.collect().await?.to_bytes()))
    }
}

/// On any other port, the API at the usual one may well be another broker's.
fn beside(broker: &AMQPUri) -> Option<ManagementUrl> {
    let (scheme, port) = match (&broker.scheme, broker.authority.port) {
        (AMQPScheme::AMQP, 5672) => ("http", 15672),
        (AMQPScheme::AMQPS, 5671) => ("https", 15671),
        _ => return None,
    };
    let host = broker.authority.host.trim_matches(['[', ']']);
    let host = if host.contains(':') { format!("[{host}]") } else { host.into() };
    format!("{scheme}://{host}:{port}").parse().ok()
}

fn segment(name: &str) -> String {
    utf8_percent_encode(name, NON_ALPHANUMERIC).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_never_shows_its_password() {
        let url: ManagementUrl = "https://ops:hunter%402@rabbit.example/ui/api/".parse().unwrap();
        assert_eq!(format!("{url:?}"), "https://rabbit.example/ui");
        assert_eq!(url.login, Some(encode_credentials("ops", "hunter@2")));
        for broken in ["http://ops:12/hunter2@rabbit", "http://ops:12#hunter2@rabbit", "ops:hunter2@rabbit"] {
            assert!(!broken.parse::<ManagementUrl>().unwrap_err().contains("hunter2"));
        }
    }

    #[test]
    fn the_address_is_guessed_only_beside_a_usual_port() {
        let guess = |url: &str| beside(&url.parse().unwrap()).map(|url| url.base);
        assert_eq!(guess("amqp://rabbit").unwrap(), "http://rabbit:15672");
        assert_eq!(guess("amqps://rabbit").unwrap(), "https://rabbit:15671");
        assert_eq!(guess("amqp://rabbit:5673"), None);
    }
}
