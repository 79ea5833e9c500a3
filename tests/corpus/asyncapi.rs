//! AsyncAPI documents from other people's tools.

use std::fs;

use crate::corpus;
use crate::support::{Project, succeed};

#[test]
fn every_document_imports_into_a_contract_that_passes_check_and_survives_an_export() {
    let documents: Vec<_> = fs::read_dir(corpus("asyncapi")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!documents.is_empty());
    for document in documents {
        println!("{}", document.display());
        let project = Project::empty();
        project.write("contract.yaml", succeed(project.command("asyncapi import").arg(&document)));
        let summary = project.leveret("check --contract contract.yaml").succeeds().stdout;
        assert!(["publisher", "consumer", "RPC"].iter().any(|role| summary.contains(role)), "{summary}");

        project.write("export.yaml", project.leveret("asyncapi export --contract contract.yaml").succeeds().stdout);
        project.leveret("asyncapi import export.yaml --out again.yaml").succeeds();
        assert_eq!(project.leveret("diff contract.yaml again.yaml").succeeds().stdout, "no changes\n");
    }
}
