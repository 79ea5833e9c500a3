//! Raw AMQP arguments: what the broker would refuse, and what it would silently ignore.

use super::{MAX_NAME_BYTES, Resolver};
use crate::diagnostic::suggest;
use crate::document::Node;
use crate::format::{Field, RawArguments};
use crate::model::{Arguments, QueueKind};
use crate::report::{Span, one_of};
use crate::topology::argument;

/// What a set of arguments belongs to.
#[derive(Debug, Clone, Copy)]
pub(super) enum Owner {
    Exchange,
    Queue(QueueKind),
    Binding,
}

enum Expected {
    Text,
    Flag,
    Whole(i64, i64),
    Word(&'static [&'static str]),
}

/// An argument that the broker knows, what it must be, and the one queue type that takes it, if not both do.
type Rule = (&'static str, Expected, Option<QueueKind>);

/// The broker refuses a TTL of more than ten years.
const MAX_TTL_MS: i64 = 315_360_000_000;

const QUEUE_RULES: &[Rule] = &[
    (argument::QUEUE_TYPE, Expected::Word(&["quorum", "classic"]), None),
    (argument::DEAD_LETTER_EXCHANGE, Expected::Text, None),
    (argument::DEAD_LETTER_KEY, Expected::Text, None),
    (argument::MESSAGE_TTL, Expected::Whole(0, MAX_TTL_MS), None),
    ("x-expires", Expected::Whole(1, MAX_TTL_MS), None),
    (argument::MAX_LENGTH, Expected::Whole(0, i64::MAX), None),
    (argument::MAX_LENGTH_BYTES, Expected::Whole(0, i64::MAX), None),
    (argument::OVERFLOW, Expected::Word(&["drop-head", "reject-publish", "reject-publish-dlx"]), None),
    ("x-single-active-consumer", Expected::Flag, None),
    ("x-consumer-timeout", Expected::Whole(1, i64::MAX), None),
    ("x-queue-leader-locator", Expected::Word(&["client-local", "balanced"]), None),
    (argument::DELIVERY_LIMIT, Expected::Whole(-1, i64::MAX), Some(QueueKind::Quorum)),
    (argument::DEAD_LETTER_STRATEGY, Expected::Word(&["at-most-once", "at-least-once"]), Some(QueueKind::Quorum)),
    ("x-quorum-initial-group-size", Expected::Whole(1, i64::MAX), Some(QueueKind::Quorum)),
    (argument::MAX_PRIORITY, Expected::Whole(1, 255), Some(QueueKind::Classic)),
    ("x-queue-mode", Expected::Word(&["default", "lazy"]), Some(QueueKind::Classic)),
    ("x-queue-version", Expected::Whole(1, 2), Some(QueueKind::Classic)),
];
const EXCHANGE_RULES: &[Rule] = &[(argument::ALTERNATE_EXCHANGE, Expected::Text, None)];
const BINDING_RULES: &[Rule] = &[(argument::MATCH, Expected::Word(&["all", "any", "all-with-x", "any-with-x"]), None)];

impl Expected {
    /// What the value should have been, if it is not that.
    fn unmet_by(&self, node: &Node) -> Option<String> {
        let value = node.to_json();
        match *self {
            Self::Text if !value.is_string() => Some("text".to_owned()),
            Self::Flag if !value.is_boolean() => Some("true or false".to_owned()),
            Self::Whole(min, max) if !value.as_i64().is_some_and(|number| (min..=max).contains(&number)) => {
                let upper = if max == i64::MAX { "up".to_owned() } else { format!("to {max}") };
                Some(format!("a whole number from {min} {upper}"))
            }
            Self::Word(words) if !value.as_str().is_some_and(|word| words.contains(&word)) => {
                Some(one_of(words.iter().copied()))
            }
            _ => None,
        }
    }
}

impl Resolver<'_> {
    pub(super) fn arguments(&mut self, field: &Field<RawArguments>, owner: Owner) -> Arguments {
        let rules = match owner {
            Owner::Exchange => EXCHANGE_RULES,
            Owner::Queue(_) => QUEUE_RULES,
            Owner::Binding => BINDING_RULES,
        };
        for (name, member) in field.members() {
            let Some((_, expected, only)) = rules.iter().find(|(known, ..)| *known == name) else {
                self.check_unknown_argument(name, member.key_span, rules, owner);
                continue;
            };
            if let (Owner::Queue(kind), Some(only)) = (owner, *only)
                && kind != only
            {
                let message = format!("a {} queue cannot have `{name}`", kind.as_str());
                self.report.error(member.key_span, message, format!("remove it, or write `type: {}`", only.as_str()));
            } else if let Some(expected) = expected.unmet_by(&member.value) {
                let message = format!("`{name}` cannot be {}", member.value.describe());
                self.report.error(member.value.span, message, format!("write {expected}"));
            }
        }
        field.to_arguments()
    }

    fn check_unknown_argument(&mut self, name: &str, at: Span, rules: &[Rule], owner: Owner) {
        // A binding's other arguments are the user's header names, which may look like anything.
        let may_be_a_typo = !matches!(owner, Owner::Binding) || name.to_lowercase().starts_with('x');
        if name.len() > MAX_NAME_BYTES {
            let message = format!("this argument's name is {} bytes long", name.len());
            self.report.error(at, message, format!("shorten it to the broker's limit of {MAX_NAME_BYTES}"));
        } else if let Some(meant) = suggest(name, rules.iter().map(|(known, ..)| *known)).filter(|_| may_be_a_typo) {
            let message = format!("the broker does not know the argument `{name}`, and will ignore it");
            self.report.warning(at, message, format!("did you mean `{meant}`?"));
        }
    }

    /// A setting that has both a typed key and a raw argument. Either may be written, or both if they agree.
    pub(super) fn either<'v>(
        &mut self,
        typed: Option<(&'v str, Span)>,
        key: &str,
        arguments: &'v Field<RawArguments>,
        name: &str,
    ) -> Option<(&'v str, Span)> {
        let raw = arguments.get(name).and_then(|node| Some((node.text()?, node.span)));
        if let (Some((typed, _)), Some((raw, at))) = (typed, raw)
            && typed != raw
        {
            let message = format!("the argument `{name}` is `{raw}`, but `{key}` is `{typed}`");
            self.report.error(at, message, format!("remove the argument: `{key}` sets it"));
        }
        typed.or(raw)
    }
}
