//! What a WIT name becomes in each language. Where a binding generator names the thing, this is its rule.

use heck::{ToLowerCamelCase, ToSnakeCase, ToUpperCamelCase};

use super::Language;

const RUST_KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else enum extern \
    false final fn for gen if impl in let loop macro match mod move mut override priv pub ref return self static \
    struct super trait true try type typeof unsafe unsized use virtual where while yield";

const PYTHON_KEYWORDS: &str = "False None True and as assert async await break class continue def del elif else \
    except finally for from global if import in is lambda nonlocal not or pass raise return try while with yield";

const TYPESCRIPT_KEYWORDS: &str = "arguments await break case catch class const constructor continue debugger default \
    delete do else enum eval export extends false finally for function if implements import in instanceof interface \
    let new null package private protected prototype public return static super switch then this throw true try \
    typeof var void while with yield";

impl Language {
    /// The name of a function, a field or a module.
    pub(crate) fn value_name(self, wit: &str) -> String {
        self.escape(if self == Self::TypeScript { wit.to_lower_camel_case() } else { wit.to_snake_case() })
    }

    /// The name of a type.
    pub(crate) fn type_name(self, wit: &str) -> String {
        self.escape(wit.to_upper_camel_case())
    }

    fn escape(self, name: String) -> String {
        let keywords = match self {
            Self::Rust => RUST_KEYWORDS,
            Self::Python => PYTHON_KEYWORDS,
            Self::TypeScript => TYPESCRIPT_KEYWORDS,
        };
        if keywords.split(' ').any(|keyword| keyword == name) { name + "_" } else { name }
    }
}
