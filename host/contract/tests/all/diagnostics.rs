//! Golden tests: each contract in `tests/ui` has its errors or warnings in a snapshot beside it.

use std::fs;
use std::path::Path;

use leveret_contract::Contract;
use leveret_contract::diagnostic::Severity;

#[test]
fn each_mistake_has_its_message() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/ui");
    let mut checked = 0;
    for entry in fs::read_dir(&folder).unwrap() {
        let file = entry.unwrap().file_name().into_string().unwrap();
        let Some(name) = file.strip_suffix(".yaml") else { continue };
        let diagnostics = match Contract::parse(&fs::read_to_string(folder.join(&file)).unwrap(), Path::new(&file)) {
            Ok(contract) => contract.warnings().clone(),
            Err(errors) => errors,
        };
        let has_errors = diagnostics.iter().any(|it| it.severity() == Severity::Error);
        assert_eq!(has_errors, !name.starts_with("warn"), "{file}:\n{diagnostics}");
        assert!(
            diagnostics.iter().all(|it| it.position().is_some() && it.to_string().contains("= help:")),
            "{diagnostics}"
        );
        insta::with_settings!({ snapshot_path => &folder, prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(name, diagnostics);
        });
        checked += 1;
    }
    assert!(checked > 0);
}
