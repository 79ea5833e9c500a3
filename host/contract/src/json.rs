//! The one parse of a message: validation and conversion both walk its result.
//!
//! A key that appears twice in an object has its last value, for every reader alike.

use jsonschema::json::JsonText;
pub use jsonschema::json::{Array, JsonTextDocument as Document, JsonTextNode as Node, Node as Read, Object};
use jsonschema_value::LazyInstance;

/// Why some bytes are not one JSON document. It quotes none of them.
#[derive(Debug, thiserror::Error)]
pub enum ParseError {
    /// There is nothing but white space.
    #[error("it is empty")]
    Empty,
    /// It is in another encoding, or is not text.
    #[error("it is not UTF-8")]
    Encoding,
    /// The syntax is wrong, or it nests too deep.
    #[error("{0}")]
    Syntax(serde_json::Error),
}

/// Parses UTF-8 JSON that nests fewer than 128 levels deep. A byte-order mark is skipped.
pub fn parse(bytes: &[u8]) -> Result<Document<'_>, ParseError> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    if bytes.trim_ascii_start().is_empty() {
        return Err(ParseError::Empty);
    }
    JsonText::parse(bytes).map_err(|error| match std::str::from_utf8(bytes) {
        Ok(_) => ParseError::Syntax(error),
        Err(_) => ParseError::Encoding,
    })
}

/// The text of a value, as its sender wrote it.
fn source(node: Node<'_>) -> &str {
    match node.lazy_value() {
        LazyInstance::Deferred { bytes, .. } => std::str::from_utf8(bytes).unwrap_or_default(),
        LazyInstance::Ready(_) => "",
    }
}

/// Appends a value as compact JSON. Numbers keep every digit, and a repeated key is written once.
pub fn write(node: Node<'_>, out: &mut Vec<u8>) {
    if let Some(object) = node.as_object() {
        out.push(b'{');
        for (key, value) in object.members() {
            write_key(&key, out);
            write(value, out);
        }
        out.push(b'}');
    } else if let Some(array) = node.as_array() {
        out.push(b'[');
        for (index, element) in array.elements().enumerate() {
            if index > 0 {
                out.push(b',');
            }
            write(element, out);
        }
        out.push(b']');
    } else {
        out.extend_from_slice(source(node).as_bytes());
    }
}

/// Appends a string, a boolean or a number.
pub fn write_scalar(value: &(impl serde::Serialize + ?Sized), out: &mut Vec<u8>) {
    // A vector takes any write, and a scalar always has a JSON form.
    let _ = serde_json::to_writer(out, value);
}

/// Starts the next member of the object that is open at the end of `out`.
pub fn write_key(key: &str, out: &mut Vec<u8>) {
    if out.last() != Some(&b'{') {
        out.push(b',');
    }
    write_scalar(key, out);
    out.push(b':');
}

/// The exact value of a whole number, however it is written: `1000`, `1000.0` or `1e3`.
pub fn integer(node: Node<'_>) -> Option<i128> {
    node.as_number()?.as_i128().or_else(|| whole_decimal(source(node)))
}

/// Reads the digits themselves, since a float would round `9007199254740993.0`.
fn whole_decimal(text: &str) -> Option<i128> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat();
    let significant = digits.trim_end_matches('0');
    if matches!(significant, "" | "-") {
        return Some(0);
    }
    let shift = (digits.len() - significant.len()) as i128 - fraction.len() as i128;
    let power = u32::try_from(i128::from(exponent.parse::<i64>().ok()?) + shift).ok()?;
    significant.parse::<i128>().ok()?.checked_mul(10_i128.checked_pow(power)?)
}

/// The float nearest to a number, or `None` for one written as an integer that no float stands for.
pub fn float(node: Node<'_>) -> Option<f64> {
    const EVERY_INTEGER_BELOW: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    let value = node.as_number()?.as_f64()?;
    if value.abs() < EVERY_INTEGER_BELOW {
        return Some(value);
    }
    // Some writers print a large float in full, others as its shortest digits and then zeros.
    let text = source(node);
    (text.contains(['.', 'e', 'E']) || text == format!("{value:.0}") || text == value.to_string()).then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read<T>(text: &str, reader: impl Fn(Node<'_>) -> T) -> T {
        reader(parse(text.as_bytes()).unwrap().root())
    }

    #[test]
    fn whole_numbers_are_exact_however_written() {
        for (text, expected) in [
            ("9007199254740993", Some(9_007_199_254_740_993)),
            ("9007199254740993.0", Some(9_007_199_254_740_993)),
            ("18446744073709551616", Some(1 << 64)),
            ("1.0", Some(1)),
            ("1e3", Some(1000)),
            ("-0.0120E+4", Some(-120)),
            ("1200e-2", Some(12)),
            ("-0", Some(0)),
            ("1.5", None),
            ("1.00000000000000000001", None),
            ("1e-400", None),
            ("1e300", None),
            ("\"1\"", None),
        ] {
            assert_eq!(read(text, integer), expected, "{text}");
        }
    }

    #[test]
    fn an_integer_is_never_rounded_to_a_float() {
        assert_eq!(read("9007199254740993", float), None);
        assert_eq!(read("9007199254740992", float), Some(9_007_199_254_740_992.0));
        assert_eq!(read("123456789012345680000", float), Some(1.234_567_890_123_456_8e20));
        assert_eq!(read("0.1", float), Some(0.1));
    }

    #[test]
    fn writing_keeps_digits_and_the_last_of_a_repeated_key() {
        let text = "\u{feff}{ \"a\": 1, \"b\": [123456789012345678901234567890, \"{\", {}], \"\\u0061\": 2.50 }";
        let mut out = Vec::new();
        write(parse(text.as_bytes()).unwrap().root(), &mut out);
        assert_eq!(String::from_utf8(out).unwrap(), r#"{"a":2.50,"b":[123456789012345678901234567890,"{",{}]}"#);
    }

    #[test]
    fn errors_name_the_cause() {
        let error = |text: &str| parse(text.as_bytes()).err().unwrap().to_string();
        assert_eq!(error(" \n"), "it is empty");
        assert_eq!(error("secret"), "expected value at line 1 column 1");
        assert_eq!(parse(b"\xff\xfe1\0").err().unwrap().to_string(), "it is not UTF-8");
        assert!(error(&"[".repeat(200)).contains("recursion limit"));
    }
}
