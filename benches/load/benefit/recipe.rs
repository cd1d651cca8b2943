//! The usual recipe at its best: `node_exporter`, Prometheus, and `kubectl drain` as soon as an alert
//! fires. An empty host's alert clears, so it is told when the fault has really ended.

use std::{collections::BTreeMap, process::Command, sync::Arc, time::Duration};

use serde_json::json;
use tempfile::NamedTempFile;

use super::{host::Host, schedule::HOSTS};
use crate::support::{
    cluster::Cluster,
    process::{Finish, Running, file_with},
    prometheus::{Server, scraping},
    repeating::Repeating,
    text, tool,
};

const RULES: &str = r#"
groups:
- name: hosts
  rules:
  - alert: Steal
    expr: avg by (node) (rate(node_cpu_seconds_total{mode="steal"}[5m])) > 0.1
  - alert: SlowReads
    expr: rate(node_disk_read_time_seconds_total[1m]) / rate(node_disk_reads_completed_total[1m]) > 0.1
    for: 2m
  - alert: SlowWrites
    expr: rate(node_disk_write_time_seconds_total[1m]) / rate(node_disk_writes_completed_total[1m]) > 0.1
    for: 2m
"#;

pub(super) struct Recipe {
    _drainer: Repeating,
    _exporters: Vec<Server>,
    _rules: NamedTempFile,
}

impl Recipe {
    pub(super) fn start(cluster: &Cluster, hosts: Arc<[Host]>) -> Self {
        let exporters: Vec<_> =
            hosts.iter().map(|it| Server::node_exporter_of(it.root())).collect();
        let targets = exporters.iter().zip(HOSTS);
        let targets = targets.map(|(it, node)| (it.address.clone(), json!({ "node": node })));
        let (mut config, rules) = (scraping(&targets.collect::<Vec<_>>()), file_with(RULES));
        config["global"] = json!({ "scrape_interval": "15s", "evaluation_interval": "15s" });
        config["rule_files"] = json!([rules.path()]);
        let prometheus = Server::prometheus(&config);

        let kubeconfig = cluster.path("state/admin.kubeconfig");
        let cache = cluster.path("cache");
        let kubectl = move |args: &[&str]| -> Command {
            let mut command = tool("kubectl");
            command.env("KUBECONFIG", &kubeconfig).arg("--cache-dir").arg(&cache).args(args);
            command
        };
        let mut drains = BTreeMap::new();
        let drainer = Repeating::every(Duration::from_secs(1), move || {
            let alerts = prometheus.query(r#"ALERTS{alertstate="firing"}"#);
            for (node, host) in HOSTS.into_iter().zip(&*hosts) {
                let fires = alerts.iter().any(|it| text(&it["metric"]["node"]) == node);
                if fires {
                    let drain = || Running::start(&mut kubectl(&["drain", node]));
                    let drain = drains.entry(node).or_insert_with(drain);
                    assert!(drain.status().is_none_or(|it| it.success()), "{}", drain.output());
                } else if !host.has_a_neighbour() && drains.remove(node).is_some() {
                    kubectl(&["uncordon", node]).succeeds();
                }
            }
        });
        Self { _drainer: drainer, _exporters: exporters, _rules: rules }
    }
}
