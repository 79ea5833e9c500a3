# A handler with no SDK. See docs/other-languages.md.
LEVERET ?= leveret
WIT_BINDGEN ?= wit-bindgen
WASM_TOOLS ?= wasm-tools
ZIG ?= zig

build/orders.wasm: handler.c leveret.toml ../../../contracts/orders.yaml
	$(LEVERET) wit --out build/wit
	$(WIT_BINDGEN) c build/wit --world orders --out-dir build
	$(ZIG) cc --target=wasm32-wasi -mexec-model=reactor -Os -s -Wall -Werror -Ibuild \
		handler.c build/orders.c build/orders_component_type.o -o build/module.wasm
	$(WASM_TOOLS) component new build/module.wasm -o $@.tmp
	mv $@.tmp $@
