//! What is committed, and when.

use super::{NOTES, answer, assert_fails, commit, commit_all, notes, setting};
use crate::middleware::meddler;
use crate::support::{Postgres, assert_mentions, job_json};

#[test]
fn only_a_success_with_valid_output_is_committed() {
    let (database, project) = setting("timeout = '3s'");
    let endings = ["say fine", "fail", "refuse", "busy", "panic", "sleep 60000"];
    let mut scripts: Vec<_> = endings
        .iter()
        .enumerate()
        .map(|(id, ending)| format!("sql INSERT INTO notes VALUES ({id})\n{ending}"))
        .collect();
    // Its response is empty, which breaks the schema.
    scripts.push("sql INSERT INTO notes VALUES (9)".into());
    let outcomes = commit_all(&project, "", &scripts.iter().map(String::as_str).collect::<Vec<_>>());
    let names: Vec<_> = outcomes.iter().map(|outcome| outcome["outcome"].as_str().unwrap()).collect();
    assert_eq!(names, ["ok", "retryable", "non-retryable", "rpc-error", "trap", "timeout", "invalid"]);
    assert_eq!(notes(&database), "0");
}

#[test]
fn invoke_rolls_back_unless_told_to_commit() {
    for component in ["", "transaction = 'none'"] {
        let (database, project) = setting(component);
        let results = project.results_of("execute INSERT INTO notes VALUES (1)\nsql SELECT id FROM notes");
        assert_eq!((results.join(" ").as_str(), notes(&database).as_str()), ("1 Integer:1", ""));
    }
}

#[test]
fn without_a_transaction_each_statement_stands_alone() {
    let (database, project) = setting("transaction = 'none'");
    let script =
        "sql INSERT INTO notes VALUES (1)\ntry-sql INSERT INTO notes VALUES (2), (1)\nsql INSERT INTO notes VALUES (3)";
    assert_eq!(project.results_of(&format!("{script}\nsql SELECT sum(id) FROM notes")).pop().unwrap(), "Integer:4");
    assert_fails(&commit(&project, &format!("{script}\nrefuse late")), "non-retryable", &["late"]);
    assert_eq!(notes(&database), "1 3");
}

#[test]
fn a_failed_commit_is_retryable_and_sends_nothing() {
    let (database, project) = setting("");
    database.sql("CREATE TABLE late (id int UNIQUE DEFERRABLE INITIALLY DEFERRED)");
    let script = "execute INSERT INTO notes VALUES (1)\nexecute INSERT INTO late VALUES (1), (1)\npublish x";
    for outcome in [commit(&project, script), project.outcome_of(script)] {
        assert_fails(&outcome, "retryable", &["the commit on `main` failed", "23505"]);
        assert!(outcome["published"].is_null());
    }
    assert_eq!(notes(&database), "");
}

#[test]
fn a_handler_that_ignores_a_failure_has_not_succeeded_unless_it_used_a_savepoint() {
    let (database, project) = setting("");
    let around =
        |middle: &str| format!("execute INSERT INTO notes VALUES (1)\n{middle}\ntry-sql INSERT INTO notes VALUES (2)");
    let outcomes = commit_all(
        &project,
        "",
        &[
            &around("try-sql SELECT 1 / 0"),
            &around("try-sql SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(60)"),
        ],
    );
    assert_fails(&outcomes[0], "retryable", &["went on after a statement had failed", "22012"]);
    assert_fails(&outcomes[1], "retryable", &["went on after a statement had failed", "57P01"]);
    assert_eq!(notes(&database), "");

    answer(&commit(&project, &around("sql SAVEPOINT a\ntry-sql SELECT 1 / 0\nsql ROLLBACK TO SAVEPOINT a")));
    assert_eq!(notes(&database), "1 2");
}

#[test]
fn a_handler_cannot_end_the_transaction_itself() {
    let (database, project) = setting("");
    let ends =
        ["COMMIT", "; /* /* */ */ end", "DO $$ BEGIN COMMIT; END $$", "SELECT 1; COMMIT", "COPY notes FROM STDIN"];
    let scripts = ends.map(|end| format!("execute INSERT INTO notes VALUES (1)\nsql {end}"));
    let outcomes = commit_all(&project, "", &scripts.each_ref().map(String::as_str));
    for (outcome, code) in outcomes.iter().zip(["2D000", "2D000", "2D000", "42601", "0A000"]) {
        assert_fails(outcome, "non-retryable", &[code]);
    }
    assert_eq!(notes(&database), "");
}

#[test]
fn a_running_statement_is_cancelled_when_the_handler_times_out() {
    let (database, project) = setting("timeout = '2s'");
    for url in [database.url.clone(), database.pooled_url()] {
        project.config(&format!("databases.main = {{ url = {url:?}, pool_size = 1 }}"));
        let insert = "execute INSERT INTO notes VALUES (1)";
        let outcomes = commit_all(&project, "", &[&format!("{insert}\nsql SELECT pg_sleep(600)"), insert]);
        assert_fails(&outcomes[0], "timeout", &["did not finish"]);
        // It would have waited for the first one's lock.
        assert_eq!(answer(&outcomes[1]), "1");
        database.sql("DELETE FROM notes");
    }
}

#[test]
fn the_isolation_level_comes_from_the_config_or_the_first_statement() {
    let (_, project) = setting("");
    let show = "sql SHOW transaction_isolation";
    let results = project.results_of(&format!("execute SET TRANSACTION ISOLATION LEVEL REPEATABLE READ\n{show}"));
    assert_eq!(results[1], "Text:repeatable read");
    project.config("databases.main.isolation = 'serializable'");
    assert_eq!(project.results_of(show), ["Text:serializable"]);
}

#[test]
fn each_database_has_a_transaction_and_a_failed_one_undoes_the_other() {
    let ((main, project), second) = (setting(""), Postgres::shared().database(NOTES));
    project.config(&format!(
        "databases.second.url = {:?}\ncomponents.probe.allow.database = ['main', 'second']",
        second.url
    ));
    let both = |id| format!("sql-on second INSERT INTO notes VALUES ({id})\nexecute INSERT INTO notes VALUES ({id})");
    let outcomes = commit_all(&project, "", &[&both(1), &(both(2) + "\ntry-sql SELECT 1 / 0")]);
    assert_fails(&outcomes[1], "retryable", &["22012"]);
    assert_eq!([notes(&main), notes(&second)], ["1", "1"]);
}

#[test]
fn middleware_shares_the_transaction_if_it_has_its_own_grant() {
    let (database, project) = setting("");
    let layer = |rest: &str| project.config(&meddler("middleware", "tenant", rest));
    layer("env.BEFORE = 'sql SET LOCAL app.tenant = acme'");
    assert_mentions(
        &project.pipe("invoke ask", job_json("a", "say x")).stdout,
        &["not granted", "to the middleware `tenant`"],
    );
    layer("env.BEFORE = 'sql SET LOCAL app.tenant = acme'\nallow.database = ['main']");
    assert_eq!(project.results_of("sql SHOW app.tenant"), ["Text:acme"]);

    layer("env.AFTER = 'refuse no'");
    assert_fails(&commit(&project, "execute INSERT INTO notes VALUES (1)"), "non-retryable", &["no"]);
    layer("env.AFTER = 'sql INSERT INTO notes VALUES (3); answer {\"text\":\"saved\"}'\nallow.database = ['main']");
    assert_eq!(answer(&commit(&project, "execute INSERT INTO notes VALUES (2)\nfail")), "saved");
    assert_eq!(notes(&database), "3");
}

#[test]
fn a_run_on_a_worn_instance_is_undone_before_it_is_repeated() {
    let (database, project) = setting("memory = '32MiB'");
    let script = "execute INSERT INTO notes SELECT count(*) FROM notes\nleak 18";
    commit_all(&project, "", &[script, script]);
    assert_eq!(notes(&database), "0 1");
}
