//! The statements that a guest may not run. The server takes one statement at a time, so its first words tell.

use leveret_sandbox::DatabaseError;

use super::error;

/// Refuses what would end the host's transaction, or take over the connection.
pub(super) fn check(mut sql: &str) -> Result<(), DatabaseError> {
    let mut next = || word(&mut sql).to_ascii_uppercase();
    let first = next();
    let controls_transaction = match first.as_str() {
        "BEGIN" | "START" | "COMMIT" | "END" | "ABORT" => true,
        "ROLLBACK" => ![next(), next()].contains(&"TO".into()),
        "PREPARE" => next() == "TRANSACTION",
        "COPY" => return Err(error::unsupported("COPY is not supported; to insert many rows, `unnest` arrays")),
        _ => false,
    };
    if controls_transaction {
        let message = format!("{first} is not allowed: the host begins and ends transactions. Savepoints are allowed");
        return Err(DatabaseError::lasting("2D000", message));
    }
    Ok(())
}

/// Takes the next word, after any space, comments and empty statements.
fn word<'a>(sql: &mut &'a str) -> &'a str {
    loop {
        *sql = sql.trim_start_matches(|character: char| character.is_whitespace() || character == ';');
        if sql.starts_with("--") {
            *sql = &sql[sql.find(['\n', '\r']).unwrap_or(sql.len())..];
        } else if sql.starts_with("/*") {
            *sql = &sql[comment_length(sql.as_bytes())..];
        } else {
            let end = sql.find(|character: char| !character.is_ascii_alphanumeric() && character != '_');
            let (word, rest) = sql.split_at(end.unwrap_or(sql.len()));
            *sql = rest;
            return word;
        }
    }
}

/// Comments nest.
fn comment_length(sql: &[u8]) -> usize {
    let (mut at, mut depth) = (2, 1_usize);
    while depth > 0 && at < sql.len() {
        (at, depth) = match sql[at..] {
            [b'/', b'*', ..] => (at + 2, depth + 1),
            [b'*', b'/', ..] => (at + 2, depth - 1),
            _ => (at + 1, depth),
        };
    }
    at
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn savepoints_and_words_further_in_are_allowed() {
        for sql in [
            "",
            "/*",
            "savepoint a",
            "ROLLBACK TO a",
            "rollback work /**/ to savepoint a",
            "release a",
            "-- commit\nselect 1",
            "select 'commit'",
            "prepare q as select 1",
            "do $$ begin end $$",
        ] {
            assert!(check(sql).is_ok(), "{sql}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn no_padding_hides_the_end_of_a_transaction(
            padding in r"( |\t|\x0b|\x0c|;|--é/\*[\r\n]|/\*\*/|/\*/ é--/\* \*/\*\*/){0,5}",
            statement in "commit|COMMIT AND CHAIN|End|abort|begin|start transaction|rollback|rollback and chain|rollback --to|prepare/\\*\\*/transaction'to'|copy t from stdin",
        ) {
            prop_assert!(check(&(padding + &statement)).is_err());
        }

        #[test]
        fn any_text_is_judged_without_a_panic(sql in r"[-/*;é\n a]{0,12}") {
            prop_assert!(check(&sql).is_ok());
        }
    }
}
