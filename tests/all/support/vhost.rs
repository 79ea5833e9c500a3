//! A test's own virtual host, seen through plain lapin and none of Leveret's code.

use std::sync::atomic::{AtomicU32, Ordering};

use futures_util::StreamExt;
use lapin::options::{
    BasicConsumeOptions, BasicGetOptions, BasicPublishOptions, ConfirmSelectOptions, QueueDeclareOptions,
};
use lapin::types::FieldTable;
use lapin::{Channel, Confirmation, Connection, ConnectionProperties};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Message, Node, block_on, wait_for, wait_until};

/// A virtual host that is deleted when this is dropped.
pub struct Vhost {
    pub name: String,
    pub node: Node,
    link: Mutex<Option<(Connection, Channel)>>,
}

impl Vhost {
    pub(super) fn create(node: &Node) -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let name = format!("test-{}", NEXT.fetch_add(1, Ordering::Relaxed));
        // The management API gives a virtual host's creator every permission on it.
        node.api("PUT", &format!("vhosts/{name}"), &json!({}));
        Self { name, node: node.clone(), link: Mutex::new(None) }
    }

    pub fn url(&self) -> String {
        self.url_at(self.node.port)
    }

    /// Its URL through another node, or a proxy.
    pub fn url_at(&self, port: u16) -> String {
        format!("amqp://guest:guest@127.0.0.1:{port}/{}", self.name)
    }

    /// A connection of the test's own.
    pub fn connect(&self) -> Connection {
        let url = self.url();
        wait_for("a connection", || block_on(Connection::connect(&url, ConnectionProperties::default())).ok())
    }

    /// A channel in confirm mode. It is opened again after an error or a restart.
    pub fn channel(&self) -> Channel {
        let mut link = self.link.lock();
        link.take_if(|(_, channel)| !channel.status().connected());
        let (_, channel) = link.get_or_insert_with(|| {
            let connection = self.connect();
            let channel = block_on(connection.create_channel()).unwrap();
            block_on(channel.confirm_select(ConfirmSelectOptions::default())).unwrap();
            (connection, channel)
        });
        channel.clone()
    }

    /// Calls the management API on `KIND/VHOST/rest`, as in `api("DELETE", "queues", "work", json!(null))`.
    #[track_caller]
    pub fn api(&self, method: &str, kind: &str, rest: &str, body: Value) -> Value {
        self.node.api(method, format!("{kind}/{}/{rest}", self.name).trim_end_matches('/'), &body)
    }

    /// Declares a durable queue, which is classic unless the arguments say otherwise.
    pub fn declare_queue(&self, name: &str, arguments: Value) {
        self.api("PUT", "queues", name, json!({ "durable": true, "arguments": arguments }));
    }

    pub fn declare_exchange(&self, name: &str, kind: &str) {
        self.api("PUT", "exchanges", name, json!({ "durable": true, "type": kind }));
    }

    pub fn bind(&self, exchange: &str, routing_key: &str, queue: &str) {
        self.api("POST", "bindings", &format!("e/{exchange}/q/{queue}"), json!({ "routing_key": routing_key }));
    }

    pub fn delete_queue(&self, name: &str) {
        self.api("DELETE", "queues", name, Value::Null);
    }

    pub fn delete_exchange(&self, name: &str) {
        self.api("DELETE", "exchanges", name, Value::Null);
    }

    /// The arguments that a queue was declared with.
    pub fn arguments(&self, queue: &str) -> Value {
        self.api("GET", "queues", queue, Value::Null)["arguments"].take()
    }

    /// Publishes, and waits until the broker has routed and confirmed.
    #[track_caller]
    pub fn publish(&self, exchange: &str, routing_key: &str, message: Message) {
        self.publish_all(exchange, routing_key, [message]);
    }

    /// As [`Self::publish`], with the confirms pipelined.
    #[track_caller]
    pub fn publish_all(&self, exchange: &str, routing_key: &str, messages: impl IntoIterator<Item = Message>) {
        let (channel, messages) = (self.channel(), Vec::from_iter(messages));
        let options = BasicPublishOptions { mandatory: true, ..Default::default() };
        let confirmations = block_on(async {
            let mut confirms = Vec::new();
            for Message { body, properties, .. } in messages {
                confirms.push(
                    channel.basic_publish(exchange.into(), routing_key.into(), options, &body, properties).await?,
                );
            }
            futures_util::future::try_join_all(confirms).await
        });
        for confirmation in confirmations.unwrap() {
            assert!(matches!(confirmation, Confirmation::Ack(None)), "{exchange}/{routing_key}: {confirmation:?}");
        }
    }

    /// Answers a request. Not mandatory, since RabbitMQ 3.13 returns a direct reply even when it arrives.
    pub fn reply(&self, request: &Message, reply: Message) {
        let (channel, request) = (self.channel(), &request.properties);
        let properties = reply.properties.with_correlation_id(request.correlation_id().clone().unwrap());
        let caller = request.reply_to().clone().unwrap();
        block_on(channel.basic_publish("".into(), caller, Default::default(), &reply.body, properties)).unwrap();
    }

    /// Waits for a message on the queue, and removes it.
    #[track_caller]
    pub fn take(&self, queue: &str) -> Message {
        wait_for(&format!("a message on {queue}"), || self.try_take(queue))
    }

    /// Removes the first ready message, if the queue exists and has one.
    pub fn try_take(&self, queue: &str) -> Option<Message> {
        let got = block_on(self.channel().basic_get(queue.into(), BasicGetOptions { no_ack: true }));
        got.ok()?.map(|message| message.delivery.into())
    }

    /// Waits for this many messages on the queue, and removes them. Any others that arrive meanwhile go too.
    pub fn take_many(&self, queue: &str, count: usize) -> Vec<Message> {
        let connection = self.connect();
        block_on(async {
            let options = BasicConsumeOptions { no_ack: true, ..Default::default() };
            let channel = connection.create_channel().await.unwrap();
            let consumer =
                channel.basic_consume(queue.into(), "".into(), options, FieldTable::default()).await.unwrap();
            consumer.take(count).map(|delivery| delivery.unwrap().into()).collect().await
        })
    }

    /// How many messages are ready. Those that a consumer holds unacked do not count.
    #[track_caller]
    pub fn count(&self, queue: &str) -> u32 {
        self.inspect(queue).unwrap().message_count()
    }

    #[track_caller]
    pub fn consumers(&self, queue: &str) -> u32 {
        self.inspect(queue).unwrap().consumer_count()
    }

    pub fn has_queue(&self, queue: &str) -> bool {
        self.node.try_api("GET", &format!("queues/{}/{queue}", self.name), &Value::Null).is_ok()
    }

    #[track_caller]
    pub fn wait_for_count(&self, queue: &str, count: u32) {
        let reached = || self.inspect(queue).is_ok_and(|queue| queue.message_count() == count);
        wait_until(&format!("{count} messages on {queue}"), reached);
    }

    fn inspect(&self, queue: &str) -> lapin::Result<lapin::Queue> {
        let options = QueueDeclareOptions { passive: true, ..Default::default() };
        block_on(self.channel().queue_declare(queue.into(), options, FieldTable::default()))
    }
}

impl Drop for Vhost {
    fn drop(&mut self) {
        // A private broker may be gone already.
        let _ = self.node.try_api("DELETE", &format!("vhosts/{}", self.name), &Value::Null);
    }
}
