//! `[components.NAME]`.

use std::path::{Path, PathBuf};

use leveret_contract::Arguments;
use leveret_sandbox::{Section, Settings};

use super::database::Storage;
use super::middleware::MiddlewareConfig;
use super::reader::{Deferred, Entry, Table};
use super::references::{References, Role};
use super::sandbox::read_settings;
use super::values::{flag, whole};
use super::{FlowLimits, HostConfig, Rollout};

/// One component of a deployment.
#[derive(Debug, Clone)]
pub struct ComponentConfig {
    /// Its built file.
    pub path: PathBuf,
    /// What that file is pulled from, if it is.
    pub oci: Option<super::Reference>,
    /// The folder that `leveret build` compiles.
    pub source: Option<PathBuf>,
    /// The consumers and RPCs that it serves.
    pub handles: Vec<String>,
    /// What runs around its handlers alone, outermost first.
    pub middleware: Vec<MiddlewareConfig>,
    /// How it is run.
    pub running: Deferred<Running>,
}

/// How a component is run.
#[derive(Debug, Clone, PartialEq)]
pub struct Running {
    /// Its limits and grants.
    pub sandbox: Settings,
    /// When its calls may start.
    pub flow: FlowLimits,
    /// How new versions of it take over.
    pub rollout: Rollout,
    /// How its statements are committed.
    pub storage: Storage,
    /// How its queues are consumed.
    pub consumer: ConsumerOptions,
}

/// How a queue is consumed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ConsumerOptions {
    /// How many deliveries the host holds at most.
    pub prefetch: Prefetch,
    /// The name that the broker shows.
    pub tag: Option<String>,
    /// Whether to keep other consumers off a classic queue.
    pub exclusive: bool,
    /// The arguments of `basic.consume`, the priority among them.
    pub arguments: Arguments,
}

/// How many deliveries the host holds at most.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Prefetch {
    /// The host chooses.
    #[default]
    Auto,
    /// This many.
    Fixed(u16),
}

impl ComponentConfig {
    pub(super) fn read(
        name: &str,
        table: &Table<'_>,
        host: &HostConfig,
        cache: &Path,
        references: &mut References,
    ) -> Self {
        let (path, oci) = super::registry::read_origin(name, table, cache);
        let source = table.get("source").and_then(|source| source.path());
        let handles = table.require("handles", "[\"NAME\"]");
        if let Some(empty) =
            handles.as_ref().filter(|handles| handles.raw().as_array().is_some_and(|names| names.is_empty()))
        {
            empty.refuse("name at least one consumer or RPC");
        }
        let handles = references.note(Role::Handled { by: name.into() }, handles.map(Entry::items).unwrap_or_default());
        let allow = table.table("allow");
        let publish = references.note(Role::Publisher, allow.items("publish"));
        let call = references.note(Role::Callee, allow.items("call"));

        let running = table.reader.deferred(|| {
            let mut sandbox = read_settings(name, Section::Component, table, &allow, host.output, references);
            (sandbox.grants.publish, sandbox.grants.call) = (publish, call);
            Running {
                sandbox,
                flow: FlowLimits::read(table),
                rollout: Rollout::read(table, host.rollout),
                storage: Storage::read(table, references),
                consumer: read_consumer(table),
            }
        });
        Self {
            path,
            oci,
            source,
            handles,
            middleware: MiddlewareConfig::read_all(table, host.output, references),
            running,
        }
    }
}

fn read_consumer(component: &Table<'_>) -> ConsumerOptions {
    let prefetch = component.parse("prefetch", |text| match text {
        "auto" => Ok(Prefetch::Auto),
        _ => whole(1..=u16::MAX)(text).map(Prefetch::Fixed).map_err(|expected| expected + ", or \"auto\""),
    });
    let table = component.table("consumer");
    let arguments = table.table("arguments").into_entries().into_iter();
    let mut arguments: Arguments = arguments.filter_map(|(name, value)| Some((name, value.json()?))).collect();
    if let Some(priority) = table.parse("priority", whole(i32::MIN..=i32::MAX)) {
        arguments.insert("x-priority".into(), priority.into());
    }
    let tag = table.parse("tag", |tag| {
        let fits = lapin::types::is_sendable_short_string(tag);
        if fits { Ok(tag.to_owned()) } else { Err("expected at most 255 bytes".into()) }
    });
    ConsumerOptions {
        prefetch: prefetch.unwrap_or_default(),
        tag,
        exclusive: table.parse("exclusive", flag).unwrap_or(false),
        arguments,
    }
}
