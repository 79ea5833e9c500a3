//! A stand-in for the host, for `cargo test`.
//!
//! It belongs to the test's thread, so tests do not see each other. It validates nothing and grants everything:
//! `leveret invoke` tests the built component against the real host.

use std::any::Any;
use std::cell::RefCell;
use std::collections::HashMap;
use std::marker::PhantomData;
use std::rc::Rc;

pub use crate::delivery::Delivery;
#[cfg(feature = "http")]
use crate::http;
use crate::{CallError, PublishOptions, database};

#[cfg(feature = "http")]
type Server = Rc<dyn Fn(&http::Request) -> Result<http::Response, http::Error>>;
type Database = Rc<dyn Fn(&database::Statement) -> Result<database::Answer, database::Error>>;
type Answer<Q, R, D> = Rc<dyn Fn(Q) -> Result<R, CallError<D>>>;

#[derive(Default)]
pub(crate) struct State {
    pub delivery: Delivery,
    pub env: HashMap<String, String>,
    pub logs: Vec<(log::Level, String)>,
    published: Vec<(&'static str, Box<dyn Any>)>,
    answers: HashMap<&'static str, Box<dyn Any>>,
    database: Option<Database>,
    statements: Vec<database::Statement>,
    #[cfg(feature = "http")]
    server: Option<Server>,
    #[cfg(feature = "http")]
    requests: Vec<http::Request>,
}

thread_local!(static STATE: RefCell<State> = RefCell::default());

pub(crate) fn with<T>(action: impl FnOnce(&mut State) -> T) -> T {
    STATE.with_borrow_mut(action)
}

/// This thread's stand-in host. `contract::testing` has its typed parts: what was published, and answers to calls.
#[derive(Debug)]
pub struct Host(PhantomData<Rc<()>>);

impl Default for Host {
    fn default() -> Self {
        Self::new()
    }
}

impl Host {
    /// Starts afresh: a first attempt, no variables, nothing recorded.
    pub fn new() -> Self {
        crate::logging::install();
        STATE.take();
        Self(PhantomData)
    }

    /// Sets what [`crate::delivery`] reports.
    pub fn set_delivery(&self, delivery: Delivery) {
        with(|host| host.delivery = delivery);
    }

    /// Sets a variable for [`crate::env`].
    pub fn set_env(&self, name: &str, value: &str) {
        with(|host| host.env.insert(name.into(), value.into()));
    }

    /// The lines logged so far.
    pub fn logs(&self) -> Vec<(log::Level, String)> {
        with(|host| host.logs.clone())
    }

    /// Answers every SQL statement.
    pub fn on_sql(&self, answer: impl Fn(&database::Statement) -> Result<database::Answer, database::Error> + 'static) {
        with(|host| host.database = Some(Rc::new(answer)));
    }

    /// The SQL statements run so far.
    pub fn statements(&self) -> Vec<database::Statement> {
        with(|host| host.statements.clone())
    }

    /// Answers every HTTP request.
    #[cfg(feature = "http")]
    pub fn on_http(&self, server: impl Fn(&http::Request) -> Result<http::Response, http::Error> + 'static) {
        with(|host| host.server = Some(Rc::new(server)));
    }

    /// The HTTP requests sent so far.
    #[cfg(feature = "http")]
    pub fn requests(&self) -> Vec<http::Request> {
        with(|host| host.requests.clone())
    }
}

/// A message that a handler published.
#[derive(Debug, Clone, PartialEq)]
pub struct Published<T> {
    /// Its body.
    pub payload: T,
    /// Its properties and headers.
    pub options: PublishOptions,
}

pub(crate) fn record<T: 'static>(publisher: &'static str, payload: T, options: PublishOptions) {
    with(|host| host.published.push((publisher, Box::new(Published { payload, options }))));
}

#[doc(hidden)]
pub fn published<T: Clone + 'static>(_: &Host, publisher: &str) -> Vec<Published<T>> {
    with(|host| {
        let messages = host.published.iter().filter(|(name, _)| *name == publisher);
        messages.filter_map(|(_, message)| message.downcast_ref().cloned()).collect()
    })
}

#[doc(hidden)]
pub fn answer<Q: 'static, R: 'static, D: 'static>(
    _: &Host,
    rpc: &'static str,
    answer: impl Fn(Q) -> Result<R, CallError<D>> + 'static,
) {
    let answer: Answer<Q, R, D> = Rc::new(answer);
    with(|host| host.answers.insert(rpc, Box::new(answer)));
}

pub(crate) fn call<Q: 'static, R: 'static, D: 'static>(rpc: &str, request: Q) -> Result<R, CallError<D>> {
    let answer = with(|host| host.answers.get(rpc)?.downcast_ref::<Answer<Q, R, D>>().cloned());
    answer.unwrap_or_else(|| panic!("the handler calls {rpc}: give it an answer with `contract::testing::answer`"))(
        request,
    )
}

#[cfg(feature = "http")]
pub(crate) fn send(request: &http::Request) -> Result<http::Response, http::Error> {
    let server = with(|host| {
        host.requests.push(request.clone());
        host.server.clone()
    });
    server.expect("the handler sends an HTTP request: answer it with `Host::on_http`")(request)
}

pub(crate) fn run_statement(statement: &database::Statement) -> Result<database::Answer, database::Error> {
    let database = with(|host| {
        host.statements.push(statement.clone());
        host.database.clone()
    });
    database.expect("the handler runs a statement: answer it with `Host::on_sql`")(statement)
}
