//! The roles in plaintext, under the cluster's service accounts.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::json;

use super::{
    cluster::{ANY_PORT, Cluster},
    host::Host,
    marked::Marked,
    process::{Running, partywall},
};

impl Cluster {
    pub(crate) fn aggregator(&self, grpc_listen: &str) -> Running {
        let mut command = self.role(&self.api_server);
        Running::start(command.args(["--grpc-listen", grpc_listen]))
    }

    /// It takes up each later `set_config`.
    pub(crate) fn reloading_aggregator(&self) -> Running {
        let mut command = self.role_with(None, &self.api_server, &self.path("config.yaml"));
        Running::start(command.args(["--plaintext", "--grpc-listen", ANY_PORT]))
    }

    /// With the credentials of the cluster's administrator.
    pub(crate) fn as_operator(&self, args: &[&str]) -> Command {
        let mut command = partywall(args);
        command.env("KUBECONFIG", self.path("state/admin.kubeconfig"));
        command
    }

    /// What such a command prints, warnings and all, with each run of spaces as one.
    pub(crate) fn operate(&self, aggregator: &str, args: &[&str]) -> String {
        let mut command = self.as_operator(args);
        let output =
            command.args(["-n", "partywall", "--aggregator", aggregator]).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success(), "{printed}");
        printed.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// One for each node, on a quiet host, once all are marked `ok`.
    pub(crate) fn agents<const N: usize>(
        &self,
        nodes: [&str; N],
        aggregators: &str,
    ) -> ([Host; N], [Running; N]) {
        let hosts = nodes.map(|node| Host::as_the_node(&self.api, node));
        let agents = std::array::from_fn(|at| self.agent(nodes[at], &hosts[at], aggregators));
        nodes.iter().for_each(|node| drop(self.node_when(node, "ok", Marked::is_ok)));
        (hosts, agents)
    }

    /// `aggregator` may be several, with commas between them.
    pub(crate) fn agent(&self, node: &str, host: &Host, aggregator: &str) -> Running {
        self.agent_through(&self.api_server, node, host, aggregator)
    }

    pub(crate) fn agent_through(
        &self,
        api_server: &str,
        node: &str,
        host: &Host,
        aggregator: &str,
    ) -> Running {
        let args = ["--node-name", node, "--host-root", host.root()];
        let targets = aggregator.split(',').flat_map(|target| ["--aggregator", target]);
        Running::start(
            self.role_on(Some(node), api_server).arg("--plaintext").args(args).args(targets),
        )
    }

    /// A plaintext aggregator.
    pub(crate) fn role(&self, api_server: &str) -> Command {
        let mut command = self.role_on(None, api_server);
        command.arg("--plaintext");
        command
    }

    pub(crate) fn kubeconfig(&self, name: &str, token: &str, api_server: &str) -> PathBuf {
        let server = json!({ "server": format!("https://{api_server}"), "certificate-authority": self.path("state/ca.crt") });
        let contents = json!({
            "current-context": "test",
            "contexts": [{ "name": "test", "context": { "cluster": "test", "user": "test", "namespace": "partywall" } }],
            "clusters": [{ "name": "test", "cluster": server }],
            "users": [{ "name": "test", "user": { "token": token } }],
        });
        let path = self.path(&format!("{name}.kubeconfig"));
        fs::write(&path, contents.to_string()).unwrap();
        path
    }

    /// The agent of `node`, or else an aggregator.
    pub(crate) fn role_on(&self, node: Option<&str>, api_server: &str) -> Command {
        // A copy, since it would take up the next test step's config.
        let config = self.path(&format!("config-{}.yaml", fastrand::u64(..)));
        fs::copy(self.path("config.yaml"), &config).unwrap();
        self.role_with(node, api_server, &config)
    }

    pub(crate) fn role_with(&self, node: Option<&str>, api_server: &str, config: &Path) -> Command {
        let role = if node.is_some() { "agent" } else { "aggregator" };
        let name = format!("{role}-{}-{api_server}", node.unwrap_or_default()).replace(':', "-");
        let mut kubeconfig = self.path(&format!("{name}.kubeconfig"));
        if !kubeconfig.exists() {
            let token = self.token(&format!("partywall-{role}"), node, &[]);
            kubeconfig = self.kubeconfig(&name, &token, api_server);
        }
        let mut command = partywall(&[role, "--log-format=json", "--listen=127.0.0.1:0"]);
        command.arg("--config").arg(config).env("KUBECONFIG", kubeconfig);
        command
    }
}
