//! The harness itself: every other test trusts what it says about a broker.

use std::net::TcpStream;

use crate::support::{Broker, Message, json};

#[test]
fn virtual_hosts_keep_tests_apart() {
    let (first, second) = (Broker::shared().vhost(), Broker::shared().vhost());
    first.declare_queue("inbox", json!({ "x-queue-type": "quorum" }));
    second.declare_queue("inbox", json!({}));
    let nested = json!({ "list": [1, true, "two"] });
    first.publish("", "inbox", Message::new("hello").with_headers(json!({ "nested": nested })));

    assert_eq!((first.count("inbox"), second.count("inbox")), (1, 0));
    let message = first.take("inbox");
    assert_eq!((message.header("nested"), message.body), (nested, b"hello".to_vec()));
}

#[test]
fn a_private_broker_survives_a_restart_and_goes_when_dropped() {
    let broker = Broker::private(&["--version", "3.13"]);
    let vhost = broker.vhost();
    vhost.declare_queue("inbox", json!({}));
    vhost.publish("", "inbox", Message::new("kept"));
    broker.stop(0);
    broker.start(&[0]);
    assert_eq!(vhost.take_many("inbox", 1)[0].body, b"kept");

    drop(broker);
    assert!(TcpStream::connect(("127.0.0.1", vhost.node.port)).is_err());
}
