//! `docs/commands.md` and the shell completions, against the binary's own help.

use std::collections::BTreeSet;
use std::process::Command;

use super::page::{Page, assert_none};
use crate::support::{Project, succeed};

fn help(command: &str) -> String {
    Project::empty().leveret(&format!("{command} -h")).succeeds().stdout
}

fn subcommands(help: &str) -> Vec<&str> {
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    listed.map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help").collect()
}

fn flags_in(text: &str) -> BTreeSet<String> {
    let words = text.split(|character: char| !character.is_alphanumeric() && character != '-');
    let is_flag = |word: &&str| word.starts_with('-') && word.contains(char::is_alphabetic);
    words.filter(is_flag).map(str::to_owned).collect()
}

/// Leaves out the descriptions, which may speak of other commands' flags.
fn flags_of(help: &str) -> BTreeSet<String> {
    let entries = help.lines().map(str::trim_start).filter(|line| line.starts_with('-'));
    entries.flat_map(|entry| flags_in(entry.split("  ").next().unwrap())).collect()
}

#[test]
fn the_commands_page_has_exactly_the_commands_and_flags_that_there_are() {
    let (page, top) = (Page::read("docs/commands.md"), help(""));
    let mut sections: Vec<_> = page.text.split("\n## ").skip(1).filter_map(|text| text.split_once('\n')).collect();
    let (_, everywhere) = sections.remove(0);
    let global = flags_of(&top);
    assert!(global.contains("--config") && global.is_subset(&flags_in(everywhere)), "{global:?}");
    assert_eq!(BTreeSet::from_iter(sections.iter().map(|(name, _)| *name)), BTreeSet::from_iter(subcommands(&top)));

    let mut faults = Vec::new();
    for (name, section) in sections {
        let own = help(name);
        let mut flags = flags_of(&own);
        for command in subcommands(&own).into_iter().map(|subcommand| format!("{name} {subcommand}")) {
            flags.extend(flags_of(&help(&command)));
            if !section.contains(&format!("`leveret {command}")) {
                faults.push(format!("docs/commands.md lacks `leveret {command}`"));
            }
        }
        let (real, written) = (&flags - &global, &flags_in(section) - &global);
        faults.extend(real.difference(&written).map(|flag| format!("docs/commands.md lacks {flag} under {name}")));
        faults.extend(written.difference(&real).map(|flag| format!("`leveret {name}` has no {flag}")));
    }
    assert_none(&faults);
}

#[test]
fn bash_completes_commands_flags_and_values() {
    let project = Project::empty();
    project.write("completions", project.leveret("completions bash").succeeds().stdout);
    let complete = r#"source completions; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                      _leveret leveret "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}""#;
    for (typed, offered) in [("roll", "rollback"), ("deploy --can", "--canary"), ("new --lang py", "python")] {
        let mut bash = Command::new("bash");
        bash.args(["-c", complete, "bash", "leveret"]).args(typed.split(' ')).current_dir(project.path(""));
        assert_eq!(succeed(&mut bash).trim(), offered);
    }
}
