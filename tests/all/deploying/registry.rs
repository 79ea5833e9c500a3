//! A real OCI registry on loopback, and `oras` to push to it.

use std::fs;
use std::process::Command;

use crate::support::{Authority, Process, Project, Release, Value, json, succeed};

/// For the user `ci`.
pub const PASSWORD: &str = "s3cret-s3cret";
const HTPASSWD: &str = "ci:$2b$04$b29y0qY8jr9/bS15FFeQ0uAVvQXHsPteZkTki5Wzk0FsK.JH2f1ca";

pub struct Registry {
    pub address: String,
    pub folder: Project,
    server: Process,
    /// For `oras`.
    options: Vec<String>,
}

impl Registry {
    pub fn open() -> Self {
        Self::start(Project::empty(), json!({}), json!({}), "--plain-http")
    }

    /// With TLS from the authority in `ca.pem`, and a password.
    pub fn guarded() -> Self {
        let folder = Project::empty();
        let authority = Authority::new();
        for file in ["ca.pem", "server.pem", "server.key"] {
            folder.write(file, fs::read(authority.path(file)).unwrap());
        }
        folder.write("users", HTPASSWD);
        let tls = json!({ "tls": { "certificate": "server.pem", "key": "server.key" } });
        let auth = json!({ "htpasswd": { "realm": "test", "path": "users" } });
        Self::start(
            folder,
            tls,
            auth,
            &format!("--plain-http=false --ca-file ca.pem --username ci --password {PASSWORD}"),
        )
    }

    fn start(folder: Project, mut http: Value, auth: Value, options: &str) -> Self {
        http["addr"] = "127.0.0.1:0".into();
        let storage = json!({ "filesystem": { "rootdirectory": folder.path("data") } });
        let config =
            json!({ "version": "0.1", "log": { "formatter": "json" }, "storage": storage, "http": http, "auth": auth });
        folder.write("config.yml", config.to_string());
        let mut command = Command::new("docker-registry");
        let server = Process::spawn(command.args(["serve", "config.yml"]).current_dir(folder.path("")), "");
        let line = server.wait_for_log("listening on 127.0.0.1");
        let address = line["msg"].as_str().unwrap().trim_start_matches("listening on ").to_owned();
        // The certificate is for a name.
        let address = address.strip_suffix(", tls").map_or(address.clone(), |at| at.replace("127.0.0.1", "localhost"));
        Self { address, folder, server, options: options.split(' ').map(Into::into).collect() }
    }

    /// The reference that ends with `suffix`, as in `:live`.
    pub fn reference(&self, suffix: &str) -> String {
        format!("{}/shop/puppet{suffix}", self.address)
    }

    /// Pushes a version in the standard layout for Wasm, and gives its manifest's digest.
    pub fn push(&self, tag: &str, release: &Release) -> String {
        let config = json!({ "architecture": "wasm", "os": "wasip2", "layerDigests": [release.digest] });
        self.folder.write("puppet.wasm", &release.wasm).write("wasm.json", config.to_string());
        self.push_files(tag, "--config wasm.json:application/vnd.wasm.config.v0+json puppet.wasm:application/wasm")
    }

    pub fn push_files(&self, tag: &str, files: &str) -> String {
        let pushed = self.oras(&format!("push {} {files}", self.reference(&format!(":{tag}"))));
        pushed.split_once("Digest: ").unwrap().1.split_whitespace().next().unwrap().to_owned()
    }

    pub fn oras(&self, arguments: &str) -> String {
        let mut oras = Command::new("oras");
        oras.args(arguments.split(' ')).args(&self.options).current_dir(self.folder.path(""));
        succeed(oras.env("DOCKER_CONFIG", self.folder.path("docker")))
    }

    /// Changes a stored blob or manifest behind the registry's back.
    pub fn tamper(&self, digest: &str, change: impl FnOnce(&mut Vec<u8>)) {
        let hex = &digest["sha256:".len()..];
        let path = self.folder.path(format!("data/docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]));
        let mut bytes = fs::read(&path).unwrap();
        change(&mut bytes);
        fs::write(path, bytes).unwrap();
    }

    /// How many requests with this method it has answered, for paths that hold `part`.
    pub fn answered(&self, method: &str, part: &str) -> usize {
        let from_leveret = |line: &&Value| {
            line["msg"] == "response completed"
                && line["http.request.method"] == method
                && line["http.request.useragent"].as_str().is_some_and(|agent| agent.starts_with("leveret/"))
                && line["http.request.uri"].as_str().is_some_and(|uri| uri.contains(part))
        };
        self.server.logs().iter().filter(from_leveret).count()
    }

    pub fn stop(&self) {
        self.server.kill();
    }
}
