//! What one component may use and reach.

use std::path::PathBuf;
use std::time::Duration;

use crate::HttpRule;

/// How a component is run.
#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    /// Its name in the config, for logs and errors.
    pub name: String,
    /// What it may use.
    pub limits: Limits,
    /// What it may reach.
    pub grants: Grants,
}

/// What each call and each instance may use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// Time for one call.
    pub timeout: Duration,
    /// Bytes of memory for one instance.
    pub memory: usize,
    /// Bytes that one call returns and publishes together.
    pub output: usize,
    /// Whether instances are used again.
    pub isolation: Isolation,
}

/// What two messages may share.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Isolation {
    /// An instance, one after the other.
    #[default]
    Instance,
    /// Nothing.
    Message,
}

/// What a component may reach. The default is nothing.
#[derive(Clone, Default, PartialEq)]
pub struct Grants {
    /// Publishers, by name.
    pub publish: Vec<String>,
    /// RPCs, by name.
    pub call: Vec<String>,
    /// Where it may send HTTP requests.
    pub http: Vec<HttpRule>,
    /// Authorities to trust for HTTPS beside the system's, as PEM text.
    pub http_ca: Option<String>,
    /// Its environment variables.
    pub env: Vec<(String, String)>,
    /// Its folders.
    pub files: Vec<Mount>,
}

impl std::fmt::Debug for Grants {
    // The environment holds secrets.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Grants").finish_non_exhaustive()
    }
}

/// A folder of the host that a guest can see.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mount {
    /// Where it is.
    pub path: PathBuf,
    /// Where the guest finds it.
    pub at: String,
    /// Whether the guest may change it.
    pub writable: bool,
}
