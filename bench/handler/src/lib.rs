//! The benchmark's handlers. Each adds up an order and refuses it if its total is wrong; most then do one thing more.

use contract::{Order, Total, publish};
use leveret::database::Database;
use leveret::{Error, Result, http};

leveret::contract!();

fn sum_order(order: Order) -> Result<()> {
    checked_total(&order).map(drop)
}

fn forward_order(order: Order) -> Result<()> {
    Ok(publish::order_summed(&Total { total_cents: checked_total(&order)?, order_id: order.order_id })?)
}

fn retry_order(order: Order) -> Result<()> {
    // Not the last digit, which is even more often than odd.
    if checked_total(&order)? / 10 % 10 == 0 { Err(Error::retryable("the warehouse is busy")) } else { Ok(()) }
}

fn charge_order(order: Order) -> Result<()> {
    let total = checked_total(&order)?;
    http::post(leveret::env("PAYMENTS_URL")?).body(total.to_string()).send()?.error_for_status()?;
    Ok(())
}

fn store_order(order: Order) -> Result<()> {
    let total = checked_total(&order)?;
    Database::new("main").execute("INSERT INTO orders VALUES ($1, $2)", &[&order.order_id, &total])?;
    Ok(())
}

fn checked_total(order: &Order) -> Result<i64> {
    let total = order.items.iter().map(|item| i64::from(item.quantity) * item.price_cents).sum();
    if total == order.total_cents {
        Ok(total)
    } else {
        Err(Error::non_retryable(format!("the items add up to {total}")))
    }
}
