//! The benchmark's payloads.

use fastrand::Rng;

/// What an order gets wrong, so that a contender must dead-letter it.
#[derive(Clone, Copy, PartialEq)]
pub enum Flaw {
    /// Only a contender that validates can tell.
    BreaksSchema,
    /// Only a contender that adds up the items can tell.
    WrongTotal,
}

/// One order for each of `flaws`, the same every time.
pub fn orders(size: usize, flaws: impl Iterator<Item = Option<Flaw>>) -> impl Iterator<Item = String> {
    let mut rng = Rng::with_seed(7);
    flaws.map(move |flaw| order(&mut rng, size, flaw))
}

/// An order whose items, numbers and text are random, of `size` bytes on average.
fn order(rng: &mut Rng, size: usize, flaw: Option<Flaw>) -> String {
    const ROOM_FOR_NOTE_AND_TOTAL: usize = 90;
    let size = rng.usize(size * 4 / 5..=size * 6 / 5);
    let id = if flaw == Some(Flaw::BreaksSchema) { String::new() } else { word(rng, 12) };
    let mut total = u64::from(flaw == Some(Flaw::WrongTotal));

    let mut text = format!(r#"{{"orderId":"{id}","items":["#);
    loop {
        let (sku, quantity, price) = (word(rng, 8), rng.u64(1..20), rng.u64(50..50_000));
        total += quantity * price;
        text += &format!(r#"{{"sku":"{sku}","quantity":{quantity},"priceCents":{price}}}"#);
        if text.len() + ROOM_FOR_NOTE_AND_TOTAL >= size {
            break;
        }
        text.push(',');
    }
    text += &format!(r#"],"totalCents":{total},"note":""#);
    text += &word(rng, size.saturating_sub(text.len() + 2));
    text + r#""}"#
}

fn word(rng: &mut Rng, length: usize) -> String {
    (0..length).map(|_| rng.alphanumeric()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orders_have_the_size_asked_for_on_average() {
        let mut rng = Rng::with_seed(1);
        for size in [250, 16_000] {
            let mean = (0..200).map(|_| order(&mut rng, size, None).len()).sum::<usize>() / 200;
            assert!(mean.abs_diff(size) < size / 25, "{mean} for {size}");
        }
    }
}
