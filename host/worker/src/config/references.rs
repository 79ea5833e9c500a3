//! The config's uses of the contract's names, and the checks that need both files.

use std::collections::HashMap;
use std::ops::Range;

use leveret_contract::diagnostic::{Diagnostic, Diagnostics, suggest};
use leveret_contract::{Contract, Handler};

use super::Config;
use super::reader::Entry;

/// What a name is used as.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Role {
    Handled { by: String },
    ServedElsewhere,
    Publisher,
    Callee,
    Database,
}

#[derive(Debug, Clone)]
struct Reference {
    role: Role,
    name: String,
    span: Range<usize>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct References(Vec<Reference>);

impl References {
    /// Reads a list of names, and remembers where each stands.
    pub(super) fn note(&mut self, role: Role, entries: Vec<Entry<'_>>) -> Vec<String> {
        let start = self.0.len();
        self.0.extend(
            entries
                .iter()
                .filter_map(|entry| Some(Reference { role: role.clone(), name: entry.text()?, span: entry.span() })),
        );
        self.0[start..].iter().map(|reference| reference.name.clone()).collect()
    }
}

impl Config {
    /// Checks that the config names only what the contract has, and serves each handler once.
    pub fn check(&self, contract: &Contract) -> Result<(), Diagnostics> {
        let mut problems = Diagnostics::default();
        let mut rest_elsewhere = false;
        let mut claims: HashMap<&str, &Reference> = HashMap::new();
        for reference @ Reference { role, name, span } in &self.references.0 {
            let problem = if *role == Role::ServedElsewhere && name == "*" {
                rest_elsewhere = true;
                None
            } else if *role == Role::Database && !self.databases.contains_key(name) {
                Some(no_such(
                    "the config has no database",
                    name,
                    &self.databases.keys().map(String::as_str).collect::<Vec<_>>(),
                ))
            } else if let Some(problem) = unknown_name(reference, contract) {
                Some(problem)
            } else if matches!(role, Role::Handled { .. } | Role::ServedElsewhere) {
                claims.insert(name, reference).map(|earlier| {
                    Diagnostic::error(format!("`{name}` is already listed {}", place(earlier))).help("list it once")
                })
            } else {
                None
            };
            if let Some(problem) = problem {
                problems.push(problem.at(&self.source, span.clone()));
            }
        }

        let served_here = |handler: Handler<'_>| match claims.get(handler.name())? {
            Reference { role: Role::Handled { by }, span, .. } => Some((by, span.clone())),
            _ => None,
        };
        let mut first_here = HashMap::new();
        for handler in contract.handlers() {
            if let Some(claim) = served_here(handler) {
                first_here.entry(handler.queue()).or_insert((handler.name(), claim));
            }
        }
        for handler in contract.handlers() {
            let (name, queue) = (handler.name(), handler.queue());
            let problem =
                match (served_here(handler), first_here.get(queue)) {
                    (None, _) if !rest_elsewhere && !claims.contains_key(name) => Diagnostic::error(format!(
                        "no component handles `{name}`"
                    ))
                    .help("add it to a component's `handles`, or to `served_elsewhere` if another process serves it")
                    .at(&self.source, 0..0),
                    (None, Some((here, (_, span)))) => Diagnostic::error(format!(
                        "`{here}` is served here and `{name}` elsewhere, but both read queue `{queue}`"
                    ))
                    .help("each process would take the other's messages; serve both here, or give each a queue")
                    .at(&self.source, span.clone()),
                    (Some((component, span)), Some((_, (other, _)))) if !self.consume_alike(component, other) => {
                        Diagnostic::error(format!(
                            "components `{other}` and `{component}` share queue `{queue}`, and so one consumer"
                        ))
                        .help("give both the same `prefetch` and `consumer` options")
                        .at(&self.source, span)
                    }
                    _ => continue,
                };
            problems.push(problem);
        }
        if problems.is_empty() { Ok(()) } else { Err(problems) }
    }

    fn consume_alike(&self, one: &str, other: &str) -> bool {
        let options = |name| self.components.get(name).map(|component| &component.running.or_defaults().consumer);
        options(one) == options(other)
    }
}

fn place(reference: &Reference) -> String {
    match &reference.role {
        Role::Handled { by } => format!("in `components.{by}.handles`"),
        _ => "in `served_elsewhere`".into(),
    }
}

fn unknown_name(Reference { role, name, .. }: &Reference, contract: &Contract) -> Option<Diagnostic> {
    let (kind, known): (_, Vec<_>) = match role {
        Role::Publisher if !contract.publishers.contains_key(name) => {
            ("publisher", contract.publishers.keys().map(String::as_str).collect())
        }
        Role::Callee if !contract.rpcs.contains_key(name) => {
            ("RPC", contract.rpcs.keys().map(String::as_str).collect())
        }
        Role::Handled { .. } | Role::ServedElsewhere if contract.handler(name).is_none() => {
            ("consumer or RPC", contract.handlers().map(Handler::name).collect())
        }
        _ => return None,
    };
    Some(no_such(&format!("the contract has no {kind}"), name, &known))
}

/// An error for a name that is not among `known`, with the closest one or else the first few.
pub fn no_such(lack: &str, name: &str, known: &[&str]) -> Diagnostic {
    const SHOWN: usize = 12;
    Diagnostic::error(format!("{lack} `{name}`")).help(match suggest(name, known.iter().copied()) {
        Some(close) => format!("did you mean `{close}`?"),
        None if known.is_empty() => "it has none at all".into(),
        None if known.len() > SHOWN => format!("it has {} and {} more", known[..SHOWN].join(", "), known.len() - SHOWN),
        None => format!("it has {}", known.join(", ")),
    })
}
