//! Hosts that are killed, and a server that restarts. `make chaos` runs the same with more messages.

use super::{GRANTED, NOTES, tally};
use crate::support::{Postgres, Process, Stage, assert_mentions, job};

#[test]
fn killed_hosts_count_each_message_once() {
    tally::survives_kills(400, 4);
}

#[test]
fn a_restart_of_the_server_under_load_loses_nothing() {
    tally::survives_restarts(400);
}

#[test]
fn an_outage_that_outlasts_the_wait_is_retryable_and_shows_no_address_or_password() {
    let server = Postgres::private(&[]);
    let database = server.database(NOTES);
    let stage =
        Stage::probe(GRANTED).config(&format!("databases.main = {{ url = {:?}, timeout = '1s' }}", database.url));
    let worker =
        Process::spawn(stage.project.command("run").env("RUST_LOG", "leveret_worker=trace,tokio_postgres=trace"), "");
    worker.wait_until_ready(1);
    server.command("stop");
    // It is no success that the handler ignores the error.
    stage.send(job("a", "env\ntry-sql SELECT 1"));
    let dead = stage.dead_letter();
    assert_eq!(dead.header("x-failure-kind"), "retryable");
    assert_mentions(&dead.last_error(), &["08001", "cannot connect to `main`"]);
    worker.wait_for_log("cannot connect to the database");

    server.command("start");
    stage.send(job("b", "sql SELECT 1\npublish x"));
    stage.vhost.take("notes");
    stage.finish(&worker);
    let seen = format!("{:?} {}", worker.logs(), dead.last_error());
    assert!(!seen.contains(Postgres::PASSWORD) && !seen.contains("postgres://"), "{seen}");
    assert!(!dead.last_error().contains("127.0.0.1"));
}
