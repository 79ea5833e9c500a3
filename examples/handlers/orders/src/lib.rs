//! Prices orders and asks for their receipts to be mailed; looks up the receipts of past orders.

use contract::{GetReceiptError, LineItem, Order, OrderNotFoundData, OrderQuery, Receipt, publish_with};
use leveret::{Error, PublishOptions, delivery, log};

leveret::contract!();

/// The lines of past orders, as `order id,SKU,quantity,price in cents`. A deployment would ask a database.
const ARCHIVE: &str = include_str!("archive.csv");

/// Stands in for a warehouse that is briefly busy: this product can be reserved only from the second attempt.
const BACKORDERED_SKU: &str = "BACKORDER";

fn process_order(order: Order) -> leveret::Result<()> {
    let total_cents = total_cents(&order.items)?;
    if order.items.iter().any(|item| item.sku == BACKORDERED_SKU) && delivery::attempt() == 1 {
        return Err(Error::retryable(format!("{BACKORDERED_SKU} is not in stock yet")));
    }
    log::debug!("order {} comes to {total_cents} cents", order.order_id);

    if order.note.as_deref() != Some("no receipt") {
        // A delivery can come twice. The same id lets the mailer see that the second receipt is a repeat.
        let options = PublishOptions::default().message_id(format!("receipt-{}", order.order_id));
        publish_with::request_receipt(&Receipt { order_id: order.order_id, total_cents }, &options)?;
    }
    Ok(())
}

fn get_receipt(OrderQuery { order_id }: OrderQuery) -> Result<Receipt, GetReceiptError> {
    let mut items = Vec::new();
    for line in ARCHIVE.lines() {
        if let [id, sku, quantity, price_cents] = line.split(',').collect::<Vec<_>>()[..]
            && id == order_id
        {
            items.push(LineItem { sku: sku.into(), quantity: quantity.parse()?, price_cents: price_cents.parse()? });
        }
    }
    if items.is_empty() {
        return Err(GetReceiptError::order_not_found(OrderNotFoundData { order_id }));
    }
    Ok(Receipt { order_id, total_cents: total_cents(&items)? })
}

fn total_cents(items: &[LineItem]) -> leveret::Result<i64> {
    items.iter().try_fold(0_i64, |total, item| {
        if item.price_cents < 0 {
            return Err(Error::non_retryable(format!("{} has a negative price", item.sku)));
        }
        let total = item.price_cents.checked_mul(item.quantity.into()).and_then(|line| line.checked_add(total));
        total.ok_or_else(|| Error::non_retryable("the total is too large"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use contract::testing::published;
    use leveret::testing::{Delivery, Host};

    fn order(sku: &str, price_cents: i64) -> Order {
        Order {
            order_id: "A-1".into(),
            note: None,
            items: vec![LineItem { sku: sku.into(), quantity: 2, price_cents }],
        }
    }

    #[test]
    fn an_order_gets_a_receipt() {
        let host = Host::new();
        process_order(order("MUG", 450)).unwrap();
        let [receipt] = &published::request_receipt(&host)[..] else { panic!("not exactly one receipt") };
        assert_eq!(receipt.payload.total_cents, 900);
        assert_eq!(receipt.options.message_id.as_deref(), Some("receipt-A-1"));
        assert_eq!(host.logs(), [(log::Level::Debug, "order A-1 comes to 900 cents".into())]);
    }

    #[test]
    fn a_backorder_succeeds_on_its_second_attempt() {
        let host = Host::new();
        assert!(process_order(order(BACKORDERED_SKU, 1)).unwrap_err().is_retryable());
        host.set_delivery(Delivery { attempt: 2, ..Delivery::default() });
        assert_eq!(process_order(order(BACKORDERED_SKU, 1)), Ok(()));
    }

    #[test]
    fn a_total_never_overflows() {
        assert_eq!(process_order(order("MUG", i64::MAX)), Err(Error::non_retryable("the total is too large")));
    }

    #[test]
    fn a_past_order_is_found() {
        assert_eq!(get_receipt(OrderQuery { order_id: "A-1001".into() }).unwrap().total_cents, 3300);
    }
}
