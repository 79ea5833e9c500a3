//! Writes that happen exactly once, at full size.

#[path = "../all/databases/tally.rs"]
mod tally;

#[test]
fn killed_hosts_count_each_of_20_000_messages_once() {
    tally::survives_kills(20_000, 20);
}

#[test]
fn restarts_of_postgresql_under_load_lose_nothing() {
    tally::survives_restarts(5000);
}
