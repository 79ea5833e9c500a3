//! Lets a message through only if its `x-tenant` header names one of the tenants in `TENANTS`,
//! and gives the handler that name as the context value `tenant`.

// Outside this repository, `leveret wit --middleware` writes the WIT, and `path` can go.
wit_bindgen::generate!({ path: "../../../wit", world: "middleware" });

use std::collections::HashSet;
use std::sync::LazyLock;

use exports::leveret::host::hooks::{Answer, Guest, Outcome};
use leveret::host::logging::{Level, log};
use leveret::host::publishing::HeaderValue;
use leveret::host::{chain, delivery};

const HEADER: &str = "x-tenant";

static TENANTS: LazyLock<HashSet<String>> = LazyLock::new(|| {
    let list = std::env::var("TENANTS").unwrap_or_default();
    list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(String::from).collect()
});

struct TenantCheck;

export!(TenantCheck);

impl Guest for TenantCheck {
    fn before() -> Option<Answer> {
        let refusal = match delivery::header(HEADER) {
            Some(HeaderValue::Text(tenant)) if TENANTS.contains(&tenant) => {
                chain::set_context("tenant", &tenant);
                return None;
            }
            Some(HeaderValue::Text(tenant)) => format!("the tenant {tenant:?} is not in TENANTS"),
            _ => format!("the message has no text in its {HEADER} header"),
        };
        Some(Answer::NonRetryable(refusal))
    }

    fn after(outcome: Outcome) -> Option<Answer> {
        if !matches!(outcome, Outcome::Handled(_) | Outcome::RpcError(_)) {
            log(Level::Warn, &format!("a message of tenant {} failed", delivery::context("tenant")?));
        }
        None
    }
}
