//! The contract's `publishers` interface.

use wasmtime::StoreContextMut;
use wasmtime::component::{LinkerInstance, Val};

use super::options::{case, failed, payload_of, split};
use super::{Import, Linked};
use crate::bindings::PublishError;
use crate::instance::State;
use crate::signature::{Misfit, Outbound, cases_of, result_of};
use crate::{HeaderValue, PublishOptions};

/// What the host keeps for a message beside its body and headers. It also bounds a flood of empty ones.
pub(super) const MESSAGE_OVERHEAD: usize = 1024;
const HEADER_OVERHEAD: usize = 64;

pub(super) fn link(functions: &mut LinkerInstance<'_, State>, import: &Import<'_>) -> Linked {
    let model = import.contract.types();
    let publisher =
        import.contract.publishers.values().find(|publisher| model.publisher_function(&publisher.name) == import.name);
    let name = publisher.map_or(import.name, |publisher| &publisher.name).to_owned();
    // Its type does not matter then, so a change to a publisher breaks only the components that use it.
    let Some(publisher) = publisher.filter(|_| import.grants.publish.contains(&name)) else {
        return functions
            .func_new(import.name, move |store, _, _, results| {
                store.data().console.deny(&format!("publishing to `{name}`"), &format!("`allow.publish = [{name:?}]`"));
                results.fill(failed(case("denied", None)));
                Ok(())
            })
            .map(Ok);
    };

    let planned = check_result(import).and_then(|()| {
        Outbound::plan("the payload", model, model.payload(&publisher.message.name), &payload_of(&import.function)?)
    });
    match planned {
        Err(misfit) => Ok(Err(format!("publisher `{name}`: {misfit}"))),
        // As a `Val`, each byte would take dozens.
        Ok(Outbound::Bytes) => functions
            .func_wrap(import.name, move |mut store: StoreContextMut<'_, State>, (body, options): (Vec<u8>, _)| {
                Ok((publish(store.data_mut(), &name, body, options)?.map_err(PublishError::Invalid),))
            })
            .map(Ok),
        Ok(plan) => functions
            .func_new(import.name, move |mut store, _, arguments, results| {
                let (payload, options) = split(arguments)?;
                let published = match plan.lift(payload) {
                    Ok(body) => publish(store.data_mut(), &name, body, options)?,
                    Err(cause) => Err(cause),
                };
                results.fill(
                    published.map_or_else(|cause| failed(case("invalid", Some(cause))), |()| Val::Result(Ok(None))),
                );
                Ok(())
            })
            .map(Ok),
    }
}

fn check_result(import: &Import<'_>) -> Result<(), Misfit> {
    let (returned, error) = result_of(&import.function)?;
    if returned.is_none() && cases_of(&error)?.iter().map(|(case, _)| case).eq(["invalid", "denied"]) {
        Ok(())
    } else {
        Err("it does not return `result<_, publish-error>`".into())
    }
}

fn publish(
    state: &mut State,
    publisher: &str,
    body: Vec<u8>,
    options: Option<PublishOptions>,
) -> wasmtime::Result<Result<(), String>> {
    let headers = options.iter().flat_map(|options| &options.headers).map(|(name, value)| {
        let value = match value {
            HeaderValue::Text(text) => text.len(),
            HeaderValue::Bytes(bytes) => bytes.len(),
            _ => 0,
        };
        HEADER_OVERHEAD + name.len() + value
    });
    state.add_output(MESSAGE_OVERHEAD + body.len() + headers.sum::<usize>())?;
    Ok(state.invocation()?.publish(publisher, body, options))
}
