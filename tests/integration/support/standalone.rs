//! The roles with no cluster. They have certificates from the script that is shipped.

use std::{fs, path::PathBuf, process::Command};

use serde_json::Value;
use tempfile::TempDir;

use super::{
    cluster::ANY_PORT,
    host::Host,
    in_repository,
    process::{Finish, Running, partywall},
    tool, wait_until,
};

pub(crate) struct Site {
    directory: TempDir,
    /// Of the aggregator, once one has run.
    pub address: String,
}

impl Site {
    pub(crate) fn new(config: &str) -> Self {
        let site = Self { directory: TempDir::new().unwrap(), address: ANY_PORT.to_owned() };
        fs::write(site.path("config.yaml"), config).unwrap();
        site.issue("aggregator", "127.0.0.2");
        site.issue("operator", "on-call");
        site
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub(crate) fn issue(&self, role: &str, name: &str) -> PathBuf {
        let script = in_repository("deploy/standalone/issue-certificate");
        let mut command = tool(script.to_str().unwrap());
        self.path(command.args([role, name]).current_dir(&self.directory).succeeds().trim())
    }

    /// Its state is in the directory `name`.
    pub(crate) fn role(&self, role: &str, name: &str) -> Command {
        let mut command =
            partywall(&[role, "--standalone", "--config=config.yaml", "--state-dir", name]);
        command.args(["--log-format=json", "--listen=127.0.0.1:0"]).current_dir(&self.directory);
        command
    }

    /// At the address of the last.
    pub(crate) fn aggregator(&mut self) -> Running {
        let mut command = self.role("aggregator", "state");
        command.args(["--tls-dir=aggregators/127.0.0.2", "--grpc-listen", &self.address]);
        let aggregator = Running::start(&mut command);
        self.address = aggregator.address("grpc_listen");
        wait_until("the aggregator", || aggregator.get("/readyz").0 == 200);
        aggregator
    }

    pub(crate) fn agent(&self, name: &str, host_root: &str) -> Running {
        let mut command = self.role("agent", name);
        command.args(["--node-name", name, "--pool=fleet", "--host-root", host_root]);
        command.args(["--aggregator", &self.address, "--tls-dir"]).arg(self.issue("host", name));
        Running::start(&mut command)
    }

    /// One for each name, on a quiet host, once all are `ok`.
    pub(crate) fn agents<const N: usize>(&self, names: [&str; N]) -> ([Host; N], [Running; N]) {
        let hosts = names.map(|_| Host::quiet());
        let agents = std::array::from_fn(|at| self.agent(names[at], hosts[at].root()));
        wait_until("the hosts", || self.nodes_where(|it| it["state"] == "ok").len() == N);
        (hosts, agents)
    }

    pub(crate) fn as_operator(&self, args: &[&str]) -> Command {
        let mut command = partywall(args);
        command.env("PARTYWALL_AGGREGATOR", &self.address);
        command.env("PARTYWALL_TLS_DIR", self.path("operators/on-call"));
        command
    }

    /// What such a command prints, warnings and all, with each run of spaces as one.
    pub(crate) fn operate(&self, args: &[&str]) -> String {
        let output = self.as_operator(args).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success(), "{printed}");
        printed.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Their names, sorted.
    pub(crate) fn nodes_where(&self, holds: impl Fn(&Value) -> bool) -> Vec<String> {
        let status: Value = self.as_operator(&["status", "-ojson"]).succeeds().parse().unwrap();
        let nodes = status["nodes"].as_array().unwrap().iter().filter(|node| holds(node));
        let mut names: Vec<_> = nodes.map(|node| super::text(&node["name"])).collect();
        names.sort();
        names
    }

    pub(crate) fn quarantined(&self) -> Vec<String> {
        self.nodes_where(|node| node["taint"] == "NoSchedule")
    }
}
