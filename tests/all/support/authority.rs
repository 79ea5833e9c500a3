//! A private certificate authority, made with `openssl`.

use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::succeed;

/// An authority, and a server's certificate from it that is good for `localhost` and nothing else.
pub struct Authority(TempDir);

impl Authority {
    pub fn new() -> Self {
        const NEW: &str = "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1";
        let folder = TempDir::new().unwrap();
        for rest in [
            "-subj /CN=authority -keyout ca.key -out ca.pem",
            "-subj /CN=localhost -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
             -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost",
        ] {
            succeed(Command::new("openssl").args(NEW.split(' ')).args(rest.split(' ')).current_dir(&folder));
        }
        Self(folder)
    }

    /// `ca.pem`, `server.pem` or `server.key`.
    pub fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }
}
