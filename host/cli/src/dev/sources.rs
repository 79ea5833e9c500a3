//! The files that a project is made from, and when they are saved.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use leveret_contract::Contract;
use leveret_worker::config::Config;

const INTERVAL: Duration = Duration::from_millis(150);
const GENERATED_FOLDERS: [&str; 3] = ["node_modules", "__pycache__", "target"];
/// Files that show their folder to be a cache, a Python environment or a host's state.
const MARKS_OF_GENERATED_FOLDERS: [&str; 4] = ["CACHEDIR.TAG", "pyvenv.cfg", "state.json", "session.url"];
/// Of what builds, editors and redirected logs leave among the sources.
const GENERATED_ENDINGS: [&str; 6] = [".wasm", ".tmp", ".log", ".out", "~", "#"];

/// Files and folders to watch.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Sources {
    /// What a reload reads.
    definitions: Vec<PathBuf>,
    /// By component: its `source`, or else its built file.
    components: BTreeMap<String, PathBuf>,
    /// Folders that handlers write to.
    written: Vec<PathBuf>,
    /// While the contract or the config cannot be read, there is no telling which file will mend it.
    surroundings: Vec<PathBuf>,
}

type Stamps = BTreeMap<PathBuf, (u64, u64, i64, i64)>;

/// How the files looked at one moment.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Snapshot {
    definitions: Stamps,
    components: BTreeMap<String, Stamps>,
    surroundings: Stamps,
}

impl Snapshot {
    pub fn has_definitions_of(&self, other: &Self) -> bool {
        self.definitions == other.definitions
    }

    /// Whether a component is built from the same files in both.
    pub fn builds_as(&self, other: &Self, component: &str) -> bool {
        self.has_definitions_of(other) && self.components.get(component) == other.components.get(component)
    }
}

impl Sources {
    pub fn of(config: &Config, contract: &Contract) -> Self {
        let schemas = contract.schema_files().into_iter().map(|file| config.contract.with_file_name(file));
        let middleware = config.all_middleware().map(|middleware| middleware.path.clone());
        let components = config.components.iter();
        let mounts = components.clone().flat_map(|(_, each)| &each.running.or_defaults().sandbox.grants.files);
        Self {
            definitions: [config.file.clone(), config.contract.clone()]
                .into_iter()
                .chain(schemas)
                .chain(middleware)
                .collect(),
            components: components
                .map(|(name, each)| (name.clone(), each.source.as_ref().unwrap_or(&each.path).clone()))
                .collect(),
            written: mounts.filter(|mount| mount.writable).filter_map(|mount| mount.path.canonicalize().ok()).collect(),
            surroundings: Vec::new(),
        }
    }

    /// These, and everything in the folders of the config and the contract.
    pub fn around(&self, config: &Path) -> Self {
        let files = self.definitions.iter().take(2).map(PathBuf::as_path).chain([config]);
        let mut surroundings: Vec<_> = files.map(|file| Path::new(".").join(file).with_file_name("")).collect();
        surroundings.sort();
        surroundings.dedup();
        Self { surroundings, ..self.clone() }
    }

    pub async fn snapshot(&self) -> Snapshot {
        let sources = self.clone();
        let looking = tokio::task::spawn_blocking(move || Snapshot {
            definitions: sources.stamps(&sources.definitions),
            components: sources.components.iter().map(|(name, path)| (name.clone(), sources.stamps([path]))).collect(),
            surroundings: sources.stamps(&sources.surroundings),
        });
        looking.await.unwrap_or_default()
    }

    /// Waits until the files differ from `earlier` and have come to rest.
    pub async fn settle_after(&self, earlier: &Snapshot) {
        let mut latest = earlier.clone();
        loop {
            tokio::time::sleep(INTERVAL).await;
            if std::mem::replace(&mut latest, self.snapshot().await) == latest && latest != *earlier {
                return;
            }
        }
    }

    fn stamps<'a>(&self, roots: impl IntoIterator<Item = &'a PathBuf>) -> Stamps {
        let (mut stamps, mut pending) = (Stamps::new(), Vec::from_iter(roots.into_iter().cloned()));
        while let Some(path) = pending.pop() {
            let Ok(file) = fs::metadata(&path) else { continue };
            if !file.is_dir() {
                stamps.insert(path, (file.ino(), file.len(), file.mtime(), file.mtime_nsec()));
                continue;
            }
            let entries = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
            pending.extend(entries.filter(|path| self.is_source(path)));
        }
        stamps
    }

    fn is_source(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with('.') {
            return false;
        }
        if !path.is_dir() {
            return !GENERATED_ENDINGS.iter().any(|ending| name.ends_with(ending)) && !is_own_output(path);
        }
        // A link to a folder may lead in a circle.
        !(path.is_symlink()
            || GENERATED_FOLDERS.contains(&&*name)
            || MARKS_OF_GENERATED_FOLDERS.iter().any(|mark| path.join(mark).exists())
            || path.canonicalize().is_ok_and(|path| self.written.contains(&path)))
    }
}

/// A log that is redirected into the project would start a build with each line, and each build adds a line.
fn is_own_output(path: &Path) -> bool {
    let Ok(file) = rustix::fs::stat(path) else { return false };
    let outputs = [rustix::fs::fstat(std::io::stdout()), rustix::fs::fstat(std::io::stderr())];
    outputs.iter().flatten().any(|output| (output.st_dev, output.st_ino) == (file.st_dev, file.st_ino))
}
