//! Types, errors and limits.

use super::{answer, assert_fails, commit_all, setting};
use crate::support::assert_mentions;

#[test]
fn every_type_comes_back_as_it_went_alone_and_in_an_array() {
    let values = [
        ("bool", "Boolean:true;Boolean:false"),
        ("int2", "Integer:-32768"),
        ("int4", "Integer:2147483647"),
        ("int8", "Integer:-9223372036854775808;Integer:9007199254740993;Integer:0"),
        ("float4", "Number:0.1"),
        ("float8", "Number:0.30000000000000004;Number:-inf;Number:NaN;Number:-0"),
        ("numeric", "Numeric:12345678901234567890.0123456789012345678900;Numeric:NaN;Numeric:-Infinity;Numeric:0.00"),
        ("text", r#"Text:größe 🐇 "a\b" {c,d}');Text:NULL;Text:"#),
        ("varchar(9)", "Text:'--"),
        ("mood", "Text:glad"),
        ("positive", "Integer:7"),
        ("bytea", "Bytes:0,255,92,34;Bytes:"),
        ("uuid", "Uuid:00112233-4455-6677-8899-aabbccddeeff"),
        ("date", "Date:0001-01-01;Date:1999-12-31;Date:9999-12-31;Date:infinity;Date:-infinity"),
        ("time", "Time:00:00:09.000001;Time:24:00:00"),
        ("timetz", "Time:12:30:00+05:30;Time:01:00:00.5-08:00"),
        ("timestamp", "Timestamp:1969-12-31T23:59:59.999999;Timestamp:2030-01-31T00:00:00;Timestamp:infinity"),
        ("timestamptz", "Timestamptz:2030-06-30T12:00:00.25Z;Timestamptz:-infinity"),
        ("interval", "Interval:P14M-3DT-0.5S;Interval:P0M0DT90000S"),
        ("json", r#"Json:{"a": [1, "\""]}"#),
        ("jsonb", r#"Json:{"big": 12345678901234567890.10};Json:null"#),
    ];
    let (database, project) = setting("");
    database.sql(&format!(
        "CREATE TYPE mood AS ENUM ('glad'); CREATE DOMAIN positive AS int CHECK (VALUE > 0);
         ALTER DATABASE {0} SET DateStyle = 'German'; ALTER DATABASE {0} SET TimeZone = 9",
        database.name
    ));
    let (mut script, mut expected) = (Vec::new(), Vec::new());
    for (index, (kind, written)) in values.iter().enumerate() {
        database.sql(&format!("CREATE TABLE t{index} (one {kind}, many {kind}[])"));
        let pairs = written.split(';').map(|one| format!("{one} | [{written};Null]")).chain(["Null | []".into()]);
        for pair in pairs {
            script.push(format!("sql INSERT INTO t{index} VALUES ($1, $2) RETURNING * | {pair}"));
            expected.push(pair);
        }
    }
    assert_eq!(project.results_of(&script.join("\n")), expected);
}

#[test]
fn numerics_read_as_the_server_writes_them() {
    let mut random = fastrand::Rng::with_seed(8);
    let mut digits =
        |most| (0..random.usize(1..most)).map(|_| *random.choice(&['0', '0', '1', '9']).unwrap()).collect::<String>();
    let numbers: Vec<_> = (0..300)
        .map(|n| format!("Numeric:{}{}.{}e{}", ["", "-"][n % 2], digits(12), digits(12), n as i32 % 41 - 20))
        .collect();
    let script = format!("sql SELECT n, n::text FROM unnest($1::numeric[]) n | [{}]", numbers.join(";"));
    let results = setting("").1.results_of(&script);
    let values: Vec<_> = results[0].split(" | ").collect();
    assert_eq!(values.len(), 600);
    for pair in values.chunks(2) {
        assert_eq!(pair[0].replace("Numeric", "Text"), pair[1]);
    }
}

#[test]
fn a_parameter_fits_wherever_its_literal_would() {
    let results = setting("").1.results_of(
        "sql SELECT $1, $2, substr('abc', $1), date '2030-01-01' + $1 | Integer:2 | Text:x
         sql SELECT $1 = uuid '00000000-0000-0000-0000-000000000000' | Text:00000000-0000-0000-0000-000000000000
         sql SELECT 2::bigint = ANY ($1), $2 ->> 'a', $3 | [Integer:1;Integer:2] | Json:{\"a\":1} | Timestamptz:2030-01-01T02:00+02:00
         execute INSERT INTO notes SELECT generate_series(1, $1) RETURNING point(1, 2) | Integer:3
         sql SELECT pg_sleep(0)",
    );
    let expected = [
        "Integer:2 | Text:x | Text:bc | Date:2030-01-03",
        "Boolean:true",
        "Boolean:true | Text:1 | Timestamptz:2030-01-01T00:00:00Z",
        "3",
        "Null",
    ];
    assert_eq!(results, expected);
}

#[test]
fn what_cannot_be_read_is_named_with_its_column() {
    let (_, project) = setting("");
    let cases = [
        ("point(1, 2)", "unsupported type point"),
        ("NULL::inet[]", "unsupported type inet[]"),
        ("ROW(1)::notes", "unsupported type notes"),
        ("ARRAY[[1], [2]]", "only one dimension"),
        ("date '0044-03-15 BC'", "between 1 and 9999"),
    ];
    let scripts = cases.map(|(value, _)| format!("sql SELECT {value} AS odd"));
    for (outcome, (_, cause)) in commit_all(&project, "", &scripts.each_ref().map(String::as_str)).iter().zip(cases) {
        assert_fails(outcome, "non-retryable", &["0A000", "column \"odd\"", cause, "::text"]);
    }
}

#[test]
fn an_error_has_its_sqlstate_and_says_whether_to_retry() {
    let (_, project) = setting("");
    let raise = |code| format!("sql DO $$ BEGIN RAISE 'raised' USING ERRCODE = '{code}'; END $$");
    let outcomes = commit_all(
        &project,
        "",
        &[
            "sql SAVEPOINT a\ntry-sql INSERT INTO notes VALUES (1), (1)\nsql ROLLBACK TO a",
            "sql SELEKT",
            "sql SELECT $1::int",
            "sql SELECT 1; SELECT 2",
            "sql SELECT $1 | Text:a\0b",
            "sql SELECT '\0'",
            &raise("deadlock_detected"),
            &raise("serialization_failure"),
            "sql SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(60)",
            "sql SELECT 1",
        ],
    );
    assert_mentions(answer(&outcomes[0]), &["\"23505\"", "retryable: false", "Key (id)=(1)", "Some(\"one_each\")"]);
    for (outcome, code) in outcomes[1..6].iter().zip(["42601", "08P01", "42601", "22021", "0A000"]) {
        assert_fails(outcome, "non-retryable", &[code]);
    }
    for (outcome, code) in outcomes[6..9].iter().zip(["40P01", "40001", "57P01"]) {
        assert_fails(outcome, "retryable", &[code]);
    }
    assert_eq!(answer(&outcomes[9]), "Integer:1");
}

#[test]
fn a_result_has_a_limit_however_it_gets_large() {
    let (database, project) = setting("");
    database.sql("CREATE TYPE mood AS ENUM ('glad')");
    project.config("databases.main.max_result = '256KiB'");
    let outcomes = commit_all(
        &project,
        "",
        &[
            "sql SELECT generate_series(1, 100000000000)",
            "sql SELECT repeat('x', 2000000)",
            "sql SELECT 1e100000 FROM generate_series(1, 100)",
            "sql SELECT array_fill(NULL::int, ARRAY[20000])",
            "execute SELECT generate_series(1, 20000)",
            "sql SELECT 'glad'::mood FROM generate_series(1, 3000)",
        ],
    );
    for outcome in &outcomes[..4] {
        assert_fails(outcome, "non-retryable", &["54000", "256.0 KiB", "`max_result`"]);
    }
    assert_eq!((answer(&outcomes[4]), answer(&outcomes[5]).matches("glad").count()), ("20000", 3000));
}
