//! Commands that finish, and roles that run until they are dropped.

use std::{
    env, fs,
    io::{Seek, Write},
    process::{Child, Command, ExitStatus},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::{eventually, prometheus::http, tool};

/// The one that Cargo has built, unless `PARTYWALL_BINARY` names another.
pub(crate) fn binary() -> String {
    env::var("PARTYWALL_BINARY").unwrap_or(env!("CARGO_BIN_EXE_partywall").into())
}

pub(crate) fn partywall(args: &[&str]) -> Command {
    let mut command = Command::new(binary());
    // No test may ever reach the cluster of the person who runs it.
    command.args(args).env("KUBECONFIG", "/nonexistent").env_remove("KUBERNETES_SERVICE_HOST");
    for name in ["RUST_LOG", "PARTYWALL_AGGREGATOR", "PARTYWALL_TLS_DIR"] {
        command.env_remove(name);
    }
    command
}

pub(crate) fn file_with(text: &str) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(text.as_bytes()).unwrap();
    file
}

pub(crate) fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub(crate) trait Finish {
    fn fed(&mut self, input: &str) -> &mut Self;
    /// Returns standard output.
    fn succeeds(&mut self) -> String;
    /// Returns standard error.
    fn fails(&mut self) -> String;
}

impl Finish for Command {
    fn fed(&mut self, input: &str) -> &mut Self {
        let mut file = file_with(input).into_file();
        file.rewind().unwrap();
        self.stdin(file)
    }

    #[track_caller]
    fn succeeds(&mut self) -> String {
        let output = self.output().unwrap();
        assert!(output.status.success(), "{self:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn fails(&mut self) -> String {
        let output = self.output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(
            matches!(output.status.code(), Some(1 | 2)),
            "{self:?}: {}: {stderr}",
            output.status
        );
        stderr
    }
}

/// Dropping it kills it, with no chance to clean up.
pub(crate) struct Running {
    child: Child,
    output: NamedTempFile,
}

impl Running {
    pub(crate) fn start(command: &mut Command) -> Self {
        let output = NamedTempFile::new().unwrap();
        let sink = || output.as_file().try_clone().unwrap();
        Self { child: command.stdout(sink()).stderr(sink()).spawn().unwrap(), output }
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn output(&self) -> String {
        fs::read_to_string(&self.output).unwrap()
    }

    /// From the JSON log line that a role writes as it starts.
    pub(crate) fn address(&self, field: &str) -> String {
        eventually(field, || {
            let output = self.output();
            let mut lines = output.lines().flat_map(serde_json::from_str::<Value>);
            lines.find_map(|line| Some(line[field].as_str()?.to_owned()))
        })
    }

    pub(crate) fn get(&self, path: &str) -> (u16, String) {
        http_get(&self.address("listen"), path)
    }

    pub(crate) fn metric(&self, series: &str) -> Option<f64> {
        let (_, text) = self.get("/metrics");
        text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }

    pub(crate) fn leads(&self) -> bool {
        self.metric("partywall_leader") == Some(1.0)
    }

    /// For an aggregator: returns once it has run a round after any short wait would have ended.
    pub(crate) fn outlast_the_wait_for_moves(&self) {
        std::thread::sleep(std::time::Duration::from_secs(4));
        let then = self.metric("partywall_plans_total").unwrap();
        eventually("two rounds", || {
            self.metric("partywall_plans_total").filter(|now| *now >= then + 2.0)
        });
    }

    pub(crate) fn check_metrics(&self) {
        let (status, text) = self.get("/metrics");
        assert!(status == 200 && text.contains("partywall_"), "{status} {text}");
        tool("promtool").args(["check", "metrics"]).fed(&text).succeeds();
    }

    pub(crate) fn terminate(&mut self) -> ExitStatus {
        kill(Pid::from_raw(self.id().cast_signed()), Signal::SIGTERM).unwrap();
        self.exit()
    }

    pub(crate) fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    pub(crate) fn exit(&mut self) -> ExitStatus {
        eventually("the exit", || self.status())
    }

    pub(crate) fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("--- process {}\n{}", self.id(), self.output());
        }
    }
}

pub(crate) fn http_get(address: &str, path: &str) -> (u16, String) {
    let mut answer = http().get(format!("http://{address}{path}")).call().unwrap();
    (answer.status().as_u16(), answer.body_mut().read_to_string().unwrap())
}
