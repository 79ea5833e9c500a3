//! A result's rows as a guest's values. They come in binary, which no setting of the session changes.

use std::error::Error;
use std::fmt::Write;

use bytes::Buf;
use fallible_iterator::FallibleIterator;
use jiff::SignedDuration;
use jiff::civil::{DateTime, datetime};
use leveret_sandbox::{DatabaseError, Scalar, SqlValue, Table};
use postgres_protocol::message::backend::DataRowBody;
use postgres_protocol::{Oid, types as wire};
use tokio_postgres::types::{Kind, Type};

use super::error;

/// For a type that is not built in: its name, whether it is an array, and the built-in type that it or its items are sent as.
pub(super) const LOOK_UP_TYPE: &str = "
    SELECT pg_catalog.format_type(whole.oid, NULL), whole.oid <> item.oid,
        CASE WHEN item.typtype = 'e' OR item.typname = 'citext' THEN 25 ELSE item.typbasetype END
    FROM pg_catalog.pg_type whole JOIN pg_catalog.pg_type item
        ON item.oid = CASE WHEN whole.typcategory = 'A' THEN whole.typelem ELSE whole.oid END
    WHERE whole.oid = $1::pg_catalog.oid";

const EPOCH: DateTime = datetime(2000, 1, 1, 0, 0, 0, 0);
const DAY: i64 = 24 * 3600 * 1_000_000;

type Decoded<T> = Result<T, Box<dyn Error + Send + Sync>>;
type Decoder = fn(&[u8]) -> Decoded<Scalar>;

/// How to read a column.
#[derive(Clone)]
pub(super) struct Shape {
    name: String,
    is_array: bool,
    /// Absent if the type is not supported.
    decoder: Option<Decoder>,
}

impl Shape {
    pub(super) fn built_in(oid: Oid) -> Option<Self> {
        let whole = Type::from_oid(oid)?;
        Some(match whole.kind() {
            Kind::Array(item) => Self { name: format!("{item}[]"), is_array: true, decoder: decoder(item) },
            _ => Self { name: whole.name().into(), is_array: false, decoder: decoder(&whole) },
        })
    }

    /// From the answer to [`LOOK_UP_TYPE`].
    pub(super) fn looked_up(answer: &Table) -> Self {
        use {Scalar as S, SqlValue::Scalar as One};
        let Some([One(S::Text(name)), One(S::Boolean(is_array)), One(S::Integer(base))]) =
            answer.rows.first().map(Vec::as_slice)
        else {
            return Self { name: "unknown".into(), is_array: false, decoder: None };
        };
        let base = Oid::try_from(*base).ok().and_then(Type::from_oid);
        Self { name: name.clone(), is_array: *is_array, decoder: base.as_ref().and_then(decoder) }
    }
}

/// Reads rows whose values together take at most `limit` bytes. A few bytes of a numeric can stand for thousands of digits.
pub(super) fn table(
    columns: Vec<(String, Shape)>,
    rows: Vec<DataRowBody>,
    limit: usize,
) -> Result<Table, DatabaseError> {
    let mut readers = Vec::new();
    for (name, Shape { name: kind, is_array, decoder }) in &columns {
        let unsupported = || {
            error::unsupported(format!("column {name:?} has the unsupported type {kind}; cast it, as with `::text`"))
        };
        readers.push((name, *is_array, decoder.ok_or_else(unsupported)?));
    }
    let mut room = Room(Some(limit));
    let mut read_row = |row: DataRowBody| {
        let mut fields = row.ranges();
        let mut values = Vec::with_capacity(readers.len());
        for (name, is_array, decoder) in &readers {
            let bytes = fields.next().map_err(error::lost)?.flatten().and_then(|range| row.buffer().get(range));
            let value = match bytes {
                Some(bytes) if *is_array => room.array(bytes, *decoder).map(SqlValue::Array),
                _ => room.scalar(bytes, *decoder).map(SqlValue::Scalar),
            };
            values.push(value.map_err(|cause| match room.0 {
                Some(_) => {
                    error::unsupported(format!("column {name:?} cannot be read: {cause}; cast it, as with `::text`"))
                }
                None => error::too_large(limit),
            })?);
        }
        Ok(values)
    };
    let rows = rows.into_iter().map(&mut read_row).collect::<Result<_, _>>()?;
    Ok(Table { columns: columns.into_iter().map(|(name, _)| name).collect(), rows })
}

/// The bytes that are left, or nothing once they have run out.
struct Room(Option<usize>);

impl Room {
    fn scalar(&mut self, bytes: Option<&[u8]>, decoder: Decoder) -> Decoded<Scalar> {
        let scalar = bytes.map_or(Ok(Scalar::Null), decoder)?;
        let size = if let Scalar::Numeric(digits) = &scalar { digits.len() } else { bytes.map_or(0, <[u8]>::len) };
        self.0 = self.0.and_then(|room| room.checked_sub(size_of::<SqlValue>() + size));
        self.0.map(|_| scalar).ok_or_else(|| "it is too large".into())
    }

    fn array(&mut self, bytes: &[u8], decoder: Decoder) -> Decoded<Vec<Scalar>> {
        let array = wire::array_from_sql(bytes)?;
        if array.dimensions().count()? > 1 {
            return Err("an array may have only one dimension".into());
        }
        array.values().map(|item| self.scalar(item, decoder)).collect()
    }
}

fn decoder(kind: &Type) -> Option<Decoder> {
    Some(match *kind {
        Type::VOID => |_| Ok(Scalar::Null),
        Type::BOOL => |bytes| Ok(Scalar::Boolean(wire::bool_from_sql(bytes)?)),
        Type::INT2 => |bytes| Ok(Scalar::Integer(wire::int2_from_sql(bytes)?.into())),
        Type::INT4 => |bytes| Ok(Scalar::Integer(wire::int4_from_sql(bytes)?.into())),
        Type::INT8 => |bytes| Ok(Scalar::Integer(wire::int8_from_sql(bytes)?)),
        Type::OID => |bytes| Ok(Scalar::Integer(wire::oid_from_sql(bytes)?.into())),
        // Through its digits, so that 0.1 stays 0.1.
        Type::FLOAT4 => |bytes| Ok(Scalar::Number(wire::float4_from_sql(bytes)?.to_string().parse()?)),
        Type::FLOAT8 => |bytes| Ok(Scalar::Number(wire::float8_from_sql(bytes)?)),
        Type::NUMERIC => |bytes| numeric(bytes).map(Scalar::Numeric),
        Type::TEXT | Type::VARCHAR | Type::BPCHAR | Type::CHAR | Type::NAME | Type::UNKNOWN => {
            |bytes| Ok(Scalar::Text(wire::text_from_sql(bytes)?.into()))
        }
        Type::BYTEA => |bytes| Ok(Scalar::Bytes(bytes.into())),
        Type::UUID => {
            |bytes| Ok(Scalar::Uuid(uuid::Uuid::from_slice(bytes).map_err(|_| "it is not 16 bytes")?.to_string()))
        }
        Type::DATE => |bytes| date(wire::date_from_sql(bytes)?).map(Scalar::Date),
        Type::TIME => |bytes| Ok(Scalar::Time(time(wire::time_from_sql(bytes)?))),
        Type::TIMETZ => |bytes| time_with_offset(bytes).map(Scalar::Time),
        Type::TIMESTAMP => |bytes| timestamp(wire::timestamp_from_sql(bytes)?, "").map(Scalar::Timestamp),
        Type::TIMESTAMPTZ => |bytes| timestamp(wire::timestamp_from_sql(bytes)?, "Z").map(Scalar::Timestamptz),
        Type::INTERVAL => |bytes| interval(bytes).map(Scalar::Interval),
        Type::JSON => |bytes| Ok(Scalar::Json(wire::text_from_sql(bytes)?.into())),
        Type::JSONB => |bytes| {
            Ok(Scalar::Json(wire::text_from_sql(bytes.strip_prefix(&[1]).ok_or("its version is not 1")?)?.into()))
        },
        _ => return None,
    })
}

/// On the wire it is groups of four digits, of which the first is worth 10,000 to the power of `weight`.
fn numeric(mut bytes: &[u8]) -> Decoded<String> {
    let (_count, weight) = (bytes.try_get_u16()?, i32::from(bytes.try_get_i16()?));
    let (sign, scale) = (bytes.try_get_u16()?, bytes.try_get_u16()?);
    let mut text = match sign {
        0 => String::new(),
        0x4000 => "-".into(),
        0xd000 => return Ok("Infinity".into()),
        0xf000 => return Ok("-Infinity".into()),
        _ => return Ok("NaN".into()),
    };
    let groups = bytes.as_chunks().0;
    let group = |index: i32| {
        usize::try_from(index).ok().and_then(|index| groups.get(index)).map_or(0, |pair| u16::from_be_bytes(*pair))
    };
    write!(text, "{}", if weight < 0 { 0 } else { group(0) })?;
    (1..=weight).try_for_each(|index| write!(text, "{:04}", group(index)))?;
    if scale > 0 {
        text.push('.');
        let end = text.len() + usize::from(scale);
        (1..=scale.div_ceil(4).into()).try_for_each(|index: i32| write!(text, "{:04}", group(weight + index)))?;
        text.truncate(end);
    }
    Ok(text)
}

fn date(days: i32) -> Decoded<String> {
    match days {
        i32::MAX => Ok("infinity".into()),
        i32::MIN => Ok("-infinity".into()),
        _ => Ok(moment(i64::from(days).saturating_mul(DAY))?.date().to_string()),
    }
}

fn timestamp(microseconds: i64, zone: &str) -> Decoded<String> {
    match microseconds {
        i64::MAX => Ok("infinity".into()),
        i64::MIN => Ok("-infinity".into()),
        _ => Ok(format!("{}{zone}", moment(microseconds)?)),
    }
}

fn moment(microseconds: i64) -> Decoded<DateTime> {
    let moment = EPOCH.checked_add(SignedDuration::from_micros(microseconds)).ok();
    Ok(moment.filter(|moment| moment.year() > 0).ok_or("its year is not between 1 and 9999")?)
}

/// Not through jiff, which has no 24:00:00.
fn time(microseconds: i64) -> String {
    let minutes = microseconds / 60_000_000;
    let rest = microseconds % 60_000_000;
    format!("{:02}:{:02}:{}{}", minutes / 60, minutes % 60, if rest < 10_000_000 { "0" } else { "" }, seconds(rest))
}

fn time_with_offset(mut bytes: &[u8]) -> Decoded<String> {
    let (microseconds, seconds_west) = (bytes.try_get_i64()?, bytes.try_get_i32()?);
    let offset = time(i64::from(seconds_west).abs() * 1_000_000);
    let sign = if seconds_west > 0 { '-' } else { '+' };
    Ok(format!("{}{sign}{}", time(microseconds), offset.strip_suffix(":00").unwrap_or(&offset)))
}

fn interval(mut bytes: &[u8]) -> Decoded<String> {
    Ok(match (bytes.try_get_i64()?, bytes.try_get_i32()?, bytes.try_get_i32()?) {
        (i64::MAX, i32::MAX, i32::MAX) => "infinity".into(),
        (i64::MIN, i32::MIN, i32::MIN) => "-infinity".into(),
        (microseconds, days, months) => format!("P{months}M{days}DT{}S", seconds(microseconds)),
    })
}

fn seconds(microseconds: i64) -> String {
    let (sign, size) = (if microseconds < 0 { "-" } else { "" }, microseconds.unsigned_abs());
    let fraction = format!(".{:06}", size % 1_000_000);
    format!("{sign}{}{}", size / 1_000_000, fraction.trim_end_matches('0').trim_end_matches('.'))
}
