//! The probe's use of a database.

use leveret::database::{Database, Scalar};
use leveret::serde_json::Value;
use leveret::{Result, json};

const MAIN: Database = Database::new("main");

/// Stores a value of each type, and says whether each came back as it went.
pub fn values() -> Result<Value> {
    let (big, bytes, words) = (9_007_199_254_740_993_i64, vec![0_u8, 255], vec![Some("a\"b".to_owned()), None]);
    let document = json!([{ "big": big }]);
    let texts = [
        ("money", "12345678901234567890.10"),
        ("id", "00112233-4455-6677-8899-aabbccddeeff"),
        ("day", "2030-01-31"),
        ("moment", "2030-01-31T12:00:00.25Z"),
        ("span", "P0M-1DT0.5S"),
    ];
    let [money, id, day, moment, span] = texts.map(|(_, text)| text);
    let id = Scalar::Uuid(id.into());
    let row = MAIN.query_first(
        "INSERT INTO things VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12) RETURNING *",
        &[&None::<i32>, &true, &big, &0.5, &bytes, &words, &document, &money, &id, &day, &moment, &span],
    )?;
    let row = row.ok_or("no row")?;
    let same = (row.get::<Option<i32>>("nothing")?, row.get("flag")?, row.get("big")?, row.get("half")?)
        == (None, true, big, 0.5)
        && (row.get("bytes")?, row.get("words")?, row.get("document")?) == (bytes, words, document)
        && texts.iter().all(|(column, text)| row.get::<String>(column).is_ok_and(|found| found == *text))
        && row.get::<i32>("big").is_err()
        && row.get::<i32>("nothing").is_err()
        && row.get::<i32>("absent").is_err();
    Ok(json!([
        same,
        MAIN.execute("UPDATE things SET flag = flag", &[])?,
        MAIN.query_first("SELECT WHERE false", &[])?.is_none()
    ]))
}

pub fn errors() -> Result<Value> {
    MAIN.execute("SAVEPOINT before", &[])?;
    let error = MAIN.execute("INSERT INTO things (big) VALUES (1), (1)", &[]).err().ok_or("no error")?;
    MAIN.execute("ROLLBACK TO before", &[])?;
    Ok(json!([error.sqlstate(), error.constraint(), error.detail()]))
}

pub fn run(sql: &str) -> Result {
    Ok(MAIN.execute(sql, &[]).map(drop)?)
}
