//! From a body's bytes to a validated input, with one parse.

use bytes::Bytes;
use leveret_client::compression::Compression;
use leveret_client::{Invalid, validated};
use leveret_contract::Payload;
use leveret_contract::schema::Schema;
use leveret_sandbox::{Body, Input};

use crate::Message;

/// Many clients put a character set where the compression belongs.
const PLAIN_ENCODINGS: [&str; 6] = ["", "identity", "utf-8", "utf8", "us-ascii", "binary"];

/// The body as it was before any compression, if it is within `limit` bytes.
pub(crate) fn expand(message: &Message, payload: &Payload, limit: usize) -> Result<Bytes, Invalid> {
    let encoding = message.properties.content_encoding().as_ref().map_or("", |encoding| encoding.as_str().trim());
    if let Some(compression) = Compression::named(encoding) {
        return compression
            .decompress(&message.body, limit)
            .map(Bytes::from)
            .map_err(|error| Invalid(error.to_string()));
    }
    // A `bytes` handler can read the encoding and deal with it.
    if matches!(payload, Payload::Json(_)) && !PLAIN_ENCODINGS.iter().any(|plain| plain.eq_ignore_ascii_case(encoding))
    {
        return Err(Invalid(format!("the content encoding {encoding:?} is not gzip, deflate or identity")));
    }
    if message.body.len() > limit {
        return Err(Invalid(format!("the body is {} bytes, over the limit of {limit}", message.body.len())));
    }
    Ok(message.body.clone())
}

/// Parses and validates a body, and the JSON form of the headers if they have a schema.
pub(crate) fn input<'a>(
    payload: &Payload,
    body: &'a [u8],
    headers: Option<&'a (&Schema, Vec<u8>)>,
) -> Result<Input<'a>, Invalid> {
    Ok(Input {
        payload: match payload {
            Payload::Json(_) if body.is_empty() => {
                return Err(Invalid("the payload is not JSON: the body is empty".into()));
            }
            Payload::Json(schema) => Body::Json(validated("payload", schema, body)?),
            Payload::Bytes => Body::Bytes(body),
        },
        headers: headers.map(|(schema, text)| validated("header table", schema, text).map(Body::Json)).transpose()?,
    })
}
