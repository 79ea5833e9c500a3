//! One function for each consumer and RPC that `leveret.toml` gives this component.

use contract::{GetQuoteError, Order, Product, Quote, Receipt, publish};
use leveret::{Error, log};

leveret::contract!();

fn process_order(order: Order) -> leveret::Result<()> {
    // `Error::retryable` would give the message another run instead.
    let price = price_cents(&order.sku).ok_or_else(|| Error::non_retryable(format!("unknown SKU {}", order.sku)))?;
    let total_cents = price * order.quantity;
    log::info!("order {} comes to {total_cents} cents", order.order_id);
    publish::order_priced(&Receipt { order_id: order.order_id, total_cents })?;
    Ok(())
}

fn get_quote(product: Product) -> Result<Quote, GetQuoteError> {
    let price_cents = price_cents(&product.sku).ok_or_else(GetQuoteError::unknown_sku)?;
    Ok(Quote { price_cents })
}

fn price_cents(sku: &str) -> Option<u32> {
    match sku {
        "espresso" => Some(250),
        "latte" => Some(400),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use contract::testing::published;
    use leveret::testing::Host;

    #[test]
    fn an_order_is_priced() {
        let host = Host::new();
        process_order(Order { order_id: "A-1".into(), sku: "latte".into(), quantity: 2 }).unwrap();
        assert_eq!(published::order_priced(&host)[0].payload.total_cents, 800);
    }

    #[test]
    fn an_unknown_product_has_no_quote() {
        assert_eq!(get_quote(Product { sku: "soup".into() }), Err(GetQuoteError::unknown_sku()));
    }
}
