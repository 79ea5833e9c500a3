//! The operations of AsyncAPI 2 and 3, in one form.

use heck::ToLowerCamelCase;
use serde_json::{Map, Value};

use super::channels::Channel;
use super::part::{Part, Result};
use super::{Importer, extension};

pub(super) struct Operation<'a> {
    pub name: String,
    /// Whether the service that the document describes sends the messages, or receives them.
    pub sends: bool,
    pub channel: Channel,
    pub messages: Vec<Part<'a>>,
    /// The routing keys in its `cc`, which is where most generators put them.
    pub keys: Vec<String>,
    pub replies: Vec<Part<'a>>,
    /// Contract keys, if it was exported from a contract.
    pub own: Option<Map<String, Value>>,
}

impl<'a> Importer<'a> {
    pub(super) fn operations(&mut self) -> Result<Vec<Operation<'a>>> {
        let mut operations = Vec::new();
        for (id, part) in self.root.entries(&["channels"])? {
            let channel = self.channel(&id, &part)?;
            // Version 2 speaks from the other side: others may `subscribe` to what the service sends.
            for (verb, sends) in [("subscribe", true), ("publish", false)] {
                let Some(operation) = part.get(&[verb])? else { continue };
                let name = operation.inherited_text("operationId")?;
                let name = name.unwrap_or_else(|| if sends { id.clone() } else { format!("on {id}") });
                let mut messages = parts(operation.entries(&["message", "oneOf"])?);
                if messages.is_empty() {
                    messages.extend(operation.get(&["message"])?);
                }
                operations.push(Operation::new(&name, &operation, sends, channel.clone(), messages)?);
            }
        }
        for (id, part) in self.root.entries(&["operations"])? {
            let sends = match part.text("action") {
                Some("send") => true,
                Some("receive") => false,
                _ => return Err(part.error(format!("operation `{id}` has no `action`"), "write `send` or `receive`")),
            };
            let Some(channel) = part.get(&["channel"])? else {
                return Err(
                    part.error(format!("operation `{id}` has no `channel`"), "add a `$ref` to one of `channels`")
                );
            };
            let channel = self.channel(&channel.name, &channel)?;
            let mut operation = Operation::new(&id, &part, sends, channel, messages_of(&part)?)?;
            if let Some(reply) = part.get(&["reply"])? {
                operation.replies = messages_of(&reply)?;
            }
            operations.push(operation);
        }
        self.pair_request_with_reply(&mut operations)?;
        Ok(operations)
    }

    /// Before AsyncAPI had `reply`, an RPC was two operations with correlation ids, one on a queue that the caller names.
    fn pair_request_with_reply(&mut self, operations: &mut Vec<Operation<'a>>) -> Result<()> {
        let (mut requests, mut replies) = (Vec::new(), Vec::new());
        for (index, operation) in operations.iter().enumerate() {
            let [message] = operation.messages.as_slice() else { continue };
            if operation.channel.is_queue
                && operation.replies.is_empty()
                && message.inherited(&["correlationId"])?.is_some()
            {
                if operation.channel.queue.is_some() { &mut requests } else { &mut replies }.push(index);
            }
        }
        if let (&[request], &[reply]) = (requests.as_slice(), replies.as_slice())
            && operations[request].sends != operations[reply].sends
        {
            operations[request].replies = operations[reply].messages.clone();
            self.note(format!(
                "`{}` is taken to be the reply to `{}`",
                operations[reply].name, operations[request].name
            ));
            operations.remove(reply);
        }
        Ok(())
    }
}

impl<'a> Operation<'a> {
    fn new(name: &str, part: &Part<'a>, sends: bool, channel: Channel, messages: Vec<Part<'a>>) -> Result<Self> {
        let mut own = extension(part);
        let exported_name = own.shift_remove("name").and_then(|name| name.as_str().map(str::to_owned));
        let cc = part.inherited(&["bindings", "amqp"])?.and_then(|amqp| amqp.json("cc")).unwrap_or_default();
        let keys = cc.as_array().map_or(std::slice::from_ref(&cc), Vec::as_slice).iter().filter_map(Value::as_str);
        // Springwolf names an operation CHANNEL_receive_METHOD.
        let short = ["_receive_", "_send_"].iter().find_map(|verb| name.split_once(verb)).map_or(name, |(_, it)| it);
        let readable = Some(short.to_lower_camel_case()).filter(|name| !name.is_empty());
        Ok(Self {
            own: exported_name.is_some().then_some(own),
            name: exported_name.or(readable).unwrap_or_else(|| "operation".to_owned()),
            sends,
            channel,
            messages,
            keys: keys.filter(|key| !key.is_empty()).map(str::to_owned).collect(),
            replies: Vec::new(),
        })
    }
}

/// The messages of a version 3 operation or reply: those that it lists, or else all of its channel's.
fn messages_of<'a>(owner: &Part<'a>) -> Result<Vec<Part<'a>>> {
    let listed = owner.entries(&["messages"])?;
    Ok(parts(if listed.is_empty() { owner.entries(&["channel", "messages"])? } else { listed }))
}

fn parts(entries: Vec<(String, Part<'_>)>) -> Vec<Part<'_>> {
    entries.into_iter().map(|(_, part)| part).collect()
}
