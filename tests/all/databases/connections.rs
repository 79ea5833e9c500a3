//! Grants, secrets, TLS, the pool and PgBouncer.

use super::{GRANTED, NOTES, answer, assert_fails, commit_all, notes, setting};
use crate::support::{Authority, Postgres, Project, Stage, assert_mentions, job, job_json};

#[test]
fn without_the_grant_a_handler_reaches_no_database() {
    let (database, project) = setting("");
    project.config(&format!("databases.second.url = {:?}", database.url));
    let outcome = project.outcome_of("sql-on second SELECT 1");
    assert_fails(&outcome, "non-retryable", &["42501", r#"`allow.database = ["second"]` under [components.probe]"#]);

    // Nor does the host connect for it, or need the variable.
    project.config("components.probe.allow.database = []\ndatabases.main.url = '${LEVERET_TEST_UNSET}'");
    assert_fails(&project.outcome_of("sql SELECT 1"), "non-retryable", &["42501"]);
}

#[test]
fn check_names_mistakes_and_needs_no_server() {
    let project = Project::probe("allow.database = ['mian']");
    project.config("databases.main.url = '${LEVERET_TEST_UNSET}'");
    project.leveret("check").fails_with(&["no database `mian`", "did you mean `main`?"]);
    project.config("components.probe.allow.database = ['main']").leveret("check").succeeds();
    project.config("[components.probe]\ntransaction = 'none'\ndeduplicate = { key = 'orderId' }");
    project.leveret("check").fails_with(&[
        "remove `transaction",
        "a JSON pointer",
        "`components.probe.deduplicate.database` is missing",
    ]);
}

#[test]
fn a_wrong_url_stops_the_start_and_is_never_shown() {
    let (database, project) = setting("");
    for (url, cause) in [
        (database.url.replace(Postgres::PASSWORD, "hunter2"), "password authentication failed"),
        (database.url.clone() + "x", "does not exist"),
        (database.url.clone() + "?sslmode=require", "the server has no TLS"),
        (database.url.clone() + "?password=hunter2&colour=blue", "expected postgres://"),
        ("host=127.0.0.1 password=hunter2".into(), "expected postgres://"),
    ] {
        project.config(&format!("databases.main.url = {url:?}"));
        let output = project.pipe("invoke ask --commit", job_json("a", "say x")).fails_with(&[cause]);
        assert!(!output.stderr.contains("hunter2") && !output.stderr.contains(Postgres::PASSWORD), "{}", output.stderr);
    }
}

#[test]
fn a_url_may_name_a_socket_or_several_hosts() {
    let (database, project) = setting("");
    let socket = database.socket_url();
    let second_host =
        socket.replace('@', &format!("@{}:5432,", project.path("absent").to_str().unwrap().replace('/', "%2F")));
    for url in [socket, second_host + "?target_session_attrs=read-write&sslmode=prefer"] {
        project.config(&format!("databases.main.url = {url:?}"));
        assert_eq!(project.results_of("sql SHOW application_name"), ["Text:leveret"]);
    }
    project.config(&format!("databases.main.url = '{}?target_session_attrs=read-only'", database.url));
    project.pipe("invoke ask", "{}").fails_with(&["`target_session_attrs`"]);
}

#[test]
fn tls_verifies_the_servers_authority_and_name() {
    let authority = Authority::new();
    let server = Postgres::private(&["--tls", authority.path("").to_str().unwrap()]);
    let (database, project) = (server.database(NOTES), Project::probe(&format!("{GRANTED}\ntimeout = '2s'")));
    let (numbered, named) = (
        database.url.clone() + "?sslmode=require",
        database.url.replace("127.0.0.1", "localhost") + "?sslmode=require",
    );
    project
        .config(&format!("databases.main.url = {named:?}"))
        .pipe("invoke ask", "{}")
        .fails_with(&["TLS failed", "`ca`"]);

    project.config(&format!("databases.main.ca = {:?}", authority.path("ca.pem")));
    let is_secure = "sql SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
    let outcomes = commit_all(&project, "", &["sql SELECT pg_sleep(600)", is_secure]);
    assert_eq!(answer(&outcomes[1]), "Boolean:true");
    database.wait_for("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'", "0");

    project.config(&format!("databases.main.url = {numbered:?}")).pipe("invoke ask", "{}").fails_with(&["TLS failed"]);
}

#[test]
fn nothing_of_a_session_reaches_the_next_message_directly_or_through_pgbouncer() {
    let leave = "execute SET app.tenant = 'acme'
                 execute CREATE TEMP TABLE scratch ()
                 execute PREPARE kept AS SELECT 1
                 execute DECLARE held CURSOR WITH HOLD FOR SELECT 1
                 execute LISTEN news
                 execute SELECT pg_advisory_lock(7), nextval('numbers')
                 execute SET search_path = nowhere
                 execute SET ROLE pg_monitor";
    let look = "sql SELECT coalesce(current_setting('app.tenant', true), ''), current_user::text, to_regclass('notes') IS NOT NULL, \
                (SELECT count(*) FROM pg_class WHERE relname = 'scratch') + (SELECT count(*) FROM pg_prepared_statements) \
                + (SELECT count(*) FROM pg_cursors WHERE name = 'held') + (SELECT count(*) FROM pg_listening_channels()) \
                + (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())";
    let (database, project) = setting("");
    database.sql("CREATE SEQUENCE numbers");
    // PgBouncer now has two server connections, and gives them out in turn.
    project.config(&format!("databases.main.url = {0:?}\ndatabases.second.url = {0:?}", database.pooled_url()));
    project
        .config("components.probe.allow.database = ['main', 'second']")
        .results_of("sql SELECT 1\nsql-on second SELECT 1");

    for (url, transaction) in
        [(database.url.clone(), "message"), (database.pooled_url(), "message"), (database.pooled_url(), "none")]
    {
        project.config(&format!(
            "databases.main = {{ url = {url:?}, pool_size = 1 }}\ncomponents.probe.transaction = {transaction:?}"
        ));
        for (ending, kind) in [("say x", "ok"), ("refuse", "non-retryable")] {
            let outcomes =
                commit_all(&project, "", &[&format!("{leave}\n{ending}"), look, look, "sql SELECT lastval()"]);
            assert_eq!(outcomes[0]["outcome"], kind, "{}", outcomes[0]);
            assert_eq!(
                [answer(&outcomes[1]), answer(&outcomes[2])],
                ["Text: | Text:leveret | Boolean:true | Integer:0"; 2]
            );
            assert_fails(&outcomes[3], "non-retryable", &["not yet defined"]);
        }
    }
}

#[test]
fn a_connection_is_reused_and_replaced_unnoticed_if_it_died_in_the_pool() {
    let database = Postgres::shared().database(NOTES);
    let stage = Stage::probe(GRANTED).config(&format!("databases.main.url = {:?}", database.url));
    let worker = stage.run();
    let backend = || {
        stage.ask(job("a", "sql SELECT pg_backend_pid()"));
        stage.vhost.take("replies").json()["text"].as_str().unwrap().replace("Integer:", "")
    };
    let first = backend();
    assert_eq!(backend(), first);
    database.sql(&format!("SELECT pg_terminate_backend({first}, 60000)"));
    assert_ne!(backend(), first);
    stage.finish(&worker);
}

#[test]
fn many_messages_share_a_small_pool_directly_or_through_pgbouncer() {
    for is_pooled in [false, true] {
        let database =
            Postgres::shared().database(&format!("{NOTES}; CREATE TYPE a AS ENUM ('x'); CREATE TYPE b AS ENUM ('x')"));
        let url = if is_pooled { database.pooled_url() } else { database.url.clone() };
        let stage = Stage::probe(&format!("{GRANTED}\ndeduplicate.database = 'main'"));
        let stage = stage.config(&format!("databases.main = {{ url = {url:?}, pool_size = 3 }}"));
        let worker = stage.run();
        let script = |id: usize| {
            let kind = ["a", "b"][id / 50];
            format!(
                "execute INSERT INTO notes VALUES ($1) | Integer:{id}\nsql SELECT pg_backend_pid(), 'x'::{kind}\npublish x"
            )
        };
        stage.vhost.publish_all("jobs", "job.new", (0..100).map(|id| job(&id.to_string(), &script(id))));
        stage.vhost.take_many("notes", 100);
        stage.finish(&worker);
        assert_eq!(notes(&database).split(' ').count(), 100);
        let backends: std::collections::HashSet<_> = worker.messages("= Integer:").into_iter().collect();
        assert!((1..=3).contains(&backends.len()), "{backends:?}");
        assert_mentions(backends.iter().next().unwrap(), &["Text:x"]);
    }
}
