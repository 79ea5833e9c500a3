# Each target installs the tools that it needs into $LEVERET_TOOLS (default ~/.cache/leveret), and builds there too.

# `$(WITH) TOOL,TOOL COMMAND` runs a command with those tools.
WITH := python3 scripts/tools.py
LEVERET_CORPUS ?= ../shared/corpus

.PHONY: help test corpus lint env

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /make \1\t/p' Makefile | expand -t 16

test: ## Run every test
	$(WITH) all cargo test --workspace --locked --no-fail-fast

corpus: ## Test against the public schemas and AsyncAPI documents in $LEVERET_CORPUS
	LEVERET_CORPUS="$$(cd "$(LEVERET_CORPUS)" && pwd)" \
		$(WITH) all cargo test --workspace --locked --features leveret-tests/corpus --test corpus

lint: ## Check formatting, lints and types, in every language
	$(WITH) wasm,python,node,npm scripts/lint.sh

env: ## Print shell exports for the tools: eval "$(make -s env)"
	@$(WITH) all
