//! What one component may use and reach.

use std::path::PathBuf;
use std::time::Duration;

use crate::HttpRule;

/// How a component is run.
#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    /// Its name in the config, for logs and errors.
    pub name: String,
    /// Where the config has it.
    pub section: Section,
    /// What it may use.
    pub limits: Limits,
    /// What it may reach.
    pub grants: Grants,
}

/// The part of the config that a component's settings are in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Section {
    /// `[components.NAME]`.
    Component,
    /// An entry of a list of middleware.
    Middleware,
}

impl Settings {
    /// Says that `what` was refused, and where the `line` of config that would allow it goes.
    pub(crate) fn denial(&self, what: &str, line: &str) -> String {
        let name = &self.name;
        match self.section {
            _ if self.grants.withheld => format!("{what} was denied, since a dry run reaches nothing outside"),
            Section::Component => format!("{what} was denied; to allow it, add {line} under [components.{name}]"),
            Section::Middleware => format!("{what} was denied; to allow it, add {line} to the middleware `{name}`"),
        }
    }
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
    /// Databases, by name.
    pub database: Vec<String>,
    /// Where it may send HTTP requests.
    pub http: Vec<HttpRule>,
    /// Authorities to trust for HTTPS beside the system's, as PEM text.
    pub http_ca: Option<String>,
    /// Its environment variables.
    pub env: Vec<(String, String)>,
    /// Its folders.
    pub files: Vec<Mount>,
    /// Whether [`Grants::withhold`] has been applied.
    pub withheld: bool,
}

impl Grants {
    /// Takes away whatever reaches a network or changes stored state. Publishing stays, since the caller does the sending.
    pub fn withhold(&mut self) {
        self.call.clear();
        self.database.clear();
        self.http.clear();
        self.files.iter_mut().for_each(|mount| mount.writable = false);
        self.withheld = true;
    }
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
