//! WASI's environment, files and sockets: only what is granted, and never sockets.

use wasmtime::StoreContextMut;
use wasmtime::component::{Linker, Resource};
use wasmtime::error::Context;
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemView};
use wasmtime_wasi::p2::bindings::filesystem::types::{DescriptorFlags, HostDescriptor, OpenFlags, PathFlags};
use wasmtime_wasi::{FsPerms, WasiCtx};

use super::console::{Console, Stream};
use crate::Grants;
use crate::instance::State;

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

/// Wraps WASI's `open-at`, whose "operation not permitted" does not say that a folder is read-only.
pub(super) fn explain_read_only(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    type Arguments = (Resource<Descriptor>, PathFlags, String, OpenFlags, DescriptorFlags);
    linker.allow_shadowing(true).instance("wasi:filesystem/types@0.2.12")?.func_wrap_async(
        "[method]descriptor.open-at",
        |mut store: StoreContextMut<'_, State>, (folder, lookup, path, open, access): Arguments| {
            Box::new(async move {
                let state = store.data_mut();
                let writes =
                    open.intersects(OpenFlags::CREATE | OpenFlags::TRUNCATE) || access.contains(DescriptorFlags::WRITE);
                if writes
                    && matches!(state.filesystem().table.get(&folder)?, Descriptor::Dir(dir) if dir.perms == FsPerms::ReadOnly)
                {
                    state.console.deny(&format!("writing {path:?}"), "`writable = true` to its folder in `allow.files`");
                }
                Ok((match state.filesystem().open_at(folder, lookup, path, open, access).await {
                    Ok(opened) => Ok(opened),
                    Err(error) => Err(error.downcast()?),
                },))
            })
        },
    )?;
    linker.allow_shadowing(false);
    Ok(())
}
