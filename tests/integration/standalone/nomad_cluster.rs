//! A real Nomad on loopback, with ACLs. Its server's API takes TLS and a client certificate.

use std::{fs, net::TcpListener, path::PathBuf, process::Command, thread::sleep, time::Duration};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{
    eventually,
    process::{Finish, Running},
    text, tool,
};

/// Nomad's own certificates are for this address.
const ADDRESS: &str = "127.0.0.1";

pub(super) struct Nomad {
    directory: TempDir,
    url: String,
    token: String,
    agents: Vec<Running>,
}

impl Nomad {
    pub(super) fn start(clients: &[&str]) -> Self {
        let directory = TempDir::new().unwrap();
        // Below the range from which the kernel gives out ports.
        let is_free = |port: &u16| TcpListener::bind((ADDRESS, *port)).is_ok();
        let mut ports = (fastrand::u16(20_000..30_000)..).filter(is_free);
        let [http, rpc, serf] = [(); 3].map(|()| ports.next().unwrap());
        let url = format!("https://{ADDRESS}:{http}");
        let mut nomad = Self { directory, url, token: String::new(), agents: Vec::new() };
        for what in
            [&["ca", "create"][..], &["cert", "create", "-server"], &["cert", "create", "-cli"]]
        {
            nomad.command(&["tls"]).args(what).succeeds();
        }
        nomad.run_agent("server", json!({
            "ports": { "http": http, "rpc": rpc, "serf": serf },
            "server": { "enabled": true, "bootstrap_expect": 1, "heartbeat_grace": "2m" },
            "tls": {
                "http": true, "verify_https_client": true, "ca_file": "nomad-agent-ca.pem",
                "cert_file": "global-server-nomad.pem", "key_file": "global-server-nomad-key.pem",
            },
        }));
        for name in clients {
            // Or it would ask the clouds' metadata services what it runs on.
            let denied = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault";
            nomad.run_agent(name, json!({
                "ports": { "http": ports.next() },
                "client": {
                    "enabled": true, "servers": [format!("{ADDRESS}:{rpc}")], "network_interface": "lo",
                    "cpu_total_compute": 1000,
                    "options": { "fingerprint.denylist": denied, "driver.allowlist": "raw_exec" },
                },
                "plugin": { "raw_exec": { "config": { "enabled": true, "no_cgroups": true } } },
            }));
        }
        let root = eventually("a leader", || nomad.try_json(&["acl", "bootstrap", "-json"]));
        nomad.token = text(&root["SecretID"]);
        let is_ready = |name: &&str| nomad.node(name)["Status"] == "ready";
        eventually("the clients", || clients.iter().all(is_ready).then_some(()));
        nomad
    }

    fn run_agent(&mut self, name: &str, mut config: Value) {
        let shared = json!({
            "name": name, "data_dir": self.path(name), "bind_addr": ADDRESS, "disable_update_check": true,
            "advertise": { "http": ADDRESS, "rpc": ADDRESS, "serf": ADDRESS }, "acl": { "enabled": true },
            "consul": { "auto_advertise": false, "server_auto_join": false, "client_auto_join": false, "address": "unix:///nonexistent" },
        });
        config.as_object_mut().unwrap().extend(shared.as_object().unwrap().clone());
        let file = format!("{name}.json");
        fs::write(self.path(&file), config.to_string()).unwrap();
        self.agents.push(Running::start(&mut self.command(&["agent", "-config", &file])));
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub(super) fn command(&self, args: &[&str]) -> Command {
        let mut command = tool("nomad");
        command.args(args).current_dir(&self.directory).env("CHECKPOINT_DISABLE", "1").envs([
            ("NOMAD_ADDR", &*self.url),
            ("NOMAD_TOKEN", &self.token),
            ("NOMAD_CACERT", "nomad-agent-ca.pem"),
            ("NOMAD_CLIENT_CERT", "global-cli-nomad.pem"),
            ("NOMAD_CLIENT_KEY", "global-cli-nomad-key.pem"),
        ]);
        command
    }

    fn try_json(&self, args: &[&str]) -> Option<Value> {
        serde_json::from_slice(&self.command(args).output().ok()?.stdout).ok()
    }

    fn list(&self, path: &str) -> Vec<Value> {
        let all = self.try_json(&["operator", "api", path]);
        all.and_then(|all| all.as_array().cloned()).unwrap_or_default()
    }

    /// With a token that has the node policy `rights`, and may plan jobs.
    pub(super) fn settings(&self, rights: &str) -> String {
        let policy = format!(
            r#"node {{ policy = "{rights}" }}
            namespace "*" {{ capabilities = ["read-job", "submit-job"] }}"#
        );
        self.command(&["acl", "policy", "apply", "partywall", "-"]).fed(&policy).succeeds();
        let token =
            self.try_json(&["acl", "token", "create", "-json", "-policy=partywall"]).unwrap();
        fs::write(self.path("token"), text(&token["SecretID"]) + "\r\n").unwrap();
        let settings = json!({
            "address": self.url, "serverName": "server.global.nomad", "tokenFile": self.path("token"), "caFile": self.path("nomad-agent-ca.pem"),
            "certFile": self.path("global-cli-nomad.pem"), "keyFile": self.path("global-cli-nomad-key.pem"),
        });
        format!("nomad: {settings}")
    }

    pub(super) fn node(&self, name: &str) -> Value {
        self.list("/v1/nodes").into_iter().find(|node| node["Name"] == name).unwrap_or_default()
    }

    pub(super) fn ineligible(&self) -> Vec<String> {
        let nodes = self.list("/v1/nodes");
        assert!(!nodes.is_empty());
        let closed = nodes.iter().filter(|node| node["SchedulingEligibility"] != "eligible");
        let mut names: Vec<_> = closed.map(|node| text(&node["Name"])).collect();
        names.sort();
        names
    }

    /// As an operator would: `nomad node ARGS ID`.
    pub(super) fn change(&self, name: &str, args: &[&str]) {
        self.command(&["node"]).args(args).arg(text(&self.node(name)["ID"])).succeeds();
    }

    /// A node has 1000 `megahertz`.
    pub(super) fn run_job(&self, name: &str, kind: &str, megahertz: u32) {
        self.run_job_with(name, kind, megahertz, "", "900");
    }

    /// `more` goes in its group. Its task sleeps for `seconds`.
    pub(super) fn run_job_with(
        &self,
        name: &str,
        kind: &str,
        megahertz: u32,
        more: &str,
        seconds: &str,
    ) {
        let migrate = if kind == "service" { "migrate { min_healthy_time = \"1s\" }" } else { "" };
        let job = format!(
            r#"job "{name}" {{
              type = "{kind}"
              group "sleep" {{
                {migrate}
                {more}
                task "sleep" {{
                  driver = "raw_exec"
                  config {{
                    command = "/bin/sleep"
                    args    = ["{seconds}"]
                  }}
                  resources {{
                    cpu    = {megahertz}
                    memory = 10
                  }}
                }}
              }}
            }}"#
        );
        self.command(&["job", "run", "-detach", "-"]).fed(&job).succeeds();
    }

    /// The nodes on which that job's allocations run.
    pub(super) fn running(&self, job: &str) -> Vec<String> {
        let all = self.list(&format!("/v1/job/{job}/allocations"));
        let running = all.iter().filter(|it| it["ClientStatus"] == "running");
        running.map(|it| text(&it["NodeName"])).collect()
    }
}

/// A task would outlive its client.
impl Drop for Nomad {
    fn drop(&mut self) {
        let jobs: Vec<_> = self.list("/v1/jobs").iter().map(|job| text(&job["ID"])).collect();
        jobs.iter().for_each(|job| _ = self.command(&["job", "stop", "-detach", job]).output());
        let still_runs = |_: &u32| jobs.iter().any(|job| !self.running(job).is_empty());
        (0..100).take_while(still_runs).for_each(|_| sleep(Duration::from_millis(200)));
    }
}
