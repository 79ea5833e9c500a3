//! The client library, as a Rust service uses it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join, join_all};
use leveret_client::{
    BrokerOptions, Builder, Bytes, CallError, CallOptions, Client, Compression, Contract, Invalid, PublishError,
    PublishOptions,
};
use parking_lot::Mutex;

use crate::support::{Broker, Message, Stage, Value, Vhost, block_on, job_json, json, wait_until};

const CONTRACT: &str = "
name: notes
messages:
  note: { payload: { type: object, required: [text], properties: { text: { type: string, minLength: 1 } } } }
exchanges: { notes: {}, sorted: { type: headers } }
queues:
  notes: { type: classic }
  audit: { type: classic }
  asks: { type: classic, onPoison: drop }
bindings:
  notes: { queue: notes, exchange: notes, routingKey: new }
  audit: { queue: audit, exchange: notes, routingKey: new }
  sorted: { queue: notes, exchange: sorted, arguments: { wanted: true } }
publishers:
  send: { exchange: notes, routingKey: new, message: note }
  sort: { exchange: sorted, message: note }
  broadcast: { exchange: notes, routingKey: elsewhere, message: note, externalConsumers: true }
rpcs:
  ask: { queue: asks, request: note, response: note }
";

fn builder() -> Builder {
    Client::builder(Contract::parse(CONTRACT, Path::new("notes.yaml")).unwrap().into())
}

fn connect(builder: Builder) -> (Vhost, Client) {
    let vhost = Broker::shared().vhost();
    let client = block_on(builder.connect(vhost.url().parse().unwrap())).unwrap();
    (vhost, client)
}

fn note(text: impl ToString) -> Bytes {
    json!({ "text": text.to_string() }).to_string().into()
}

fn publish(client: &Client, publisher: &str, text: &str) -> Result<(), PublishError> {
    block_on(client.publish(publisher, note(text), PublishOptions::default()))
}

/// Replies to a request, as a handler would.
pub fn answer(vhost: &Vhost, request: &Message, reply: Message) {
    let id = request.properties.correlation_id().clone().unwrap();
    let (to, properties) = (request.properties.reply_to().clone().unwrap(), reply.properties.with_correlation_id(id));
    let channel = vhost.channel();
    block_on(async { channel.basic_publish("".into(), to, Default::default(), &reply.body, properties).await?.await })
        .unwrap();
}

#[test]
fn every_property_is_sent_and_a_message_overrides_the_defaults() {
    let text = |text: &str| Some(text.to_owned());
    let defaults = PublishOptions { app_id: text("shop"), priority: Some(1), ..PublishOptions::default() };
    let (vhost, client) = connect(builder().defaults(defaults.header("region", "eu").header("tier", 1)));
    let options = PublishOptions {
        message_id: text("m"),
        correlation_id: text("c"),
        reply_to: text("r"),
        content_type: text("application/note+json"),
        message_type: text("t"),
        user_id: text("guest"),
        cluster_id: text("k"),
        priority: Some(5),
        expiration: Some(Duration::from_secs(600)),
        timestamp: Some(7),
        persistent: Some(false),
        compression: Some(Compression::Gzip),
        ..PublishOptions::default()
    };
    block_on(client.publish("send", note("a"), options.header("tier", 2))).unwrap();
    publish(&client, "send", "b").unwrap();

    let (full, plain) = (vhost.take("notes"), vhost.take("notes").properties);
    let expected = Message::default().with_headers(json!({ "region": "eu", "tier": 2 })).properties;
    let expected = (expected.with_message_id("m".into()).with_correlation_id("c".into()).with_reply_to("r".into()))
        .with_content_type("application/note+json".into())
        .with_content_encoding("gzip".into())
        .with_type("t".into())
        .with_app_id("shop".into())
        .with_user_id("guest".into())
        .with_cluster_id("k".into())
        .with_priority(5)
        .with_expiration("600000".into())
        .with_timestamp(7)
        .with_delivery_mode(1);
    assert_eq!(full.properties, expected);
    assert_eq!(Compression::Gzip.decompress(&full.body, 100).unwrap(), note("a"));
    assert_eq!((plain.priority(), plain.delivery_mode()), (&Some(1), &Some(2)));
    assert_eq!(plain.content_type(), &Some("application/json".into()));
    assert_eq!(plain.message_id().as_ref().unwrap().as_str().len(), 36);
}

#[test]
fn each_way_to_fail_has_an_error_of_its_own() {
    let (vhost, client) = connect(builder());
    assert!(matches!(publish(&client, "send", ""), Err(PublishError::Invalid(_))));
    assert_eq!(publish(&client, "sort", "unwanted"), Err(PublishError::Unroutable));
    assert_eq!(publish(&client, "broadcast", "unheard"), Ok(()));
    let forged = PublishOptions { user_id: Some("somebody else".into()), ..PublishOptions::default() };
    assert!(matches!(block_on(client.publish("send", note("a"), forged)), Err(PublishError::Refused(_))));
    assert_eq!(vhost.count("notes"), 0);
}

#[test]
fn the_first_interceptor_is_outermost_and_all_are_outside_validation() {
    let log = Arc::new(Mutex::new(Vec::new()));
    let logging = |builder: Builder, name: &'static str| {
        let log = log.clone();
        builder.intercept_publish(move |publish, next| {
            let log = log.clone();
            async move {
                log.lock().push(format!("{name} in"));
                next.publish(publish).await.inspect_err(|_| log.lock().push(format!("{name} refused")))
            }
        })
    };
    let builder = logging(logging(builder(), "first"), "second")
        .intercept_call(|mut call, next| async move {
            call.body = note("mended");
            next.call(call).await
        })
        .intercept_call(|call, _| async move { Ok(call.body.into()) });
    let (vhost, client) = connect(builder);

    assert!(matches!(publish(&client, "send", ""), Err(PublishError::Invalid(_))));
    assert_eq!(*log.lock(), ["first in", "second in", "second refused", "first refused"]);
    assert_eq!(block_on(client.call("ask", note(""), CallOptions::default())).unwrap(), note("mended"));
    assert_eq!(vhost.count("asks"), 0);
}

#[test]
fn an_exchange_or_queue_that_has_gone_is_declared_again() {
    let (vhost, client) = connect(builder());
    vhost.delete_exchange("notes");
    publish(&client, "send", "after the exchange").unwrap();
    assert_eq!(vhost.take("notes").json()["text"], "after the exchange");
    vhost.delete_queue("notes");
    block_on(client.publish("sort", note("after the queue"), PublishOptions::default().header("wanted", true)))
        .unwrap();
    assert_eq!(vhost.take("notes").json()["text"], "after the queue");

    vhost.delete_queue("asks");
    let reply = std::thread::scope(|scope| {
        scope.spawn(|| answer(&vhost, &vhost.take("asks"), Message::new(note("here"))));
        block_on(client.call("ask", note("anyone?"), CallOptions::default()))
    });
    assert_eq!(reply.unwrap(), note("here"));
}

#[test]
fn messages_wait_out_a_restart_in_order_and_find_the_topology_declared_again() {
    let broker = Broker::private(&[]);
    let vhost = broker.vhost();
    let connect = |confirm_timeout| {
        block_on(builder().connect(BrokerOptions { confirm_timeout, ..vhost.url().parse().unwrap() })).unwrap()
    };
    let (patient, hasty) = (connect(Duration::from_secs(600)), connect(Duration::from_secs(3)));
    // No publish would notice, since the other queue still takes the message.
    vhost.delete_queue("audit");
    broker.stop(0);

    assert!(matches!(publish(&hasty, "send", "never"), Err(PublishError::Unavailable(_))));
    let publishing = (0..200).map(|n| patient.publish("send", note(n), PublishOptions::default()));
    let verdicts = std::thread::scope(|scope| {
        scope.spawn(|| broker.start(&[0]));
        block_on(join_all(publishing))
    });
    assert_eq!(verdicts, vec![Ok(()); 200]);
    let bodies: Vec<_> = vhost.take_many("audit", 200).into_iter().map(|message| message.body).collect();
    assert_eq!(bodies, Vec::from_iter((0..200).map(note)));
}

#[test]
fn close_confirms_the_publishes_in_flight_cancels_the_calls_and_takes_nothing_more() {
    let (vhost, client) = connect(builder());
    let (verdicts, (call, ())) = block_on(async {
        let mut publishing: Vec<_> =
            (0..300).map(|n| Box::pin(client.publish("send", note(n), PublishOptions::default()))).collect();
        for each in &mut publishing {
            assert!(futures_util::poll!(each).is_pending());
        }
        let calling = client.call("ask", note("a"), CallOptions::within(Duration::MAX));
        join(join_all(publishing), join(calling, client.close())).await
    });
    assert_eq!((verdicts, vhost.count("notes")), (vec![Ok(()); 300], 300));
    assert!(matches!(call, Err(CallError::Cancelled)));
    assert_eq!(publish(&client.clone(), "send", "late"), Err(PublishError::Closed));
}

#[test]
fn a_request_expires_when_its_caller_gives_up() {
    let (vhost, client) = connect(builder().call_timeout(Duration::from_millis(300)));
    let call = |options| block_on(client.call("ask", note("a"), options));
    assert!(matches!(call(CallOptions::default()), Err(CallError::Timeout(timeout)) if timeout.as_millis() == 300));
    vhost.wait_for_count("asks", 0);

    let properties = PublishOptions { reply_to: Some("elsewhere".into()), ..PublishOptions::default() };
    let misdirected = call(CallOptions { properties, ..CallOptions::default() });
    assert!(matches!(misdirected, Err(CallError::Invalid(Invalid(cause))) if cause.contains("reply_to")));
}

#[test]
fn a_late_reply_is_dropped_and_counted() {
    let (vhost, client) = connect(builder());
    let mut calling = Box::pin(client.call("ask", note("a"), CallOptions::within(Duration::from_secs(600))));
    assert!(block_on(async { futures_util::poll!(&mut calling).is_pending() }));
    let request = vhost.take("asks");
    drop(calling);

    answer(&vhost, &request, Message::new(note("too late")));
    wait_until("the reply to be counted", || client.late_replies() == 1);
}

#[test]
fn each_of_many_concurrent_calls_gets_its_own_reply() {
    let stage = Stage::new();
    let worker = stage.run();
    let contract = Contract::load(&stage.project.path("contract.yaml")).unwrap();
    let client = block_on(Client::connect(contract.into(), stage.vhost.url().parse().unwrap())).unwrap();
    let ask = |id: &str, script| {
        client.call("ask", job_json(id, script).to_string().into(), CallOptions::within(Duration::from_secs(600)))
    };

    let replies = block_on(join_all((0..1500).map(|n| ask(&n.to_string(), ""))));
    for (n, reply) in replies.into_iter().enumerate() {
        assert_eq!(serde_json::from_slice::<Value>(&reply.unwrap()).unwrap()["text"], n.to_string());
    }
    assert!(matches!(block_on(ask("a", "busy")), Err(CallError::Rpc(error)) if error.code == "BUSY"));
    assert!(matches!(block_on(ask("b", "panic")), Err(CallError::HandlerFailed { kind, .. }) if kind == "trap"));
    worker.stop();
}
