//! Places an order, and looks up two receipts.

use std::error::Error;
use std::time::Duration;

use checkout::orders::{Client, GetReceiptCode, LineItem, Order, OrderQuery};
use leveret_client::{CallError, CallOptions, Declared, PublishOptions};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let url = std::env::var("AMQP_URL").unwrap_or_else(|_| "amqp://guest:guest@127.0.0.1:5672".into());
    let client = Client::builder()
        .defaults(PublishOptions { app_id: Some("checkout".into()), ..PublishOptions::default() })
        .intercept_publish(|publish, next| async move {
            let publisher = publish.publisher.clone();
            next.publish(publish).await.inspect(|()| println!("published {publisher}"))
        })
        .connect(url.parse()?)
        .await?;

    let mug = LineItem { sku: "MUG".into(), quantity: 2, price_cents: 450 };
    client.publish_order_placed(&Order::new("A-2001".into(), vec![mug])).await?;

    for order_id in ["A-1001", "B-404"] {
        let query = OrderQuery { order_id: order_id.into() };
        match client.call_get_receipt(&query).with(CallOptions::within(Duration::from_secs(60))).await {
            Ok(receipt) => println!("{} came to {} cents", receipt.order_id, receipt.total_cents),
            Err(CallError::Rpc(Declared { code: GetReceiptCode::OrderNotFound(data), message })) => {
                println!("{}: {message}", data.order_id);
            }
            Err(error) => return Err(error.into()),
        }
    }
    client.close().await;
    Ok(())
}
