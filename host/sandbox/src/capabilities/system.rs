//! WASI's environment, files and sockets: only what is granted, and never sockets.

use wasmtime::error::Context;
use wasmtime_wasi::{FsPerms, WasiCtx};

use super::console::{Console, Stream};
use crate::Grants;

/// One request for random bytes is filled on the host, where nothing can interrupt it.
const MAX_RANDOM_BYTES: u64 = 1 << 20;

pub(crate) fn context(grants: &Grants, console: &Console) -> wasmtime::Result<WasiCtx> {
    let mut wasi = WasiCtx::builder();
    wasi.stdout(console.pipe(Stream::Stdout))
        .stderr(console.pipe(Stream::Stderr))
        .envs(&grants.env)
        .max_random_size(MAX_RANDOM_BYTES)
        .allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false);
    for mount in &grants.files {
        let permissions = if mount.writable { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
        wasi.preopened_dir(&mount.path, &mount.at, permissions)
            .with_context(|| format!("cannot open the folder {} of `allow.files`", mount.path.display()))?;
    }
    Ok(wasi.build())
}
