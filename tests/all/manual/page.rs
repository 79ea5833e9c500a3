//! A Markdown file, as GitHub reads it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::support::{checkout, succeed};

#[derive(Default)]
pub struct Page {
    pub path: PathBuf,
    pub text: String,
    pub blocks: Vec<Block>,
    pub links: Vec<String>,
    pub anchors: Vec<String>,
}

/// A fenced block of code.
pub struct Block {
    pub language: String,
    /// What follows the language on the fence's line.
    pub file: String,
    pub text: String,
    /// `FILE:LINE`.
    pub place: String,
}

impl Page {
    /// Every page in the repository, but for the templates.
    pub fn all() -> Vec<Self> {
        let arguments = ["ls-files", "--cached", "--others", "--exclude-standard", "*.md", ":!*/templates/*"];
        succeed(Command::new("git").args(arguments).current_dir(checkout())).lines().map(Self::read).collect()
    }

    pub fn read(path: impl AsRef<Path>) -> Self {
        let (name, path) = (path.as_ref().display(), checkout().join(&path));
        let text = fs::read_to_string(&path).unwrap();
        let (mut page, mut inside) = (Self::default(), String::new());
        for (event, range) in Parser::new_ext(&text, Options::ENABLE_TABLES).into_offset_iter() {
            match event {
                Event::Start(Tag::Heading { .. }) => inside.clear(),
                Event::End(TagEnd::Heading(_)) => page.add_anchor(&inside),
                Event::Text(part) | Event::Code(part) => inside += &part,
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::CodeBlock(kind)) => {
                    let info = if let CodeBlockKind::Fenced(info) = &kind { info.as_ref() } else { "" };
                    let (language, file) = info.split_once(' ').unwrap_or((info, ""));
                    let place = format!("{name}:{}", text[..range.start].lines().count() + 1);
                    page.blocks.push(Block {
                        language: language.into(),
                        file: file.into(),
                        text: String::new(),
                        place,
                    });
                    inside.clear();
                }
                Event::End(TagEnd::CodeBlock) => page.blocks.last_mut().unwrap().text.clone_from(&inside),
                _ => {}
            }
        }
        Self { path, text, ..page }
    }

    fn add_anchor(&mut self, heading: &str) {
        let mut anchor = heading.to_lowercase().replace(' ', "-");
        anchor.retain(|character| character.is_alphanumeric() || "-_".contains(character));
        let mut spellings = std::iter::once(anchor.clone()).chain((1..).map(|repeat| format!("{anchor}-{repeat}")));
        self.anchors.extend(spellings.find(|spelling| !self.anchors.contains(spelling)));
    }
}

#[track_caller]
pub fn assert_none(faults: &[String]) {
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}
