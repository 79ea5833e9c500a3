#!/usr/bin/env bash
# The whole fault suite on each RabbitMQ, and then its table. `make chaos` runs it with the tools installed.
# Usage: chaos.sh SEED [FILTER...], where an empty seed stands for a random one.
set -euo pipefail
cd "$(dirname "$0")/.."

LEVERET_SEED=${1:-$RANDOM}
LEVERET_FAULT_TABLE=$(mktemp)
export LEVERET_SEED LEVERET_FAULT_TABLE
shift
trap 'rm "$LEVERET_FAULT_TABLE"' EXIT
echo "Seed $LEVERET_SEED"

suite() {
  cargo test --workspace --locked --features leveret-tests/chaos --test chaos -- --show-output "$@"
}

status=0
LEVERET_RABBITMQ=4.2 suite "$@" || status=1
# The soak measures the host, so one broker is enough for it.
LEVERET_RABBITMQ=3.13 suite --skip soak "$@" || status=1

echo "| Fault | RabbitMQ | Queue | Sent | Handled | Dead-lettered | Queued | Deleted | Duplicated | Lost |"
echo "|---|---|---|--:|--:|--:|--:|--:|--:|--:|"
sort "$LEVERET_FAULT_TABLE"
echo "To repeat: make chaos SEED=$LEVERET_SEED"
exit "$status"
