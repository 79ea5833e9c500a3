//! Answers a registry's challenge, with the credentials that Docker keeps.

use std::collections::HashMap;
use std::env;
use std::fs::File;
use std::io::{BufReader, ErrorKind};
use std::path::PathBuf;

use docker_credential::{CredentialRetrievalError, DockerCredential, get_credential_from_reader};
use hyper::Method;
use hyper::header::{HeaderValue, WWW_AUTHENTICATE};
use serde::Deserialize;
use url::form_urlencoded;

use super::Reference;
use super::transport::{Call, Reply, Transport};

const MAX_TOKEN_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
struct Grant {
    token: Option<String>,
    access_token: Option<String>,
}

/// The `Authorization` to try again with, after `refusal`. Credentials are read afresh, since they may be rotated.
pub(super) async fn answer(
    transport: &Transport,
    reference: &Reference,
    refusal: &Reply,
) -> Result<Option<HeaderValue>, String> {
    let login = reference.login().to_owned();
    let credential =
        tokio::task::spawn_blocking(move || credential(&login)).await.map_err(|panic| panic.to_string())??;
    let basic = match &credential {
        Some(DockerCredential::UsernamePassword(user, password)) => {
            Some(secret(&http_auth::basic::encode_credentials(user, password))?)
        }
        _ => None,
    };
    let Some(mut bearer) = bearer_challenge(refusal) else { return Ok(basic) };
    let mut url =
        bearer.remove("realm").and_then(|realm| reference.api.join(&realm).ok()).ok_or("it names no token server")?;
    let mut fields = vec![("scope", format!("repository:{}:pull", reference.repository))];
    fields.extend(bearer.remove("service").map(|service| ("service", service)));

    let call = if let Some(DockerCredential::IdentityToken(token)) = credential {
        fields.extend([
            ("grant_type", "refresh_token".into()),
            ("client_id", "leveret".into()),
            ("refresh_token", token),
        ]);
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        Call { method: Method::POST, url, authorization: None, form }
    } else {
        url.query_pairs_mut().extend_pairs(fields);
        Call { method: Method::GET, url, authorization: basic, form: String::new() }
    };
    let reply = transport.send(call).await?;
    if !reply.status().is_success() {
        return Err(format!("its token server answers {}; {}", reply.status(), advice(reference)));
    }
    let grant = serde_json::from_slice::<Grant>(&reply.body(MAX_TOKEN_BYTES).await?).ok();
    let token = grant.and_then(|grant| grant.token.or(grant.access_token)).ok_or("its token server gives no token")?;
    secret(&format!("Bearer {token}")).map(Some)
}

/// Its parameters, by their names in lower case.
fn bearer_challenge(refusal: &Reply) -> Option<HashMap<String, String>> {
    let headers = refusal.headers().get_all(WWW_AUTHENTICATE).into_iter();
    let mut challenges = headers.filter_map(|header| http_auth::parse_challenges(header.to_str().ok()?).ok()).flatten();
    let bearer = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))?;
    Some(bearer.params.iter().map(|(name, value)| (name.to_ascii_lowercase(), value.to_unescaped())).collect())
}

pub(super) fn advice(reference: &Reference) -> String {
    format!("check the name, and log in with `docker login {0}` or `oras login {0}`", reference.login())
}

/// This blocks, for as long as a credential helper takes.
fn credential(login: &str) -> Result<Option<DockerCredential>, String> {
    let folder = env::var_os("DOCKER_CONFIG").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".docker")));
    let Some(path) = folder.map(|folder| folder.join("config.json")) else { return Ok(None) };
    let unusable =
        |cause: &dyn std::fmt::Display| format!("the credentials in {} cannot be used: {cause}", path.display());
    let file = match File::open(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        file => file.map_err(|error| unusable(&error))?,
    };
    match get_credential_from_reader(BufReader::new(file), login) {
        Ok(credential) => Ok(Some(credential)),
        Err(CredentialRetrievalError::NoCredentialConfigured) => Ok(None),
        Err(CredentialRetrievalError::HelperFailure { stdout, .. }) if stdout.contains("credentials not found") => {
            Ok(None)
        }
        // What it printed may hold a secret.
        Err(CredentialRetrievalError::HelperFailure { helper, .. }) => Err(unusable(&format!("`{helper} get` failed"))),
        Err(CredentialRetrievalError::HelperCommunicationError) => {
            Err(unusable(&"the `docker-credential-` program that it names is not on PATH, or does not run"))
        }
        Err(error) => Err(unusable(&error)),
    }
}

fn secret(text: &str) -> Result<HeaderValue, String> {
    let mut header = HeaderValue::from_str(text).map_err(|_| "a credential has characters that HTTP does not allow")?;
    header.set_sensitive(true);
    Ok(header)
}
