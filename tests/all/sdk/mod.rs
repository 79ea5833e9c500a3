//! Handlers written on the SDKs, from `leveret new` to a running worker.

/// Makes a test of each function for each language.
macro_rules! in_each_language {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::support::Language;

            #[test]
            fn rust() {
                super::$test(Language::Rust);
            }

            #[test]
            fn python() {
                super::$test(Language::Python);
            }

            #[test]
            fn typescript() {
                super::$test(Language::TypeScript);
            }
        }
    )*};
}

mod billing;
mod database;
mod examples;
mod mistakes;
mod new;
mod probe;
mod server;
