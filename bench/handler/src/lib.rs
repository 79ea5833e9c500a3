//! The benchmark's handler: adds up an order, and refuses it if its total is wrong.

leveret::contract!();

fn sum_order(order: contract::Order) -> leveret::Result<()> {
    let total: i64 = order.items.iter().map(|item| i64::from(item.quantity) * item.price_cents).sum();
    if total != order.total_cents {
        return Err(leveret::Error::non_retryable(format!("the items add up to {total}")));
    }
    Ok(())
}
