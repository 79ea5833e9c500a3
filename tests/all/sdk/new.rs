//! `leveret new`, `build` and `invoke`, in an empty folder outside the checkout.

use std::fs;
use std::time::SystemTime;

use crate::support::*;

in_each_language!(a_new_project_builds_runs_and_passes_its_own_checks);

fn a_new_project_builds_runs_and_passes_its_own_checks(language: Language) {
    let project = SdkProject::new("Shop_1", language);
    project.build();
    assert_eq!(project.pipe("check", "").succeeds().stderr, "");

    let priced = project.invoke("processOrder messages/order.json", "");
    assert_eq!(priced["published"][0]["payload"], json!({ "orderId": "A-1001", "totalCents": 500 }), "{priced}");
    assert_eq!(project.invoke("getQuote messages/quote.json", "")["response"], json!({ "priceCents": 250 }));
    assert_eq!(project.invoke("getQuote", json!({ "sku": "soup" }))["error"]["code"], "UNKNOWN_SKU");

    let report = project.tool(language.unit_tests());
    assert!(report.contains("2 passed") || report.contains("pass 2"), "{report}");
    let checks: &[&str] = match language {
        Language::Rust => &["cargo clippy --release --target wasm32-wasip2 -- -D warnings"],
        Language::Python => &["mypy", "ruff check src tests"],
        Language::TypeScript => &["tsc", "oxlint --deny-warnings src tests"],
    };
    for check in checks {
        project.tool(check);
    }

    project.tool("git init --quiet");
    let tracked = project.tool("git ls-files --others --exclude-standard");
    assert!(
        tracked.contains("contract.yaml") && !tracked.contains(".leveret") && !tracked.contains(".wasm"),
        "{tracked}"
    );
}

#[test]
fn a_build_touches_only_what_has_changed() {
    let project = SdkProject::new("steady", Language::Rust);
    let modified = || -> [SystemTime; 3] {
        [".leveret/sdk/src/lib.rs", ".leveret/wit/deps/contract/world.wit", "build/steady.wasm"]
            .map(|file| fs::metadata(project.folder.join(file)).unwrap().modified().unwrap())
    };
    project.build();
    let first = modified();
    project.build();
    assert_eq!(modified(), first);

    project.write(
        "contract.yaml",
        project.read("contract.yaml").replace(
            "sku: { type: string }\n        quantity",
            "sku: { type: string }\n        note: { type: string }\n        quantity",
        ),
    );
    project.build();
    let [sdk, wit, wasm] = modified();
    assert!(sdk == first[0] && wit > first[1] && wasm > first[2]);
    assert_eq!(fs::read_dir(project.folder.join("build")).unwrap().count(), 1);
}

#[test]
fn projects_of_one_name_that_share_a_target_folder_get_their_own_builds() {
    let [cheap, dear] = [(); 2].map(|()| SdkProject::new("twin", Language::Rust));
    dear.write("src/lib.rs", dear.read("src/lib.rs").replace("250", "999"));
    for (project, price) in [(cheap, 250), (dear, 999)] {
        project.build();
        assert_eq!(project.invoke("getQuote messages/quote.json", "")["response"]["priceCents"], price);
    }
}

#[test]
fn new_overwrites_nothing() {
    let project = Project::empty();
    project.write("shop/README.md", "mine");
    project.leveret("new shop").fails_with(&["README.md exists already"]);
    assert_eq!(project.read("shop/README.md"), "mine");
    assert!(!project.path("shop/contract.yaml").exists());
}
