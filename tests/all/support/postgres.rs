//! A real PostgreSQL, run by `scripts/postgres.py` and seen through `psql`.

use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::Mutex;
use serde_json::Value;

use super::broker::Script;
use super::{succeed, wait_until};

/// A server that goes when this is dropped, or when the test binary dies.
pub struct Postgres {
    places: Value,
    script: Mutex<Script>,
}

/// A test's own database.
pub struct Database {
    pub name: String,
    pub url: String,
    places: Value,
}

impl Postgres {
    pub const PASSWORD: &str = "swordfish";

    /// The server of every test that does it no harm. It has PgBouncer in front of it too.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Postgres> = LazyLock::new(|| Postgres::private(&["--pgbouncer"]));
        &SHARED
    }

    /// A server for one test. The options are the script's.
    pub fn private(options: &[&str]) -> Self {
        let mut script = Script::start("postgres.py", options);
        Self { places: script.answer(), script: Mutex::new(script) }
    }

    /// A new database, in which `schema` has been run.
    pub fn database(&self, schema: &str) -> Database {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let named = |name: String| {
            let server = self.places["url"].as_str().unwrap().strip_suffix("postgres").unwrap();
            Database { url: format!("{server}{name}"), name, places: self.places.clone() }
        };
        let database = named(format!("test_{}", NEXT.fetch_add(1, Ordering::Relaxed)));
        named("postgres".into()).sql(&format!("CREATE DATABASE {}", database.name));
        database.sql(schema);
        database
    }

    /// `start`, `stop` or `crash`.
    pub fn command(&self, command: &str) {
        self.script.lock().command(command);
    }
}

impl Database {
    /// Runs statements, and gives their rows: a line for each, with `|` between the columns.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        let mut psql = Command::new(self.places["psql"].as_str().unwrap());
        succeed(psql.args(["--no-psqlrc", "-qAt", &self.url, "-c", statements])).trim_end().to_owned()
    }

    #[track_caller]
    pub fn wait_for(&self, query: &str, rows: &str) {
        wait_until(&format!("{query} to give {rows}"), || self.sql(query) == rows);
    }

    /// Its URL through PgBouncer in transaction mode.
    pub fn pooled_url(&self) -> String {
        self.url.replace(&format!(":{}/", self.places["port"]), &format!(":{}/", self.places["pooled_port"]))
    }

    /// Its URL through the Unix socket.
    pub fn socket_url(&self) -> String {
        self.url.replace("127.0.0.1", &self.places["sockets"].as_str().unwrap().replace('/', "%2F"))
    }
}
