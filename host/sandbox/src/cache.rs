//! Compiled code on disk.
//!
//! An entry is machine code that runs outside any sandbox, so the folder must be one that nobody else can
//! write to, and an entry is used only if it matches the checksum stored beside it.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::Component;

/// Above this many bytes the entries that were used longest ago are removed.
const CAPACITY: u64 = 1 << 30;
const CODE: &str = "cwasm";
const CHECKSUM: &str = "sha256";

#[derive(Debug)]
pub(crate) struct Cache {
    folder: PathBuf,
}

impl Cache {
    pub(crate) fn open(folder: &Path) -> io::Result<Self> {
        Ok(Self { folder: private_folder(folder)? })
    }

    pub(crate) fn get(&self, engine: &Engine, key: &str) -> wasmtime::Result<Component> {
        let path = self.folder.join(key).with_extension(CODE);
        let mut file = File::open(&path)?;
        ensure_trusted(&file.metadata()?)?;
        wasmtime::ensure!(
            fs::read(path.with_extension(CHECKSUM))? == checksum(&mut file)?.as_bytes(),
            "the entry is damaged"
        );
        // Only for eviction, and the folder may be read-only.
        let _ = file.set_modified(SystemTime::now());
        // Through the open file, since whoever can rename a folder above ours could put another at its path.
        let checked = PathBuf::from(format!("/dev/fd/{}", file.as_raw_fd()));
        #[allow(unsafe_code, reason = "wasmtime cannot check machine code")]
        // SAFETY: this user or root wrote the file, it is intact, and entries are replaced but never changed in place.
        unsafe {
            Component::deserialize_file(engine, checked)
        }
    }

    pub(crate) fn put(&self, key: &str, code: &[u8]) -> io::Result<()> {
        self.make_room(code.len() as u64)?;
        for (extension, bytes) in [(CODE, code), (CHECKSUM, checksum(code)?.as_bytes())] {
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(bytes)?;
            file.persist(self.folder.join(key).with_extension(extension))?;
        }
        Ok(())
    }

    fn make_room(&self, needed: u64) -> io::Result<()> {
        let mut entries: Vec<_> = fs::read_dir(&self.folder)?
            .filter_map(|entry| Some(entry.ok()?.path()))
            .filter(|path| path.extension().is_some_and(|extension| extension == CODE))
            .filter_map(|path| Some((fs::metadata(&path).ok()?, path)))
            .collect();
        entries.sort_by_key(|(metadata, _)| std::cmp::Reverse(metadata.mtime()));
        let mut size = needed;
        for (metadata, path) in entries {
            size += metadata.len();
            if size > CAPACITY {
                // Another host may have got there first.
                let _ = fs::remove_file(path.with_extension(CHECKSUM));
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

/// Makes a folder for code that the host will trust, and gives its real path. It fails if others can write to it.
pub fn private_folder(folder: &Path) -> io::Result<PathBuf> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let folder = folder.canonicalize()?;
    ensure_trusted(&fs::metadata(&folder)?)?;
    Ok(folder)
}

fn ensure_trusted(metadata: &fs::Metadata) -> io::Result<()> {
    let ours = [0, rustix::process::geteuid().as_raw()].contains(&metadata.uid());
    if ours && metadata.mode() & 0o022 == 0 { Ok(()) } else { Err(io::Error::other("another user can write to it")) }
}

fn checksum(mut bytes: impl Read) -> io::Result<String> {
    let (mut hasher, mut chunk) = (Sha256::new(), vec![0; 1 << 16]);
    loop {
        match bytes.read(&mut chunk)? {
            0 => return Ok(hex::encode(hasher.finalize())),
            read => hasher.update(&chunk[..read]),
        }
    }
}
