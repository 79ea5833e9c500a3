//! The steps that replace a queue or an exchange without losing a message. RabbitMQ cannot change either in place.

use leveret_contract::Contract;

use crate::inspect::shell_word;

const APPLY: &str = "Run `leveret topology apply`, and start what you stopped, with this contract.";

pub(super) fn of_queue(contract: &Contract, name: &str, vhost: &str) -> Vec<String> {
    let (queue, vhost) = (shell_word(name), shell_word(vhost));
    let is_handled = contract.handlers().any(|handler| handler.queue() == name);
    let mut steps = match contract.queues.get(name) {
        Some(_) if is_handled => vec![
            "Stop everything that publishes to it.".to_owned(),
            "Let the workers, still on the old contract, empty it and its wait queues. Then stop them.".to_owned(),
        ],
        Some(_) => vec![
            "Stop everything that publishes or dead-letters to it.".to_owned(),
            format!(
                "Move its messages to another queue with a shovel. If they are dead letters, \
                 `leveret dlq replay {queue}` sends them back to wait on their own queues."
            ),
        ],
        None => vec!["Stop the workers, and wait for the retries in it to go back to their queue.".to_owned()],
    };
    steps.extend([
        format!("Check that it holds 0 messages: rabbitmqctl list_queues -p {vhost} name messages"),
        format!("Delete it: rabbitmqctl delete_queue -p {vhost} {queue}"),
        APPLY.to_owned(),
    ]);
    steps
}

pub(super) fn of_exchange(vhost: &str) -> Vec<String> {
    let vhost = shell_word(vhost);
    vec![
        "Stop everything that publishes or dead-letters to it, and everything that declares it.".to_owned(),
        format!("Note other services' bindings, which go with it: rabbitmqctl list_bindings -p {vhost}"),
        "Delete it, in the management UI or with rabbitmqadmin.".to_owned(),
        APPLY.to_owned(),
    ]
}
