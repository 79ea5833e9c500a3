"""Contracts of any size. Each message has a schema of its own, a publisher and a consumer.

The layouts are those that would make a naive routing walk quadratic, and the last has a mistake in every consumer.
"""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    """How the consumers are arranged."""

    name: str
    shares_a_queue: bool = False
    is_faulty: bool = False


LAYOUTS = [
    Layout("a queue each"),
    Layout("one shared queue", shares_a_queue=True),
    Layout("an error each", is_faulty=True),
]

MESSAGE = """\
  event{index}:
    payload:
      type: object
      required: [id, lines{index}]
      properties:
        id: {{ type: string, format: uuid }}
        state: {{ enum: [new, paid, state-{index}] }}
        lines{index}:
          type: array
          items:
            type: object
            required: [sku]
            properties:
              sku: {{ type: string, minLength: 1 }}
              quantity: {{ type: integer, minimum: 1, maximum: {index} }}"""


def contract(layout: Layout, size: int) -> str:
    """The contract's text."""
    indices = range(1, size + 1)
    queues = [1] if layout.shares_a_queue else indices
    lines = ["name: large", "exchanges: { events: {}, dlx: {} }", "messages:"]
    lines += [MESSAGE.format(index=index) for index in indices]
    lines.append("queues:")
    for index in queues:
        lines.append(f"  work-{index}: {{ deadLetter: {{ exchange: dlx }}, retry: {{ mode: ttl-backoff }} }}")
        lines.append(f"  dead-{index}: {{}}")
    lines.append("bindings:")
    for index in indices:
        queue = 1 if layout.shares_a_queue else index
        lines.append(f"  dead{index}: {{ queue: dead-{queue}, exchange: dlx, routingKey: shop.event{index}.# }}")
    lines += [
        f"  retried{index}: {{ queue: dead-{index}, exchange: dlx, routingKey: work-{index} }}" for index in queues
    ]
    lines.append("publishers:")
    for index in indices:
        lines.append(f"  send{index}: {{ exchange: events, routingKey: shop.event{index}.new, message: event{index} }}")
    lines.append("consumers:")
    for index in indices:
        name = f"{'wrok' if layout.is_faulty else 'work'}-{1 if layout.shares_a_queue else index}"
        lines.append(f"  on{index}: {{ event: send{index}, queue: {name}, routingKey: shop.event{index}.* }}")
    return "\n".join(lines) + "\n"
