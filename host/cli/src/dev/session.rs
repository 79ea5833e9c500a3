//! How other commands find a running `leveret dev`: a folder beside the config, with a locked file that names its broker.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use leveret_client::BrokerOptions;
use leveret_worker::config::BrokerConfig;

use crate::broker::parse_urls;

/// The running `leveret dev` of one config. Its lock goes with the process, however that ends.
pub struct Session {
    config: PathBuf,
    file: File,
}

/// Where a session's broker is.
pub struct Found {
    url: String,
    /// Known if the broker is the session's own.
    pub management_url: Option<String>,
}

impl Found {
    pub fn options(&self) -> Result<BrokerOptions> {
        Ok(BrokerConfig::default_options(&parse_urls([self.url.as_str()])?))
    }
}

impl Session {
    /// Each session starts with no accepted versions, and so runs what the sources say.
    pub fn begin(config: &Path) -> Result<Self> {
        let (folder, path) = (folder(config), url_file(config));
        let open = || {
            if !folder.exists() {
                DirBuilder::new().mode(0o700).create(&folder)?;
                fs::write(folder.join(".gitignore"), "*\n")?;
            }
            File::options().create(true).append(true).mode(0o600).open(&path)
        };
        let file = open().with_context(|| format!("cannot write {}", path.display()))?;
        // A command that looks for a session holds the lock for a moment.
        let locked =
            (0..10).any(|_| file.try_lock().inspect_err(|_| std::thread::sleep(Duration::from_millis(20))).is_ok());
        if !locked {
            bail!("`leveret dev` is already running for {}", config.display());
        }
        let session = Self { config: config.into(), file };
        session.clear().with_context(|| format!("cannot clear {}", folder.display()))?;
        Ok(session)
    }

    pub fn share(&mut self, url: &str, management_url: Option<&str>) -> Result<()> {
        let lines = Vec::from_iter([url].into_iter().chain(management_url)).join("\n");
        self.file.write_all(lines.as_bytes()).context("cannot note the broker's URL for other commands")
    }

    pub fn state_folder(config: &Path) -> PathBuf {
        folder(config).join("state")
    }

    /// The broker of the session that is running for this config, if one is. The user is told of it.
    pub fn find(config: &Path) -> Result<Option<Found>> {
        let Ok(file) = File::open(url_file(config)) else { return Ok(None) };
        if !matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)) {
            return Ok(None);
        }
        let text = io::read_to_string(file)?;
        let mut lines = text.lines().map(str::to_owned);
        let url = lines.next().context("`leveret dev` is starting or stopping; try again in a moment")?;
        eprintln!("note: this goes to the running `leveret dev`");
        Ok(Some(Found { url, management_url: lines.next() }))
    }

    fn clear(&self) -> io::Result<()> {
        self.file.set_len(0)?;
        match fs::remove_dir_all(Self::state_folder(&self.config)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // A typed URL may hold a password.
        let _ = self.clear();
    }
}

fn folder(config: &Path) -> PathBuf {
    config.with_extension("dev")
}

fn url_file(config: &Path) -> PathBuf {
    folder(config).join("session.url")
}
