//! `leveret.toml`: one deployment's broker, components, limits and grants.

mod broker;
mod component;
mod database;
mod dev;
mod flow;
mod middleware;
mod reader;
mod references;
mod registry;
mod rollout;
mod sandbox;
mod syntax;
mod values;
mod variables;

use std::collections::HashMap;
use std::env;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use indexmap::IndexMap;
use leveret_contract::diagnostic::{Diagnostic, Diagnostics, Source};
use leveret_contract::types::{squash, wit_name};
use toml::de::DeTable;

pub use self::broker::BrokerConfig;
pub use self::component::{ComponentConfig, ConsumerOptions, Prefetch, Running};
pub use self::database::{DatabaseConfig, DeduplicateConfig, IsolationLevel, KeySource, Storage, Transactions};
pub use self::flow::FlowLimits;
pub use self::middleware::MiddlewareConfig;
pub use self::reader::Deferred;
use self::reader::{Reader, Table};
pub use self::references::no_such;
use self::references::{References, Role};
pub use self::registry::RegistryConfig;
pub use self::rollout::{CanaryPolicy, Rollout};
use self::values::{address, duration, size};
pub use crate::oci::Reference;

/// A loaded config. Its paths are already joined to the file's folder.
#[derive(Debug, Clone)]
pub struct Config {
    /// The file that it was read from.
    pub file: PathBuf,
    /// The contract's file.
    pub contract: PathBuf,
    /// The folder of accepted versions, and of the control socket.
    pub state: PathBuf,
    /// How to reach the broker.
    pub broker: BrokerConfig,
    /// Where `/healthz` and `/readyz` are served, if anywhere.
    pub admin: Deferred<Option<SocketAddr>>,
    /// What holds for the whole host.
    pub host: Deferred<HostConfig>,
    /// How components are pulled.
    pub registry: Deferred<RegistryConfig>,
    /// Databases by name.
    pub databases: IndexMap<String, Deferred<DatabaseConfig>>,
    /// What runs around every handler, outermost first.
    pub middleware: Vec<MiddlewareConfig>,
    /// Components by name.
    pub components: IndexMap<String, ComponentConfig>,
    source: Source,
    references: References,
}

/// What holds for the whole host.
#[derive(Debug, Clone, PartialEq)]
pub struct HostConfig {
    /// The folder of compiled code.
    pub cache: Option<PathBuf>,
    /// Bytes for all guests together, if not the default.
    pub guest_memory: Option<usize>,
    /// Bytes of a body, after decompression.
    pub body: usize,
    /// Bytes that one run of a handler returns and publishes.
    pub output: usize,
    /// How long running handlers get to finish on shutdown.
    pub drain_timeout: Duration,
    /// For components that do not say.
    pub rollout: Rollout,
}

impl Config {
    /// Reads a config, and reports every mistake in it that needs no contract to see.
    pub fn load(path: &Path) -> Result<Self, Diagnostics> {
        Self::parse(&read(path)?, path)
    }

    /// Only the state folder, so that a mistake elsewhere in the file does not stand between an operator and a rollback.
    pub fn state_folder(path: &Path) -> Result<PathBuf, Diagnostics> {
        let (text, source) = (read(path)?, Source::new(path, ""));
        let (document, _) = DeTable::parse_recoverable(&text);
        let reader = Reader::new(&source, path.parent().unwrap_or(Path::new("")));
        Ok(state_folder(&reader.root(document.get_ref()), path))
    }

    fn parse(text: &str, path: &Path) -> Result<Self, Diagnostics> {
        Self::parse_edited(text, path, |_| {})
    }

    fn parse_edited(text: &str, path: &Path, edit: impl FnOnce(&mut DeTable<'_>)) -> Result<Self, Diagnostics> {
        let source = Source::new(path, &mask_passwords(text));
        let mut document = DeTable::parse(text).map_err(|error| {
            let span = error.span().unwrap_or(0..0);
            let help = syntax::advice(path, text.lines().nth(source.line(span.start) - 1).unwrap_or_default());
            Diagnostic::error(format!("not valid TOML: {}", error.message())).at(&source, span).help(help)
        })?;
        edit(document.get_mut());
        let folder = path.parent().unwrap_or(Path::new(""));
        let reader = Reader::new(&source, folder);
        let config = Self::read(&reader.root(document.get_ref()), path, source.clone());
        let problems = reader.problems();
        if problems.is_empty() { Ok(config) } else { Err(problems) }
    }

    fn read(root: &Table<'_>, file: &Path, source: Source) -> Self {
        let mut references = References::default();
        let contract =
            root.get("contract").and_then(|path| path.path()).unwrap_or_else(|| file.with_file_name("contract.yaml"));
        let state = state_folder(root, file);
        references.note(Role::ServedElsewhere, root.items("served_elsewhere"));
        let broker = BrokerConfig::read(&root.table("broker"));
        let admin = root.reader.deferred(|| root.table("admin").parse("listen", address));
        let host = root.reader.deferred(|| {
            let limits = root.table("limits");
            HostConfig {
                cache: cache_folder(root.get("cache").and_then(|folder| folder.path())),
                rollout: Rollout::read(root, Rollout::default()),
                guest_memory: limits.parse("guest_memory", size),
                body: limits.parse("body", size).unwrap_or(64 << 20),
                output: limits.parse("output", size).unwrap_or(64 << 20),
                drain_timeout: limits.parse("drain_timeout", duration).unwrap_or(Duration::from_secs(30)),
            }
        });
        let registry = root.reader.deferred(|| RegistryConfig::read(&root.table("registry")));
        let cache = host.or_defaults().cache.as_ref().unwrap_or(&state);
        let databases = DatabaseConfig::read_all(root);
        let middleware = MiddlewareConfig::read_all(root, host.or_defaults().output, &mut references);
        let mut worlds = HashMap::new();
        let components = root.table("components").into_entries().into_iter().map(|(name, entry)| {
            if let Some(other) = worlds.insert(squash(&wit_name(&name)), name.clone()) {
                entry.refuse(&format!("it would have the same WIT world as `{other}`; rename one"));
            }
            let component = ComponentConfig::read(&name, &entry.table(), host.or_defaults(), cache, &mut references);
            (name, component)
        });
        let components = components.collect();
        Self {
            file: file.into(),
            contract,
            state,
            broker,
            admin,
            host,
            registry,
            databases,
            middleware,
            components,
            source,
            references,
        }
    }
}

fn read(path: &Path) -> Result<String, Diagnostic> {
    std::fs::read_to_string(path).map_err(|error| {
        let problem = Diagnostic::error(format!("cannot read {}: {error}", path.display()));
        match error.kind() {
            std::io::ErrorKind::NotFound => {
                problem.help("name the config with `--config FILE`, or start a project with `leveret new`")
            }
            _ => problem,
        }
    })
}

fn state_folder(root: &Table<'_>, file: &Path) -> PathBuf {
    let configured = root.get("state").and_then(|path| path.path());
    variable("LEVERET_STATE_DIR").or(configured).unwrap_or_else(|| file.with_extension("state"))
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn cache_folder(configured: Option<PathBuf>) -> Option<PathBuf> {
    let users = || variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    variable("LEVERET_CACHE_DIR").or(configured).or_else(|| Some(users()?.join("leveret/compiled")))
}

/// Errors quote the file's lines, so the passwords in its URLs are starred out, byte for byte.
fn mask_passwords(text: &str) -> String {
    let mask = |piece: &str| {
        let url = piece.split(['\n', ' ']).next().unwrap_or_default();
        match (url.find(':'), url.rfind('@')) {
            (Some(colon), Some(at)) if colon < at => {
                format!("{}{}{}", &piece[..=colon], "*".repeat(at - colon - 1), &piece[at..])
            }
            _ => piece.to_owned(),
        }
    };
    // PostgreSQL also takes one as a parameter.
    let mask_parameter = |piece: &str| {
        let end = piece.find(['&', '"', '\n']).unwrap_or(piece.len());
        "*".repeat(end) + &piece[end..]
    };
    let after_each = |text: &str, mark: &str, mask: &dyn Fn(&str) -> String| {
        let mut pieces = text.split(mark);
        let first = pieces.next().map(str::to_owned);
        first.into_iter().chain(pieces.map(mask)).collect::<Vec<_>>().join(mark)
    };
    after_each(&after_each(text, "://", &mask), "password=", &mask_parameter)
}

#[cfg(test)]
mod tests;
