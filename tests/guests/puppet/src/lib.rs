//! A guest that does what each message tells it to, built from the bare WIT.
//!
//! It prints `run ID attempt N`, follows the job's script (see `script.rs`), and prints `done ID` if it gets to the end.

mod script;

wit_bindgen::generate!({ world: "puppet", generate_all });

use contract::jobs::types::{Job, Note, StampedJob, StampedJobHeaders};
use exports::contract::jobs::{ask, other, raw, stamped, work};
use leveret::host::errors::HandlerError;

struct Puppet;

export!(Puppet);

fn consume(id: &str, script: &str) -> Result<(), HandlerError> {
    match script::perform(id, script) {
        Ok(_) => Ok(()),
        Err(ask::HandlerError::Retryable(text)) => Err(HandlerError::Retryable(text)),
        Err(ask::HandlerError::NonRetryable(text)) => Err(HandlerError::NonRetryable(text)),
        Err(ask::HandlerError::RpcError(_)) => panic!("only an RPC has declared errors"),
    }
}

impl work::Guest for Puppet {
    fn handle(job: Job) -> Result<(), HandlerError> {
        consume(&job.id, &job.script)
    }
}

impl other::Guest for Puppet {
    fn handle(job: Job) -> Result<(), HandlerError> {
        consume(&job.id, &job.script)
    }
}

impl stamped::Guest for Puppet {
    fn handle(job: StampedJob, headers: StampedJobHeaders) -> Result<(), HandlerError> {
        println!("stamp {} {:?}", headers.tenant, headers.weight);
        consume(&job.id, &job.script)
    }
}

impl raw::Guest for Puppet {
    fn handle(body: Vec<u8>) -> Result<(), HandlerError> {
        println!("bytes {body:?}");
        Ok(())
    }
}

impl ask::Guest for Puppet {
    fn handle(job: Job) -> Result<Note, ask::HandlerError> {
        script::perform(&job.id, &job.script).map(|text| Note { text })
    }
}
