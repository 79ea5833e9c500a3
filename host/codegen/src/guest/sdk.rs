//! The SDKs' sources, which travel inside the binary.

use super::Language;

/// The interfaces of `leveret:host` that the SDKs wrap.
pub(super) const HOST_INTERFACES: [&str; 6] = ["errors", "delivery", "publishing", "calling", "database", "logging"];

/// `"source folder" => "destination folder": [names]`, as pairs of a destination and its text.
macro_rules! embed {
    ($($source:literal => $destination:literal: [$($name:literal),* $(,)?],)* $(and $extra:expr)?) => {
        &[$($((concat!($destination, $name), include_str!(concat!("../../sdk/", $source, $name))),)*)* $($extra)?]
    };
}

pub(super) fn files(language: Language) -> &'static [(&'static str, &'static str)] {
    match language {
        Language::Rust => embed! {
            "rust/src/" => "sdk/src/": [
                "call.rs", "delivery.rs", "error.rs", "glue.rs", "http/mod.rs", "http/wasi.rs", "lib.rs", "logging.rs",
                "publish.rs", "testing.rs",
            ],
            "rust/src/database/" => "sdk/src/database/": ["convert.rs", "mod.rs"],
            // Under another name, since `cargo package` leaves out a folder that holds a `Cargo.toml`.
            and ("sdk/Cargo.toml", include_str!("../../sdk/rust/manifest.toml"))
        },
        Language::Python => embed! {
            "python/" => "python/leveret/": [
                "__init__.py", "_delivery.py", "_errors.py", "_host.py", "_values.py", "http.py", "py.typed",
                "database.py", "testing.py",
            ],
            "python/_guest/" => "python/leveret/_guest/": [
                "__init__.py", "check.py", "exchange.py", "handler.py", "host.py", "loop.py", "snapshot.py", "sql.py",
                "wit.py",
            ],
            "wasi/" => "wit/deps/wasi-": ["clocks.wit", "http.wit", "io.wit"],
        },
        Language::TypeScript => embed! {
            "typescript/" => "sdk/": [
                "console.ts", "database.ts", "errors.ts", "fetch.ts", "host.ts", "index.ts", "json.ts", "testing.ts",
            ],
            "typescript/guest/" => "sdk/guest/": [
                "bundle.ts", "check.ts", "handler.ts", "host.ts", "prelude.ts", "sql.ts", "unfinished.ts", "wit.d.ts",
            ],
            "wasi/" => "wit/deps/wasi-": ["cli.wit"],
        },
    }
}

/// What an SDK calls of WASI, besides what its language's runtime imports anyway.
pub(super) fn wasi_imports(language: Language) -> &'static [&'static str] {
    match language {
        Language::Rust => &[],
        Language::Python => &["wasi:clocks/monotonic-clock@0.2.0", "wasi:http/outgoing-handler@0.2.0"],
        Language::TypeScript => &["wasi:cli/environment@0.2.10"],
    }
}
