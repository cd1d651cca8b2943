//! Debian's Prometheus and its companions, on loopback.

use std::{fs, net::TcpListener, path::Path, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{cluster::ANY_PORT, process::Running, tool, wait_until};

/// For programs that do not say which port they were given.
pub(crate) fn free_address() -> String {
    TcpListener::bind(ANY_PORT).unwrap().local_addr().unwrap().to_string()
}

pub(crate) fn http() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into()
}

pub(crate) struct Server {
    pub address: String,
    pub process: Running,
    _directory: TempDir,
}

impl Server {
    fn start(command: &mut Command, ready: &str, directory: TempDir) -> Self {
        let address = free_address();
        command.arg(format!("--web.listen-address={address}")).current_dir(&directory);
        let process = Running::start(command);
        let is_ready = || {
            http().get(format!("http://{address}{ready}")).call().is_ok_and(|it| it.status() == 200)
        };
        wait_until(&format!("{command:?}"), is_ready);
        Self { address, process, _directory: directory }
    }

    fn configured(program: &str, config: &Value, flags: &[&str]) -> Self {
        let directory = TempDir::new().unwrap();
        fs::write(directory.path().join("config"), config.to_string()).unwrap();
        Self::start(tool(program).arg("--config.file=config").args(flags), "/-/ready", directory)
    }

    pub(crate) fn prometheus(config: &Value) -> Self {
        Self::configured("prometheus", config, &["--storage.tsdb.path=data"])
    }

    pub(crate) fn prometheus_of(blocks: &Path, flags: &[&str]) -> Self {
        let path = format!("--storage.tsdb.path={}", blocks.display());
        // Blocks of two hours are not compacted while a test reads them.
        let own =
            [&*path, "--storage.tsdb.retention.time=10y", "--storage.tsdb.max-block-duration=2h"];
        Self::configured("prometheus", &json!({}), &[&own, flags].concat())
    }

    pub(crate) fn alertmanager(webhook: &str) -> Self {
        let route = json!({ "receiver": "hook", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s" });
        let config = json!({ "route": route, "receivers": [{ "name": "hook", "webhook_configs": [{ "url": webhook }] }] });
        Self::configured(
            "prometheus-alertmanager",
            &config,
            &["--storage.path=data", "--cluster.listen-address="],
        )
    }

    pub(crate) fn node_exporter() -> Self {
        let mut command = tool("prometheus-node-exporter");
        Self::start(command.arg("--no-collector.systemd"), "/", TempDir::new().unwrap())
    }

    /// For the CPUs and disks of a host root.
    #[allow(dead_code, reason = "the benchmarks use it")]
    pub(crate) fn node_exporter_of(root: &Path) -> Self {
        let mut command = tool("prometheus-node-exporter");
        command.args(["--collector.disable-defaults", "--collector.cpu", "--collector.diskstats"]);
        command.arg("--path.procfs").arg(root.join("proc"));
        Self::start(&mut command, "/", TempDir::new().unwrap())
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// For a gateway before it: passes a range query on, and gives the status and the body.
    pub(crate) fn forwarder(&self) -> impl Fn(String) -> (u16, String) + use<> {
        let url = self.url() + "/api/v1/query_range";
        move |form| {
            let request = http().post(&url).content_type("application/x-www-form-urlencoded");
            let mut answer = request.send(form).unwrap();
            (answer.status().as_u16(), answer.body_mut().read_to_string().unwrap())
        }
    }

    #[track_caller]
    pub(crate) fn query(&self, query: &str) -> Vec<Value> {
        let answer = http().post(self.url() + "/api/v1/query").send_form([("query", query)]);
        let mut answer =
            answer.unwrap_or_else(|error| panic!("{error}: {}", self.process.output()));
        let answer: Value = serde_json::from_reader(answer.body_mut().as_reader()).unwrap();
        answer["data"]["result"].as_array().unwrap_or_else(|| panic!("{query}: {answer}")).clone()
    }
}

/// Each of `targets` is an address, with its labels.
pub(crate) fn scraping(targets: &[(String, Value)]) -> Value {
    let targets: Vec<_> = targets
        .iter()
        .map(|(address, labels)| json!({ "targets": [address], "labels": labels }))
        .collect();
    json!({
        "global": { "scrape_interval": "1s", "evaluation_interval": "1s" },
        "scrape_configs": [{ "job_name": "all", "static_configs": targets }],
    })
}
