//! Writes that leave an unchanged file alone, since compilers and a running host go by modification times.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use leveret_codegen::GeneratedFile;

/// Brings a folder's generated files up to date.
pub(super) fn update(folder: &Path, files: &[GeneratedFile]) -> Result<()> {
    // The tools read every package there, so one left by another version of Leveret would be read too.
    for entry in fs::read_dir(folder.join("wit/deps")).into_iter().flatten().flatten() {
        let path = entry.path();
        if !files.iter().any(|file| folder.join(&file.path).starts_with(&path)) {
            let removed = if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) };
            removed.with_context(|| format!("cannot remove {}", path.display()))?;
        }
    }
    files.iter().try_for_each(|file| replace(&folder.join(&file.path), file.text.as_bytes()))
}

/// Gives a file this content. A reader sees the old content or the new, never a part.
pub(super) fn replace(path: &Path, content: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == content) {
        return Ok(());
    }
    let draft = path.with_added_extension(format!("{}.tmp", std::process::id()));
    let written = path
        .parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(&draft, content))
        .and_then(|()| fs::rename(&draft, path));
    written.inspect_err(|_| drop(fs::remove_file(&draft))).with_context(|| format!("cannot write {}", path.display()))
}

/// Reads and removes what a tool has written.
pub(super) fn take(path: &Path) -> Result<Vec<u8>> {
    let content = fs::read(path).and_then(|content| fs::remove_file(path).map(|()| content));
    content.with_context(|| format!("cannot read {}", path.display()))
}
