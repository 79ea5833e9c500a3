//! Runs a language's tools in a project, with a spinner while they work.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::process::Command;

pub(super) struct Tools<'a> {
    /// The project's full path.
    pub source: &'a Path,
    progress: ProgressBar,
}

/// A program, and how to get it.
pub(super) struct Tool {
    pub program: &'static str,
    /// Where a project keeps its own copy, which comes before `PATH`.
    pub local_folder: Option<&'static str>,
    pub install: &'static str,
}

/// What a tool said, and whether it succeeded.
pub(super) struct Output {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

impl<'a> Tools<'a> {
    pub fn new(component: &str, source: &'a Path) -> Self {
        let style = ProgressStyle::with_template("{spinner} Building {prefix} ({elapsed}) {wide_msg}");
        let progress = ProgressBar::new_spinner()
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()))
            .with_prefix(component.to_owned())
            .with_finish(ProgressFinish::AndClear);
        progress.enable_steady_tick(Duration::from_millis(100));
        Self { source, progress }
    }

    /// Runs a tool in the project's folder, after `prepare` has given it its arguments.
    pub async fn run(&self, tool: &Tool, prepare: impl FnOnce(&mut Command) -> &mut Command) -> Result<Output> {
        let Tool { program, install, .. } = tool;
        self.progress.set_message(*program);
        let mut command = Command::new(self.locate(tool));
        command.current_dir(self.source).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = match prepare(command.kill_on_drop(true)).spawn() {
            Err(error) if error.kind() == ErrorKind::NotFound => bail!("`{program}` is not installed: {install}"),
            child => child.with_context(|| format!("cannot run `{program}`"))?,
        };
        let stdout = read(child.stdout.take(), |_| {});
        let stderr = read(child.stderr.take(), |line| self.progress.set_message(line.trim().to_owned()));
        let (stdout, stderr, status) = tokio::try_join!(stdout, stderr, child.wait())?;
        Ok(Output { succeeded: status.success(), stdout, stderr })
    }

    /// Shows what a tool that succeeded had to say.
    pub fn warn(&self, text: &str) {
        if !text.trim().is_empty() {
            self.progress.suspend(|| eprintln!("{}", text.trim_end()));
        }
    }

    fn locate(&self, tool: &Tool) -> PathBuf {
        let folders = self.source.ancestors().filter_map(|folder| Some(folder.join(tool.local_folder?)));
        folders.map(|folder| folder.join(tool.program)).find(|path| path.is_file()).unwrap_or(tool.program.into())
    }
}

impl Output {
    /// Fails with all that the tool said, unless it succeeded.
    pub fn check(self, what_failed: &str) -> Result<Self> {
        if !self.succeeded {
            bail!("{what_failed}\n\n{}", format!("{}{}", self.stdout, self.stderr).trim());
        }
        Ok(self)
    }
}

async fn read(stream: Option<impl AsyncRead + Unpin>, on_line: impl Fn(&str)) -> io::Result<String> {
    let mut text = String::new();
    let Some(stream) = stream else { return Ok(text) };
    let mut lines = BufReader::new(stream).split(b'\n');
    while let Some(line) = lines.next_segment().await? {
        let line = String::from_utf8_lossy(&line);
        let line = console::strip_ansi_codes(&line);
        on_line(&line);
        text.extend([&line, "\n"]);
    }
    Ok(text)
}
