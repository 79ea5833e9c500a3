//! Builds what the tests run, once in each run: the `leveret` binary and the guests under `tests/guests`.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, OnceLock};

use parking_lot::Mutex;
use rustix::process::{Pid, test_kill_process};

/// The repository's root.
pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A folder for this run. It cannot be removed at exit, so each run removes those of runs that have ended.
pub(super) fn scratch() -> &'static Path {
    static SCRATCH: LazyLock<PathBuf> = LazyLock::new(|| {
        let runs = Path::new(env!("CARGO_TARGET_TMPDIR")).join("runs");
        for run in fs::read_dir(&runs).into_iter().flatten().flatten() {
            let pid = run.file_name().to_str().and_then(|name| Pid::from_raw(name.parse().ok()?));
            if pid.is_some_and(|pid| test_kill_process(pid).is_err()) {
                let _ = fs::remove_dir_all(run.path());
            }
        }
        let own = runs.join(std::process::id().to_string());
        fs::create_dir_all(&own).unwrap();
        own
    });
    &SCRATCH
}

/// The binary, up to date. Cargo builds a binary only for its own package's tests, so we ask for it here.
pub fn leveret_binary() -> &'static Path {
    static BINARY: LazyLock<PathBuf> = LazyLock::new(|| {
        if let Some(other) = std::env::var_os("LEVERET_TEST_BINARY") {
            return other.into();
        }
        // With `--examples`, features resolve as they do for tests, so no dependency is built again.
        succeed(cargo(target_dir()).args(["build", "--workspace", "--bins", "--examples"]).current_dir(checkout()));
        target_dir().join("debug/leveret")
    });
    &BINARY
}

/// The component built from the crate `tests/guests/NAME`, against the WIT that `leveret wit` gives for it.
pub fn rust_guest(name: &str) -> PathBuf {
    rust_component(&checkout().join("tests/guests").join(name))
}

/// The component built from the crate in this folder, which has the crate's name.
pub fn rust_component(source: &Path) -> PathBuf {
    let name = source.file_name().unwrap().to_str().unwrap();
    once(name, |_, component| {
        let target = guest_target_dir();
        fs::create_dir_all(&target).unwrap();
        // Another run may share the folder, and must not replace the build before it is copied.
        let lock = File::create(target.join("tests.lock")).unwrap();
        lock.lock().unwrap();
        // Middleware has no contract.
        if source.join("leveret.toml").exists() {
            write_wit(source);
        }
        succeed(cargo(&target).args(["build", "--release", "--target", "wasm32-wasip2"]).current_dir(source));
        fs::copy(target.join(format!("wasm32-wasip2/release/{}.wasm", name.replace('-', "_"))), component).unwrap();
    })
}

/// The component that componentize-py builds from `tests/guests/NAME/app.py`, for the world `NAME`.
pub fn python_guest(name: &str) -> PathBuf {
    once(name, |source, component| {
        write_wit(source);
        let arguments = ["-d", "wit", "-w", name, "componentize", "app", "-o"];
        succeed(Command::new("componentize-py").args(arguments).arg(component).current_dir(source));
    })
}

/// Runs a tool to its end, and gives its stdout.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let program = command.get_program().to_owned();
    let output =
        command.output().unwrap_or_else(|error| panic!("{program:?}: {error}; `make test` installs the tools"));
    assert!(output.status.success(), "{program:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn once(name: &str, build: impl FnOnce(&Path, &Path)) -> PathBuf {
    static BUILT: LazyLock<Mutex<HashMap<String, Arc<OnceLock<()>>>>> = LazyLock::new(Mutex::default);
    let component = scratch().join(format!("{name}.wasm"));
    let built = BUILT.lock().entry(name.to_owned()).or_default().clone();
    built.get_or_init(|| build(&checkout().join("tests/guests").join(name), &component));
    component
}

fn write_wit(source: &Path) {
    let _ = fs::remove_dir_all(source.join("wit"));
    succeed(Command::new(leveret_binary()).args(["wit", "--out", "wit"]).current_dir(source));
}

fn target_dir() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap()
}

fn guest_target_dir() -> PathBuf {
    std::env::var_os("LEVERET_GUEST_TARGET_DIR").map_or(target_dir().join("guests"), PathBuf::from)
}

/// Makes any cargo that the command runs share the guests' builds.
pub(super) fn cargo_for_guests(command: &mut Command) -> &mut Command {
    build_in(command, &guest_target_dir())
}

fn cargo(target: &Path) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    build_in(&mut cargo, target);
    cargo
}

fn build_in<'a>(cargo: &'a mut Command, target: &Path) -> &'a mut Command {
    // Cargo describes this package to the test, and build scripts that watch these variables would run again.
    for (name, _) in
        std::env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    cargo.env("CARGO_TARGET_DIR", target)
}
