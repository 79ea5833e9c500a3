#!/usr/bin/env bash
# Formatting, lints and types for every language in the repository. `make lint` runs it with the tools installed.
set -euo pipefail
cd "$(dirname "$0")/.."

# Templates hold placeholders; the tests of `leveret new` check what they become.
sources() { git ls-files --cached --others --exclude-standard -- "$@" | sed '\,/templates/,d'; }

step() {
  echo "+ $*"
  "$@"
}

lint_host() {
  step cargo fmt --all --check
  step cargo clippy --workspace --all-targets --locked --features leveret-tests/corpus,leveret-tests/chaos -- -D warnings
}

# Projects on an SDK cannot be checked without what `leveret build` writes into them.
write_bindings() {
  # With `--examples`, features resolve as they do for tests, so no dependency is built twice.
  step cargo build --workspace --bins --examples --locked
  for config in $(grep -l '^source = ' $(sources '*leveret.toml')); do
    step leveret build --bindings-only --config "$config"
  done
}

lint_guests() {
  write_bindings
  for config in $(sources 'tests/guests/*/leveret.toml'); do
    step leveret wit --config "$config" --out "$(dirname "$config")/wit"
  done
  for manifest in $(sources 'bench/handler/Cargo.toml' 'examples/*Cargo.toml' ':!examples/client' 'guest-sdk/*Cargo.toml' 'tests/*/Cargo.toml'); do
    step cargo fmt --manifest-path "$manifest" --check
    clippy=(cargo clippy --manifest-path "$manifest" --target-dir "$LEVERET_GUEST_TARGET_DIR" --release)
    step "${clippy[@]}" --target wasm32-wasip2 -- -D warnings
    # Unit tests run natively.
    step "${clippy[@]}" --all-targets -- -D warnings
  done
}

lint_python() {
  write_bindings
  step ruff format --check
  step ruff check
  # One run for each project, since several have a module of the same name.
  for project in $(sources '*.py' ':!tests' ':!*/tests/*' | sed -E 's,^(guest-sdk/python)/.*,\1,; s,/[^/]*\.py$,,' | sort -u); do
    MYPYPATH="$project/../.leveret/python" step mypy --exclude /tests/ --exclude "^$project/python/" "$project"
  done
}

lint_typescript() {
  write_bindings
  for project in $(sources '*tsconfig.json'); do
    step oxlint --deny-warnings "$(dirname "$project")"
    step tsc --noEmit --project "$project"
  done
}

for language in ${*:-host guests python typescript}; do
  "lint_$language"
done
