//! Whether a queue can be read without cost.
//!
//! Each reading counts toward a quorum queue's delivery limit, and past it the broker deletes the message.

use std::collections::HashSet;

use leveret_client::{DeclareError, Declarer};
use leveret_contract::{QueueDeclaration, Topology};
use serde_json::{Value, json};

use super::{DeadLetters, DlqError};
use crate::inspect::shell_word;
use crate::management::{Management, Unanswered};

/// A listing every minute takes two years to get there.
const HIGH: i64 = 1_000_000;
/// RabbitMQ 4's, where nothing sets one. RabbitMQ 3 has none.
const DEFAULT_LIMIT: i64 = 20;
const ARGUMENT: &str = "x-delivery-limit";
const POLICY_KEY: &str = "delivery-limit";

pub(super) async fn check(
    queue: &DeadLetters,
    management: &Management,
    ignore_limit: bool,
) -> Result<Option<String>, DlqError> {
    let (found, unanswered) = match ask(queue, management).await {
        Ok(found) => (Some(found), None),
        Err(unanswered) => (as_declared(queue).await?, Some(unanswered)),
    };
    let name = &queue.name;
    if found.as_ref().is_some_and(|found| found.queue["auto_delete"] == true) {
        return Err(DlqError::Refused(format!(
            "`{name}` is auto-delete, so the broker would delete it with all its messages after a reading"
        )));
    }
    let is_quorum = found.as_ref().is_none_or(|found| found.queue["type"] == "quorum");
    let limit = found.as_ref().map(Found::limit);
    if ignore_limit || limit.is_some_and(|limit| limit >= HIGH) {
        let remark = |cause| {
            format!(
                "`{name}` is declared with a high delivery limit. A policy could lower it, and only the management API would show that: {cause}"
            )
        };
        return Ok(unanswered.filter(|_| is_quorum && !ignore_limit).map(remark));
    }

    let argument = found.as_ref().and_then(|found| found.queue["arguments"][ARGUMENT].as_i64());
    let finding = match (limit, &unanswered) {
        (Some(limit), _) if argument.is_some() || unanswered.is_none() => format!("its limit is {limit}"),
        _ => "its limit is not known to be high".into(),
    };
    let fix = match argument {
        Some(low) if (0..HIGH).contains(&low) => format!(
            "No policy can raise a limit that is an argument. Give the queue `arguments: {{ {ARGUMENT}: {} }}` in the \
             contract; `leveret topology plan` then prints the steps.",
            i32::MAX
        ),
        _ => policy_advice(name, management.vhost(), found.as_ref().map_or(&Value::Null, |found| &found.queue)),
    };
    let unseen = unanswered.map(|cause| format!("\nOnly the management API shows a policy: {cause}."));
    Err(DlqError::Refused(format!(
        "reading `{name}` could delete messages. Each reading counts toward a quorum queue's delivery limit, and \
         {finding}.\n{fix}{}\nTo read it as it is, add --ignore-delivery-limit.",
        unseen.unwrap_or_default()
    )))
}

/// A queue in the management API's words.
struct Found {
    queue: Value,
    is_version_3: bool,
}

async fn ask(queue: &DeadLetters, management: &Management) -> Result<Found, Unanswered> {
    let (queue, overview) = tokio::try_join!(management.queue(&queue.name), management.get("overview"))?;
    let is_version_3 = overview["rabbitmq_version"].as_str().is_some_and(|version| version.starts_with("3."));
    Ok(Found { queue, is_version_3 })
}

/// The contract's description of the queue, if the broker agrees with it. The queue exists, so this creates nothing.
async fn as_declared(queue: &DeadLetters) -> Result<Option<Found>, DlqError> {
    let Some(declared) = queue.contract.topology().queues.into_iter().find(|it| it.name == queue.name) else {
        return Ok(None);
    };
    let QueueDeclaration { arguments, auto_delete, .. } = &declared;
    let described =
        json!({ "type": arguments.get("x-queue-type"), "arguments": arguments, "auto_delete": auto_delete });
    let topology = Topology { queues: vec![QueueDeclaration { external: false, ..declared }], ..Topology::default() };
    match Declarer::new(queue.link.clone(), topology, &HashSet::new()).declare().await {
        // Either version may be there, so take the stricter reading of each.
        Ok(()) if described["arguments"][ARGUMENT].as_i64().is_some_and(|limit| limit < 0) => Ok(None),
        Ok(()) => Ok(Some(Found { queue: described, is_version_3: false })),
        Err(DeclareError::Refused { .. }) => Ok(None),
        Err(error) => Err(DlqError::Broker(error.to_string())),
    }
}

impl Found {
    /// The lowest limit that may be in force.
    fn limit(&self) -> i64 {
        let queue = &self.queue;
        if queue["type"] == "classic" {
            return i64::MAX;
        }
        let set = [&queue["arguments"][ARGUMENT], &queue["effective_policy_definition"][POLICY_KEY]];
        let reported = queue["delivery_limit"].as_i64().or((queue["delivery_limit"] == "unlimited").then_some(-1));
        let meaning = |limit: i64| match limit {
            0.. => limit,
            _ if self.is_version_3 => 0,
            _ => i64::MAX,
        };
        let lowest = set.into_iter().filter_map(Value::as_i64).chain(reported).map(meaning).min();
        lowest.unwrap_or(if self.is_version_3 { i64::MAX } else { DEFAULT_LIMIT })
    }
}

/// One policy applies to a queue, so the new one takes over what the present one sets.
fn policy_advice(name: &str, vhost: &str, queue: &Value) -> String {
    let mut definition = queue["effective_policy_definition"].as_object().cloned().unwrap_or_default();
    definition.insert(POLICY_KEY.into(), i32::MAX.into());
    let escape = |it: char| if it.is_ascii_punctuation() && it != '-' { format!("\\{it}") } else { it.into() };
    let pattern = format!("^{}$", name.chars().map(escape).collect::<String>());
    let words = [vhost, &format!("leveret-{name}"), &pattern, &Value::from(definition).to_string()].map(shell_word);
    let operator = queue["operator_policy"].as_str().filter(|policy| !policy.is_empty());
    format!(
        "This policy raises it, and must stay for as long as the queue does:\n  \
         rabbitmqctl set_policy --apply-to queues --priority 1000 -p {}{}",
        words.join(" "),
        operator.map(|it| format!("\nThe operator policy `{it}` must not set a lower limit.")).unwrap_or_default()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_that_may_apply_counts() {
        let limits =
            |queue: Value| [true, false].map(|is_version_3| Found { queue: queue.clone(), is_version_3 }.limit());
        assert_eq!(limits(json!({ "type": "classic" })), [i64::MAX; 2]);
        assert_eq!(limits(json!({ "type": "quorum" })), [i64::MAX, 20]);
        assert_eq!(limits(json!({ "type": "quorum", "arguments": { ARGUMENT: -1 } })), [0, i64::MAX]);
        let lowered = json!({ "arguments": { ARGUMENT: i32::MAX }, "effective_policy_definition": { POLICY_KEY: 5 } });
        assert_eq!(limits(lowered), [5, 5]);
        let not_yet = json!({ "effective_policy_definition": { POLICY_KEY: i32::MAX }, "delivery_limit": 20 });
        assert_eq!(limits(not_yet), [20, 20]);
    }

    #[test]
    fn the_policy_matches_one_queue_and_keeps_what_is_set() {
        let advice = policy_advice("a.dlq", "/", &json!({ "effective_policy_definition": { "max-length": 9 } }));
        assert!(advice.ends_with(r#"-p / leveret-a.dlq '^a\.dlq$' '{"max-length":9,"delivery-limit":2147483647}'"#));
    }
}
