//! Stands in for a payment provider, with test cards like those that providers offer.
//!
//! A real one is called over HTTP, with the order's id as the idempotency key, since a delivery can come twice.

use leveret::delivery;

pub enum Charge {
    Paid,
    Declined,
    Unavailable,
}

pub fn charge(card: &str) -> Charge {
    match card {
        "tok_declined" => Charge::Declined,
        "tok_bank_down" => Charge::Unavailable,
        "tok_bank_busy" if delivery::attempt() == 1 => Charge::Unavailable,
        _ => Charge::Paid,
    }
}
