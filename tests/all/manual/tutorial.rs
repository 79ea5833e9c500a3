//! Follows `docs/tutorial.md`, block by block.
//!
//! | Block | Is taken as |
//! |---|---|
//! | `console` | Commands after `$ `, each with lines that it must print |
//! | `log` | Lines that `leveret dev` must come to log |
//! | `rust FILE` | Text that the file must hold |
//! | `diff FILE` | An edit to make |

use std::process::Command;

use rustix::process::Signal;

use super::page::{Block, Page};
use crate::support::{Process, Project, SdkProject, Value, leveret_binary, path_with_rabbitmq, wait_until};

/// What it lists may still be on its way.
const MAY_LAG: &str = "leveret dlq list";

struct Reader {
    folder: SdkProject,
    dev: Option<Process>,
}

impl Reader {
    fn follow(&mut self, Block { language, file, text, place }: &Block) {
        println!("{place}");
        match language.as_str() {
            "console" => {
                for step in format!("\n{text}").split("\n$ ").skip(1) {
                    let (line, expected) = step.split_once('\n').unwrap_or((step, ""));
                    self.enter(line, expected);
                }
            }
            "log" => text.lines().for_each(|line| self.wait_for_log(line)),
            "rust" => assert!(self.folder.read(file).contains(text), "{file} does not hold:\n{text}"),
            "diff" => self.edit(file, text),
            _ => panic!("a tutorial's block cannot be of the kind {language:?}"),
        }
    }

    fn enter(&mut self, line: &str, expected: &str) {
        if let Some(folder) = line.strip_prefix("cd ") {
            self.folder.folder.push(folder);
        } else if line == "leveret dev" {
            self.dev = Some(self.shell("exec leveret dev"));
        } else {
            wait_until(line, || {
                let output = self.shell(line).finish();
                let prints = |pattern| output.stdout.lines().chain(output.stderr.lines()).any(|it| fits(pattern, it));
                let shows_failure = expected.contains(r#""error":"#) || expected.contains(r#""code":"#);
                let as_written = output.code == Some(shows_failure.into()) && expected.lines().all(prints);
                assert!(as_written || (line.starts_with(MAY_LAG) && output.code == Some(0)), "{line}: {output:#?}");
                as_written
            });
        }
    }

    /// Runs a line in the surroundings that the harness gives `leveret`.
    fn shell(&self, line: &str) -> Process {
        let mut bash = Command::new("bash");
        for (name, value) in self.folder.command("").get_envs() {
            match value {
                Some(value) => bash.env(name, value),
                None => bash.env_remove(name),
            };
        }
        let path = format!("{}:{}", leveret_binary().parent().unwrap().display(), path_with_rabbitmq());
        Process::spawn(bash.args(["-c", line]).env("PATH", path).current_dir(&self.folder.folder), "")
    }

    fn wait_for_log(&self, pattern: &str) {
        let dev = self.dev.as_ref().expect("`leveret dev` comes before its log");
        dev.wait_for(pattern, || dev.logs().iter().any(|line| fits(pattern, &as_on_a_terminal(line))).then_some(()));
    }

    fn edit(&self, file: &str, diff: &str) {
        let without = |sign| -> String {
            diff.split_inclusive('\n').filter(|line| !line.starts_with(sign)).map(|line| &line[1..]).collect()
        };
        let (text, old, new) = (self.folder.read(file), without('+'), without('-'));
        assert_eq!(text.matches(&old).count(), 1, "places in {file} that hold:\n{old}");
        self.folder.write(file, text.replace(&old, &new));
    }
}

fn as_on_a_terminal(line: &Value) -> String {
    let shown = line.as_object().into_iter().flatten().filter_map(|(name, value)| {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        match name.as_str() {
            "timestamp" | "target" => None,
            "level" | "message" => Some(value),
            _ => Some(format!("{name}={value}")),
        }
    });
    Vec::from_iter(shown).join(" ")
}

/// `…` stands for any text, and the width of a gap does not count.
fn fits(pattern: &str, line: &str) -> bool {
    let [pattern, line] =
        [pattern, line].map(|text| format!("\n{}\n", Vec::from_iter(text.split_whitespace()).join(" ")));
    pattern.split('…').try_fold(line.as_str(), |rest, part| Some(rest.split_once(part)?.1)).is_some()
}

#[test]
fn the_tutorial_works_as_written() {
    let home = Project::empty();
    let mut reader = Reader { folder: SdkProject::at(home.path("")), dev: None };
    Page::read("docs/tutorial.md").blocks.iter().for_each(|block| reader.follow(block));

    let dev = reader.dev.unwrap();
    dev.signal(Signal::INT);
    dev.finish().succeeds();
}
