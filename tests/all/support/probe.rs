//! The probe guest, which tries capabilities: `tests/guests/probe` has the steps that it knows.

use super::{Broker, Project, Stage, Value, job_json};

impl Project {
    /// A project around the probe, with this merged into its `[components.probe]`.
    pub fn probe(component: &str) -> Self {
        let project = Self::of_guest("probe");
        project.config(&format!("[components.probe]\n{component}"));
        project
    }

    /// Invokes the RPC `ask` on one script, and gives what `invoke` prints.
    #[track_caller]
    pub fn outcome_of(&self, script: &str) -> Value {
        let output = self.pipe("invoke ask", job_json("a", script));
        output.json().pop().unwrap_or_else(|| panic!("{}", output.stderr))
    }

    /// The result of each step of a script that the probe gets to the end of.
    #[track_caller]
    pub fn results_of(&self, script: &str) -> Vec<String> {
        let outcome = self.outcome_of(script);
        let text = outcome["response"]["text"].as_str().unwrap_or_else(|| panic!("{outcome}"));
        text.lines().map(str::to_owned).collect()
    }
}

impl Stage {
    /// [`Project::probe`] on the shared broker.
    pub fn probe(component: &str) -> Self {
        let (project, vhost) = (Project::probe(component), Broker::shared().vhost());
        project.connect_to(&vhost.url());
        Self { project, vhost }
    }
}
