# Each target installs the tools that it needs into $LEVERET_TOOLS (default ~/.cache/leveret), and builds there too.

# `$(WITH) TOOL,TOOL COMMAND` runs a command with those tools.
WITH := python3 scripts/tools.py
LEVERET_CORPUS ?= ../shared/corpus
# End-to-end tests spend part of their time waiting for the broker.
export RUST_TEST_THREADS ?= $(shell echo $$(($$(getconf _NPROCESSORS_ONLN) + 2)))

.PHONY: help demo test chaos corpus lint bench bench-swap bench-latency bench-consumers bench-commands check-install env

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /make \1\t/p' Makefile | expand -t 16

demo: ## Send real messages through the Rust example on a private RabbitMQ, and swap it live
	$(WITH) wasm,rabbitmq-4.2 python3 scripts/demo.py

test: ## Run every test
	$(WITH) all cargo test --workspace --locked --no-fail-fast

chaos: ## Run every fault on RabbitMQ 4.2 and 3.13, and account for each message; takes SEED= and ARGS=
	$(WITH) all scripts/chaos.sh "$(SEED)" $(ARGS)

corpus: ## Test against the public schemas and AsyncAPI documents in $LEVERET_CORPUS
	LEVERET_CORPUS="$$(cd "$(LEVERET_CORPUS)" && pwd)" \
		$(WITH) all cargo test --workspace --locked --features leveret-tests/corpus --test corpus

check-install: ## Install from git and from the packaged crates, and handle a message with each binary
	$(WITH) wasm,rabbitmq-4.2 python3 scripts/check_install.py

lint: ## Check formatting, lints and types, in every language
	$(WITH) wasm,python,node,npm scripts/lint.sh

bench: ## Compare Leveret with other workers; ARGS=--help lists the options
	PYTHONPATH=scripts $(WITH) wasm,rabbitmq-4.2,node,npm,python python bench/run.py $(ARGS)
	$(if $(ARGS),,$(MAKE) bench-swap bench-latency bench-consumers bench-commands)

bench-swap: ## Only measure the pause of a live swap; ARGS=--help lists the options
	PYTHONPATH=scripts $(WITH) wasm,rabbitmq-4.2,node,npm,python python3 bench/swap.py $(ARGS)

bench-latency: ## Only measure start-up, single calls and idling; ARGS=--help lists the options
	PYTHONPATH=scripts $(WITH) wasm,rabbitmq-4.2,node,npm python3 bench/latency.py $(ARGS)

bench-consumers: ## Only measure 100 consumers in one host, and two hosts on one queue; ARGS=--help lists the options
	PYTHONPATH=scripts $(WITH) wasm,rabbitmq-4.2 python3 bench/consumers.py $(ARGS)

bench-commands: ## Only time the commands and the client, on small and large inputs; ARGS=--help lists the options
	PYTHONPATH=scripts $(WITH) wasm,rabbitmq-4.2,node,npm,python python3 bench/commands.py $(ARGS)

env: ## Print shell exports for the tools: eval "$(make -s env)"
	@$(WITH) all
