//! Reserves all of an order's items or none, and publishes which it was.

use std::collections::BTreeMap;

use contract::{Order, Reservation, Shortage, publish};
use leveret::database::Database;

leveret::contract!();

const MAIN: Database = Database::new("main");

fn reserve_stock(Order { order_id, items }: Order) -> leveret::Result<()> {
    let mut wanted = BTreeMap::<String, u32>::new();
    for item in items {
        *wanted.entry(item.sku).or_default() += item.quantity;
    }
    let (skus, quantities): (Vec<_>, Vec<_>) = wanted.clone().into_iter().unzip();

    // Every order locks its rows in the same order, so that two cannot deadlock.
    for row in MAIN.query("SELECT sku, available FROM stock WHERE sku = ANY ($1) ORDER BY sku FOR UPDATE", &[&skus])? {
        let (sku, available): (String, u32) = (row.get("sku")?, row.get("available")?);
        if wanted[&sku] <= available {
            wanted.remove(&sku);
        }
    }
    if !wanted.is_empty() {
        return Ok(publish::stock_short(&Shortage { order_id, skus: wanted.into_keys().collect() })?);
    }

    let reserve = "
        WITH reserved AS (
            INSERT INTO reservations SELECT $1, *, now() + '15 minutes' FROM unnest($2::text[], $3::integer[])
            RETURNING *
        )
        UPDATE stock SET available = available - quantity FROM reserved WHERE stock.sku = reserved.sku
        RETURNING held_until";
    let row = MAIN.query_first(reserve, &[&order_id, &skus, &quantities])?.ok_or("nothing was reserved")?;
    Ok(publish::stock_reserved(&Reservation { order_id, held_until: row.get("held_until")? })?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use contract::Item;
    use contract::testing::published;
    use leveret::database::{Answer, Error, Row};
    use leveret::testing::Host;

    fn order(items: &[(&str, u32)]) -> Order {
        let items = items.iter().map(|&(sku, quantity)| Item { sku: sku.into(), quantity }).collect();
        Order { order_id: "A-1".into(), items }
    }

    #[test]
    fn one_short_item_leaves_all_stock_alone() {
        let host = Host::new();
        host.on_sql(|_| Ok(Answer::Rows(vec![Row::new(&[("sku", &"MUG"), ("available", &3)])])));
        reserve_stock(order(&[("MUG", 2), ("UNKNOWN", 1), ("MUG", 2)])).unwrap();
        assert_eq!(published::stock_short(&host)[0].payload.skus, ["MUG", "UNKNOWN"]);
        assert_eq!(host.statements().len(), 1);
    }

    #[test]
    fn a_lost_connection_is_retried() {
        Host::new().on_sql(|_| Err(Error::connection()));
        assert!(reserve_stock(order(&[("MUG", 1)])).unwrap_err().is_retryable());
    }
}
