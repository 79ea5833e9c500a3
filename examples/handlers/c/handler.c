// Prices an order and asks for its receipt, straight on the contract's WIT.

#include "orders.h"

typedef exports_contract_orders_process_order_order_t order_t;
typedef exports_contract_orders_process_order_handler_error_t handler_error_t;

static bool refuse(handler_error_t *error, const char *reason) {
  error->tag = LEVERET_HOST_ERRORS_HANDLER_ERROR_NON_RETRYABLE;
  // A copy, since the bindings free what a handler returns.
  orders_string_dup(&error->val.non_retryable, reason);
  return false;
}

static bool process(const order_t *order, handler_error_t *error) {
  contract_orders_publishers_receipt_t receipt = {.order_id = order->order_id, .total_cents = 0};
  for (size_t index = 0; index < order->items.len; index++) {
    const contract_orders_types_line_item_t *item = &order->items.ptr[index];
    int64_t line_cents;
    if (item->price_cents < 0) return refuse(error, "a price is negative");
    if (__builtin_mul_overflow(item->price_cents, (int64_t)item->quantity, &line_cents) ||
        __builtin_add_overflow(receipt.total_cents, line_cents, &receipt.total_cents)) {
      return refuse(error, "the total is too large");
    }
  }

  contract_orders_publishers_publish_error_t refusal;
  if (!contract_orders_publishers_request_receipt(&receipt, NULL, &refusal)) {
    contract_orders_publishers_publish_error_free(&refusal);
    return refuse(error, "the receipt could not be published");
  }
  return true;
}

bool exports_contract_orders_process_order_handle(order_t *order, handler_error_t *error) {
  bool succeeded = process(order, error);
  // The handler owns its payload, and the instance lives on for the next message.
  exports_contract_orders_process_order_order_free(order);
  return succeeded;
}
