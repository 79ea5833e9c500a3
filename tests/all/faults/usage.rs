//! What a process uses, as Linux reports it.

use std::fs;

use crate::support::Process;

impl Process {
    pub fn resident_mib(&self) -> usize {
        self.status_field("VmRSS:") >> 10
    }

    pub fn peak_mib(&self) -> usize {
        self.status_field("VmHWM:") >> 10
    }

    /// lapin has one for each connection.
    pub fn connection_threads(&self) -> usize {
        let threads = fs::read_dir(format!("/proc/{}/task", self.pid())).unwrap().flatten();
        let names = threads.filter_map(|thread| fs::read_to_string(thread.path().join("comm")).ok());
        names.filter(|name| name.starts_with("lapin")).count()
    }

    fn status_field(&self, name: &str) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        status.split_whitespace().skip_while(|word| *word != name).nth(1).unwrap().parse().unwrap()
    }
}
