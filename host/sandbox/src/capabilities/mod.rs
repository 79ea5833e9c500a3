//! Everything that a guest can import.
//!
//! Every import links whether or not it is granted, since toolchains import far more than a handler uses.
//! Grants are enforced at the call.

mod calling;
mod chain;
pub(crate) mod console;
mod database;
mod delivery;
pub(crate) mod http;
mod options;
mod publishing;
pub(crate) mod system;

use leveret_contract::Contract;
use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{Component, HasSelf, Linker, LinkerInstance};

use crate::instance::State;
use crate::signature::Misfit;
use crate::{Grants, bindings};

/// Links what is the same for every contract.
pub(crate) fn link_static(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)?;
    system::explain_read_only(linker)?;
    bindings::chain::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    bindings::database::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    bindings::delivery::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    bindings::logging::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

/// One function that a component imports from its contract's package.
struct Import<'a> {
    contract: &'a Contract,
    grants: &'a Grants,
    name: &'a str,
    function: ComponentFunc,
}

/// An import whose type is wrong is the inner error.
type Linked = wasmtime::Result<Result<(), Misfit>>;
type LinkImport = fn(&mut LinkerInstance<'_, State>, &Import<'_>) -> Linked;

/// Links the publishers and calls that `component` imports, and lists those whose types do not fit.
pub(crate) fn link_contract(
    linker: &mut Linker<State>,
    component: &Component,
    contract: &Contract,
    grants: &Grants,
) -> wasmtime::Result<Vec<Misfit>> {
    let (engine, imports) = (component.engine(), component.component_type());
    let mut misfits = Vec::new();
    for (interface, link) in [("publishers", publishing::link as LinkImport), ("calls", calling::link)] {
        let interface = format!("contract:{}/{interface}", contract.types().package());
        let Some(ComponentItem::ComponentInstance(imported)) =
            imports.get_import(engine, &interface).map(|import| import.ty)
        else {
            continue;
        };
        let mut functions = linker.instance(&interface)?;
        for (name, item) in imported.exports(engine) {
            if let ComponentItem::ComponentFunc(function) = item.ty {
                misfits.extend(link(&mut functions, &Import { contract, grants, name, function })?.err());
            }
        }
    }
    Ok(misfits)
}
