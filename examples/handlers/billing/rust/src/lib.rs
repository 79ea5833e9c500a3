//! Charges a card for each order, and publishes the receipt.

use std::time::Duration;

use contract::{Order, Receipt, publish};
use leveret::serde_json::Value;
use leveret::{Error, http, json, log};

leveret::contract!();

fn charge_order(order: Order) -> leveret::Result<()> {
    let response = http::post(format!("{}/charges", leveret::env("PAYMENTS_URL")?))
        // A delivery can come twice. With this key, the second request gets the first charge.
        .header("idempotency-key", &order.order_id)
        .json(&json!({ "amountCents": order.total_cents, "reference": order.order_id }))?
        .timeout(Duration::from_secs(5))
        .send()?;
    if response.status == 402 {
        return Err(Error::non_retryable(format!("the card for {} was declined", order.order_id)));
    }

    let charge: Value = response.error_for_status()?.json()?;
    let charge_id = charge["chargeId"].as_str().ok_or("the charge has no chargeId")?.to_owned();
    log::info!("charged {} as {charge_id}", order.order_id);
    publish::order_charged(&Receipt { order_id: order.order_id, charge_id, total_cents: order.total_cents })?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use contract::testing::published;
    use leveret::testing::Host;

    fn charge(host: &Host) -> leveret::Result<()> {
        host.set_env("PAYMENTS_URL", "https://payments.example");
        charge_order(Order { order_id: "A-1".into(), sku: "MUG".into(), quantity: 1, total_cents: 450 })
    }

    #[test]
    fn a_charge_gives_a_receipt() {
        let host = Host::new();
        host.on_http(|_| Ok(http::Response::new(201, r#"{ "chargeId": "ch_1" }"#)));
        charge(&host).unwrap();
        assert!(host.requests()[0].headers.contains(&("idempotency-key".into(), "A-1".into())));
        assert_eq!(published::order_charged(&host)[0].payload.charge_id, "ch_1");
    }

    #[test]
    fn a_failed_connection_is_retried() {
        let host = Host::new();
        host.on_http(|_| Err(http::Error::connection("refused")));
        assert!(charge(&host).unwrap_err().is_retryable());
    }
}
