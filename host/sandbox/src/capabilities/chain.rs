//! `leveret:host/chain`: what middleware adds to a message.

use wasmtime::Result;

use crate::bindings::chain::Host;
use crate::instance::State;

/// What the host keeps for a value beside its text. It also bounds a flood of empty ones.
const ENTRY_OVERHEAD: usize = 64;

impl Host for State {
    fn is_rpc(&mut self) -> Result<bool> {
        Ok(self.invocation()?.is_rpc())
    }

    fn payload(&mut self) -> Result<Vec<u8>> {
        Ok(self.invocation()?.payload())
    }

    fn set_payload(&mut self, payload: Vec<u8>) -> Result<()> {
        self.add_output(payload.len())?;
        self.invocation()?.set_payload(payload);
        Ok(())
    }

    fn set_context(&mut self, key: String, value: String) -> Result<()> {
        self.add_output(ENTRY_OVERHEAD + key.len() + value.len())?;
        self.invocation()?.set_context(key, value);
        Ok(())
    }
}
