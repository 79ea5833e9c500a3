//! Everything in `leveret:host/delivery`.

use crate::leveret::host::delivery;

/// Each function's name and value, with `|` between them.
pub fn describe() -> String {
    macro_rules! each {
        ($($function:ident),*) => { [$(format!("{} {:?}", stringify!($function), delivery::$function())),*] };
    }
    let route = each!(attempt, handler, queue, exchange, routing_key, redelivered, persistent, headers);
    let names = each!(message_id, correlation_id, reply_to, content_type, content_encoding, message_type, app_id);
    let rest = each!(user_id, priority, timestamp, expiration_ms);
    let (body, tenant) = (String::from_utf8(delivery::body()).expect("JSON"), delivery::header("tenant"));
    format!("|{}|body {body}|tenant {tenant:?}|", [&route[..], &names, &rest].concat().join("|"))
}
