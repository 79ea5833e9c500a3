//! The state folder: which version of each component was last accepted, and those versions' files.
//!
//! ```text
//! state.json            replaced atomically, after the files that it names are on disk
//! versions/HEX.wasm     named by SHA-256
//! lock                  held by the host that may write here
//! ```

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use bytes::Bytes;
use leveret_sandbox::Digest;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;
/// The active version, and those that `rollback` can return to.
const KEPT_VERSIONS: usize = 6;

/// One component's past.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Record {
    /// Digests, with the active version last.
    pub(super) accepted: Vec<String>,
    /// The digest of the component's own file when that was last accepted or rolled back. While the file
    /// stays the same, it is not a new version.
    pub(super) file: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct State {
    format: u32,
    components: BTreeMap<String, Record>,
}

/// The state folder cannot be understood.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}; to start from the components' own files, delete it", path.display())]
pub struct StateError {
    path: PathBuf,
    cause: String,
}

pub(crate) struct Store {
    folder: PathBuf,
    /// Without it the folder is only read, and changes last as long as the process.
    lock: OnceLock<File>,
    /// Present while another host has the lock: by component, the files that the folder may lack.
    unsaved: Mutex<Option<HashMap<String, Bytes>>>,
    records: Mutex<BTreeMap<String, Record>>,
}

impl Record {
    pub(crate) fn active(&self) -> Option<&str> {
        self.accepted.last().map(String::as_str)
    }

    pub(super) fn accept(&mut self, digest: Digest) {
        let digest = digest.to_string();
        self.accepted.retain(|earlier| *earlier != digest);
        self.accepted.push(digest);
        self.accepted.drain(..self.accepted.len().saturating_sub(KEPT_VERSIONS));
    }
}

impl Store {
    pub(crate) fn open(folder: &Path) -> Result<Self, StateError> {
        let lock = lock(folder);
        let contended = lock.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock);
        if let Err(error) = &lock {
            let until = if contended { "until that one stops, " } else { "" };
            tracing::warn!(
                folder = %folder.display(),
                %error,
                "cannot use the state folder (`state`, or LEVERET_STATE_DIR), so {until}this host takes no control \
                 commands and keeps no record of its swaps"
            );
        }
        let path = folder.join("state.json");
        let records = match fs::read(&path) {
            Ok(text) => parse(&text).map_err(|cause| StateError { path, cause })?,
            Err(error) if error.kind() == io::ErrorKind::NotFound || lock.is_err() => BTreeMap::new(),
            Err(error) => return Err(StateError { path, cause: error.to_string() }),
        };
        let (lock, unsaved) = (lock.map(OnceLock::from).unwrap_or_default(), contended.then(HashMap::new).into());
        Ok(Self { folder: folder.into(), lock, unsaved, records: records.into() })
    }

    /// Whether the folder is another host's, and may come free.
    pub(crate) fn is_contended(&self) -> bool {
        self.unsaved.lock().is_some()
    }

    /// Takes the folder over if it is free, and writes down what this host has accepted. This blocks.
    pub(crate) fn claim(&self) -> io::Result<()> {
        let lock = lock(&self.folder)?;
        let (records, unsaved) = (self.records.lock().clone(), self.unsaved.lock().clone());
        for wasm in unsaved.iter().flat_map(HashMap::values) {
            replace(&self.file_of(&Digest::of(wasm).to_string()), wasm)?;
        }
        self.save(&records)?;
        self.lock.get_or_init(|| lock);
        *self.unsaved.lock() = None;
        Ok(())
    }

    /// Whether this is the one host that may write to the folder.
    pub(crate) fn is_owner(&self) -> bool {
        self.lock.get().is_some()
    }

    pub(crate) fn record(&self, component: &str) -> Record {
        self.records.lock().get(component).cloned().unwrap_or_default()
    }

    /// An accepted version's file. This blocks.
    pub(super) fn read(&self, digest: &str) -> io::Result<Vec<u8>> {
        let wasm = fs::read(self.file_of(digest))?;
        if Digest::of(&wasm).to_string() == digest { Ok(wasm) } else { Err(io::Error::other("it is damaged")) }
    }

    /// Replaces some records, all or none, and stores the new active versions' files. This blocks.
    pub(super) fn write(&self, changes: Vec<Change>) -> io::Result<()> {
        let before = self.records.lock().clone();
        let mut records = before.clone();
        for Change { component, record, wasm } in changes {
            if let Some((digest, wasm)) = record.active().zip(wasm) {
                if self.is_owner() {
                    replace(&self.file_of(digest), &wasm)?;
                } else if let Some(unsaved) = &mut *self.unsaved.lock() {
                    unsaved.insert(component.clone(), wasm);
                }
            }
            records.insert(component, record);
        }
        records.retain(|_, record| record.active().is_some());
        if self.is_owner() && records != before {
            self.save(&records)?;
        }
        *self.records.lock() = records;
        Ok(())
    }

    /// Holds on to a record that could not be written, so that a reload goes by it and the next write has it.
    pub(super) fn remember(&self, component: &str, record: Record) {
        self.records.lock().insert(component.into(), record);
    }

    fn save(&self, records: &BTreeMap<String, Record>) -> io::Result<()> {
        let state = State { format: FORMAT, components: records.clone() };
        replace(&self.folder.join("state.json"), &serde_json::to_vec_pretty(&state)?)?;
        let digests = records.values().flat_map(|record| &record.accepted);
        let kept: HashSet<_> = digests.map(|digest| self.file_of(digest)).collect();
        // What is left over only takes room, and goes next time.
        for file in fs::read_dir(self.folder.join("versions")).into_iter().flatten().flatten() {
            if !kept.contains(&file.path()) {
                let _ = fs::remove_file(file.path());
            }
        }
        Ok(())
    }

    fn file_of(&self, digest: &str) -> PathBuf {
        let hex: String = digest.trim_start_matches("sha256:").chars().filter(char::is_ascii_hexdigit).collect();
        self.folder.join("versions").join(hex + ".wasm")
    }
}

/// A component's new record, with its active version's file if that is not stored yet.
pub(crate) struct Change {
    pub(super) component: String,
    pub(super) record: Record,
    pub(super) wasm: Option<Bytes>,
}

fn lock(folder: &Path) -> io::Result<File> {
    if !folder.exists() {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        fs::write(folder.join(".gitignore"), "*\n")?;
    }
    DirBuilder::new().recursive(true).mode(0o700).create(folder.join("versions"))?;
    let lock = File::create(folder.join("lock"))?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => Err(io::Error::new(io::ErrorKind::WouldBlock, "another host is using it")),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

fn parse(text: &[u8]) -> Result<BTreeMap<String, Record>, String> {
    #[derive(Deserialize)]
    struct Head {
        format: u32,
    }
    let damaged = |error| format!("it is damaged ({error})");
    match serde_json::from_slice::<Head>(text).map_err(damaged)?.format {
        FORMAT => Ok(serde_json::from_slice::<State>(text).map_err(damaged)?.components),
        other => Err(format!("it has format {other}, from a newer Leveret, and this one reads format {FORMAT}")),
    }
}

/// After a crash or a power cut, the file is either all old or all new.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut draft = tempfile::NamedTempFile::with_prefix_in("draft-", folder)?;
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    File::open(folder)?.sync_all()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_opens() {
        let text = br#"{"format": 1, "components": {"billing": {"accepted": ["sha256:aa", "sha256:bb"], "file": "sha256:cc"}}}"#;
        let record = &parse(text).unwrap()["billing"];
        assert_eq!((record.active(), record.file.as_deref()), (Some("sha256:bb"), Some("sha256:cc")));
    }

    #[test]
    fn a_later_format_is_refused_by_name() {
        assert!(parse(br#"{"format": 2, "components": []}"#).unwrap_err().contains("format 2"));
    }
}
