//! `deduplicate`.

use super::{GRANTED, NOTES, answer, assert_fails, commit, commit_all, notes, setting};
use crate::middleware::meddler;
use crate::support::{Database, Message, Postgres, Project, Stage, assert_mentions, job, job_json, json};

const ONCE: &str = "deduplicate = { key = 'message-id', database = 'main' }";
/// Adds a row each time that it runs.
const ADD: &str = "execute INSERT INTO notes SELECT count(*) FROM notes";

fn stage(component: &str) -> (Database, Stage) {
    let database = Postgres::shared().database(NOTES);
    let stage =
        Stage::probe(&format!("{GRANTED}\n{component}")).config(&format!("databases.main.url = {:?}", database.url));
    (database, stage)
}

#[test]
fn a_repeat_is_not_handled_and_what_was_published_is_sent_again_unchanged() {
    let (database, stage) = stage(ONCE);
    let worker = stage.run();
    let [first, second] = [(); 2].map(|()| {
        stage.send(job("m1", &format!("{ADD}\npublish one\npublish two")));
        [stage.vhost.take("notes"), stage.vhost.take("notes")].map(|note| (note.properties, note.body))
    });
    assert_eq!(first, second);
    assert_ne!(first[0].0.message_id(), first[1].0.message_id());
    stage.finish(&worker);
    assert_eq!(notes(&database), "0");
}

#[test]
fn a_repeated_request_gets_the_first_response_at_its_own_address() {
    let (database, stage) = stage(ONCE);
    let worker = stage.run();
    let request = job("m1", &format!("{ADD}\nsql SELECT random()"));
    stage.ask(request.clone());
    let first = stage.vhost.take("replies");

    stage.vhost.declare_queue("elsewhere", json!({}));
    stage.vhost.publish(
        "",
        "asks",
        request.with(|it| it.with_reply_to("elsewhere".into()).with_correlation_id("call-2".into())),
    );
    let second = stage.vhost.take("elsewhere");
    assert_eq!((second.json(), second.properties.correlation_id()), (first.json(), &Some("call-2".into())));
    stage.finish(&worker);
    assert_eq!(notes(&database), "0");
}

#[test]
fn a_key_counts_only_once_its_message_has_succeeded() {
    let (database, project) = setting(ONCE);
    let scripts = ["fail", "refuse", "busy", "panic", "try-sql SELECT 1 / 0", "say first", "say second"]
        .map(|ending| format!("{ADD}\n{ending}"));
    let outcomes = commit_all(&project, "--message-id m1", &scripts.each_ref().map(String::as_str));
    assert_fails(&outcomes[4], "retryable", &["22012"]);
    assert_eq!([answer(&outcomes[5]), answer(&outcomes[6]), &notes(&database)], ["1\nfirst", "1\nfirst", "0"]);
}

#[test]
fn other_handlers_and_other_contracts_have_keys_of_their_own() {
    let (database, project) = setting(ONCE);
    for handler in ["work", "other", "work"] {
        project.pipe(&format!("invoke {handler} --commit --message-id m1"), job_json("a", ADD)).succeeds();
    }
    assert_eq!(notes(&database), "0 1");
    database.sql("UPDATE leveret_handled SET contract = 'another' WHERE contract = 'jobs'");
    project.pipe("invoke work --commit --message-id m1", job_json("a", ADD)).succeeds();
    assert_eq!(notes(&database), "0 1 2");
}

#[test]
fn the_key_may_be_in_the_payload() {
    let (database, project) = setting("deduplicate = { key = '/more/0/a~1b', database = 'main' }");
    let keys = [
        json!("k"),
        json!("k"),
        json!(7),
        json!(7.0),
        json!(null),
        json!(""),
        json!(1.5),
        json!("x".repeat(1025)),
        json!("\0"),
    ];
    let jobs = keys.map(|key| format!("{}\n", json!({ "id": "a", "script": ADD, "more": [{ "a/b": key }] })));
    let outcomes = project.pipe("invoke work --commit", jobs.concat()).json();
    assert_eq!(outcomes[..4], [(); 4].map(|()| json!({ "outcome": "ok" })));
    outcomes[4..7].iter().for_each(|outcome| assert_fails(outcome, "invalid", &["needs a key", "/more/0/a"]));
    outcomes[7..9].iter().for_each(|outcome| assert_fails(outcome, "invalid", &["at most 1024 bytes"]));
    assert_eq!(notes(&database), "0 1");
}

#[test]
fn a_message_without_an_id_is_dead_lettered_unhandled() {
    let (database, stage) = stage(ONCE);
    let worker = stage.run();
    stage.send(Message::new(job_json("a", ADD).to_string()));
    let dead = stage.dead_letter();
    assert_eq!((dead.header("x-failure-kind"), dead.last_error().contains("no message id")), (json!("invalid"), true));
    stage.finish(&worker);
    assert_eq!(notes(&database), "");
}

#[test]
fn of_two_hosts_with_one_key_the_second_waits_and_runs_only_if_the_first_dies() {
    let (database, project) = setting(ONCE);
    database.sql("CREATE TABLE gate ()");
    let start = |id: &str, script: &str| {
        project.spawn(&format!("invoke ask --commit --message-id {id}"), job_json("a", script))
    };
    let waiting =
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'";
    let held = "execute DO $$ BEGIN WHILE NOT EXISTS (SELECT FROM gate) LOOP PERFORM pg_sleep(0.02); END LOOP; END $$";
    for (id, pause, winner) in [("m1", held, "first"), ("m2", "sleep 25000", "second")] {
        let first = start(id, &format!("{ADD}\n{pause}\nsay first"));
        first.wait_for_log("= 1");
        let second = start(id, &format!("{ADD}\nsay second"));
        database.wait_for(waiting, "1");
        if winner == "first" {
            database.sql("INSERT INTO gate DEFAULT VALUES");
        } else {
            drop(first);
        }
        assert!(answer(&second.finish().json()[0]).ends_with(winner));
    }
    assert_eq!(notes(&database), "0 1");
}

#[test]
fn middleware_runs_for_a_repeat_and_its_writes_are_not_repeated() {
    let (database, project) = setting(ONCE);
    project.config(&meddler(
        "middleware",
        "audit",
        "env.BEFORE = 'sql INSERT INTO notes SELECT count(*) FROM notes'\nallow.database = ['main']",
    ));
    let outcomes = commit_all(&project, "--message-id m1", &["say first", "say second"]);
    assert_eq!([answer(&outcomes[1]), &notes(&database)], ["first", "0"]);

    project.config(&meddler("middleware", "guard", "env.BEFORE = 'refuse not yours'"));
    assert_fails(&commit_all(&project, "--message-id m1", &["say third"])[0], "non-retryable", &["not yours"]);
}

#[test]
fn old_keys_are_removed_and_young_ones_kept() {
    let (database, stage) = stage("deduplicate = { database = 'main', keep = '1s' }");
    let worker = stage.run();
    database.sql(
        "INSERT INTO leveret_handled SELECT 'gone', 'gone', n, now() FROM generate_series(1, 6000) n;
         INSERT INTO leveret_handled VALUES ('jobs', 'work', 'young', now() + '1 day')",
    );
    for rows in ["0", "0 1"] {
        stage.send(job("m1", &format!("{ADD}\npublish x")));
        stage.vhost.take("notes");
        database.wait_for("SELECT key FROM leveret_handled", "young");
        assert_eq!(notes(&database), rows);
    }
    stage.finish(&worker);
}

#[test]
fn a_team_can_make_the_table_itself_and_another_format_is_refused() {
    let (database, project) = setting(ONCE);
    let user = format!("{}_user", database.name);
    database.sql(&format!("CREATE USER {user} PASSWORD '{}'", Postgres::PASSWORD));
    project.config(&format!("databases.main.url = {:?}", database.url.replace("leveret:", &format!("{user}:"))));
    let start = || project.pipe("invoke ask --commit", job_json("a", "say x"));
    start().fails_with(&["database `main`", "permission denied", "`leveret ddl`"]);

    database.sql(&Project::empty().leveret("ddl").succeeds().stdout);
    database.sql(&format!("GRANT SELECT, INSERT, UPDATE, DELETE ON leveret_handled TO {user}"));
    start().succeeds();

    database.sql("COMMENT ON TABLE leveret_handled IS 'leveret format 2'");
    start().fails_with(&["\"leveret format 2\"", "needs \"leveret format 1\""]);
}

#[test]
fn invoke_leaves_no_table_or_key_unless_it_commits_and_then_each_run_has_new_ids() {
    let (database, project) = setting(ONCE);
    project.results_of(ADD);
    assert_eq!(database.sql("SELECT to_regclass('leveret_handled')"), "");
    commit(&project, ADD);
    commit(&project, ADD);
    project.results_of(ADD);
    assert_eq!([database.sql("SELECT count(*) FROM leveret_handled"), notes(&database)], ["2", "0 1"]);
}

#[test]
fn a_dry_run_of_dead_letters_reaches_no_database_unless_asked_and_never_commits() {
    let (database, stage) = stage(ONCE);
    let worker = stage.run();
    stage.send(job("m1", &format!("{ADD}\nexecute TABLE missing")));
    stage.vhost.wait_for_count("dead", 1);
    worker.stop();
    database.sql("CREATE TABLE missing ()");

    let dry_run = |options: &str| stage.project.leveret(&format!("dlq replay dead --dry-run --json {options}")).stdout;
    assert_mentions(&dry_run(""), &["42501", "a dry run reaches nothing"]);
    assert!(!dry_run("--allow-effects").contains("reason"));
    assert_eq!([notes(&database), database.sql("TABLE leveret_handled")], ["", ""]);
}
