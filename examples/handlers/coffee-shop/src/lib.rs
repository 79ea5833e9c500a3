//! An online coffee shop. Each handler has a queue of its own, so none waits for another or fails with it.

mod bank;

use contract::{Order, PaymentFailure, Receipt, publish};
use leveret::{Error, delivery, log};

use crate::bank::Charge;

leveret::contract!();

const BLENDS: [&str; 3] = ["house", "espresso", "decaf"];

fn charge_card(order: Order) -> leveret::Result<()> {
    let Order { order_id, card, email, phone, total_cents, .. } = order;
    match bank::charge(&card) {
        Charge::Unavailable => return Err(Error::retryable("the bank did not answer")),
        // A declined card is news for other services, and no failure of this message.
        Charge::Declined => {
            let failure = PaymentFailure { order_id, reason: "the card was declined".into() };
            if delivery::routing_key() == "order.mx.placed" {
                publish::payment_failed_mx(&failure)?;
            } else {
                publish::payment_failed_us(&failure)?;
            }
        }
        Charge::Paid => match phone {
            Some(recipient) => publish::request_text_receipt(&Receipt { order_id, recipient, total_cents })?,
            None => publish::request_email_receipt(&Receipt { order_id, recipient: email, total_cents })?,
        },
    }
    Ok(())
}

fn reserve_beans(order: Order) -> leveret::Result<()> {
    if let Some(bag) = order.bags.iter().find(|bag| !BLENDS.contains(&bag.blend.as_str())) {
        return Err(Error::non_retryable(format!("we roast no blend named {}", bag.blend)));
    }
    let grams: u64 = order.bags.iter().map(|bag| u64::from(bag.grams)).sum();
    log::info!("reserved {grams} g for {}", order.order_id);
    Ok(())
}

fn record_sale(order: Order) -> leveret::Result<()> {
    log::info!("counted {}", order.order_id);
    Ok(())
}

fn email_receipt(receipt: Receipt) -> leveret::Result<()> {
    log::info!("emailed the receipt for {}", receipt.order_id);
    Ok(())
}

fn text_receipt(receipt: Receipt) -> leveret::Result<()> {
    log::info!("texted the receipt for {}", receipt.order_id);
    Ok(())
}
