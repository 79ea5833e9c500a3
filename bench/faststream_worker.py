"""The FastStream contender: parse, validate, add up, and ack each message. Usage: faststream_worker.py PREFETCH"""

import asyncio
import os
import sys

from faststream import FastStream
from faststream.rabbit import Channel, RabbitBroker, RabbitQueue
from pydantic import BaseModel, Field


class LineItem(BaseModel):
    sku: str
    quantity: int = Field(ge=1, le=1000)
    price_cents: int = Field(alias="priceCents")


class Order(BaseModel):
    order_id: str = Field(alias="orderId", min_length=1)
    note: str | None = None
    total_cents: int = Field(alias="totalCents")
    items: list[LineItem] = Field(min_length=1)


# Its default logger writes two lines for each message, which no other contender does.
broker = RabbitBroker(os.environ["AMQP_URL"], logger=None)


@broker.subscriber(RabbitQueue("orders", declare=False), channel=Channel(prefetch_count=int(sys.argv[1])))
async def sum_order(order: Order) -> None:
    total = sum(item.quantity * item.price_cents for item in order.items)
    if total != order.total_cents:
        raise ValueError(f"the items add up to {total}")


asyncio.run(FastStream(broker, logger=None).run())
