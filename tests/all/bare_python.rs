//! A component that componentize-py builds from the generated WIT, with no SDK.

use crate::support::{Broker, Message, Project, assert_mentions, json};

/// One test, since compiling a Python component takes seconds.
#[test]
fn a_python_component_built_from_the_bare_wit_is_served() {
    let (project, vhost) = (Project::of_guest("divider"), Broker::shared().vhost());
    let worker = project.connect_to(&vhost.url()).run();
    let divide =
        |dividend: i64, divisor: i64| project.pipe("call divide", json!({ "dividend": dividend, "divisor": divisor }));

    assert_eq!(divide(9_007_199_254_740_993, 1).succeeds().json(), [json!({ "value": 9_007_199_254_740_993_i64 })]);
    divide(1, 0).fails_with(&["BY_ZERO"]);

    vhost.publish("", "divisions", Message::new(r#"{"dividend": 1, "divisor": 0}"#));
    let dead = vhost.take("dead");
    assert_eq!(dead.header("x-failure-kind"), "trap");
    assert_mentions(&dead.last_error(), &["ZeroDivisionError"]);

    vhost.publish("", "divisions", Message::new(r#"{"dividend": 84, "divisor": 2}"#));
    assert_eq!(vhost.take("quotients").json(), json!({ "value": 42 }));
    assert_eq!(worker.wait_for_log("dividing 84 on attempt 2")["handler"], "divideLater");
    worker.stop();
}
