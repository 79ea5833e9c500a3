//! Asks the broker about a queue or an exchange in ways that change nothing, and spells commands for its operator.

use lapin::options::{ExchangeDeclareOptions, QueueDeclareOptions};
use lapin::protocol::{AMQPErrorKind, AMQPSoftError};
use lapin::types::ShortString;
use lapin::{Channel, ErrorKind};

/// A queue's counts, or `None` if there is no such queue. That answer closes the channel.
pub(crate) async fn queue(channel: &Channel, name: &str) -> lapin::Result<Option<lapin::Queue>> {
    let passive = QueueDeclareOptions { passive: true, ..Default::default() };
    found(channel.queue_declare(ShortString::truncated(name), passive, Default::default()).await)
}

/// Whether an exchange exists. The answer no closes the channel.
pub(crate) async fn has_exchange(channel: &Channel, name: &str) -> lapin::Result<bool> {
    let (passive, kind) = (ExchangeDeclareOptions { passive: true, ..Default::default() }, lapin::ExchangeKind::Direct);
    let answer = channel.exchange_declare(ShortString::truncated(name), kind, passive, Default::default()).await;
    Ok(found(answer)?.is_some())
}

fn found<T>(answer: lapin::Result<T>) -> lapin::Result<Option<T>> {
    let is_missing = |error: &lapin::Error| match error.kind() {
        ErrorKind::ProtocolError(error) => *error.kind() == AMQPErrorKind::Soft(AMQPSoftError::NOTFOUND),
        _ => false,
    };
    if answer.as_ref().is_err_and(is_missing) { Ok(None) } else { answer.map(Some) }
}

/// Text as one word of a shell command.
pub(crate) fn shell_word(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || "-_./".contains(it));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_stays_one_word_in_a_shell() {
        assert_eq!(
            ["orders-dlq", "", "a b; it's $x"].map(super::shell_word),
            ["orders-dlq", "''", r"'a b; it'\''s $x'"]
        );
    }
}
