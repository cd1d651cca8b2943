//! The dashboard's queries in a real Prometheus, against what a test has injected.

use std::{fs, time::Instant};

use serde_json::Value;

use crate::support::{host::Host, in_repository, prometheus::Server, text, wait_until, web_server};

/// Too little for a finding.
pub(super) const PACKET_LOSS: f64 = 0.003;
const CORE_LOOP_SECONDS: f64 = 2e-9;
const RATE_SECONDS: f64 = 15.0;

/// A stand-in, whose host pauses every second. A real agent times only the machine that it runs on.
/// Returns its address.
pub(super) fn agent_on_a_slow_host() -> String {
    let start = Instant::now();
    let url = web_server::serve(move |_, _| {
        let lines = [
            "partywall_node_info{node=\"slow\"} 1\n".to_owned(),
            format!("partywall_core_loop_seconds {CORE_LOOP_SECONDS}\n"),
            format!("partywall_pauses_total {}\n", start.elapsed().as_secs()),
        ];
        (200, lines.concat())
    });
    url.trim_start_matches("http://").to_owned()
}

pub(super) struct Dashboard<'a> {
    json: Value,
    prometheus: &'a Server,
}

impl<'a> Dashboard<'a> {
    pub(super) fn on(prometheus: &'a Server) -> Self {
        let json = fs::read_to_string(in_repository("deploy/prometheus/dashboard.json")).unwrap();
        Self { json: serde_json::from_str(&json).unwrap(), prometheus }
    }

    /// Of four nodes in `eu`, `a` loses 50% and has the one pod, `b` loses 30%, `c` loses packets, and
    /// `d` is paused. The budget is one node. The stand-in is in `lab`.
    pub(super) fn check_each_panel(&self, host_of_a: &Host) {
        let count = |query| self.prometheus.query(query).len() as f64;
        for title in self.panels().map(|panel| text(&panel["title"])) {
            let truth = || match &*title {
                // Each disk that has learned its baseline is at it.
                "Disk latency over its baseline, worst ten" => {
                    count("partywall_disk_baseline_await_seconds")
                }
                "Breached nodes"
                | "Nodes that are not ok"
                | "Findings now"
                | "Blockers and orders" => 2.0,
                "Quarantined nodes"
                | "Quarantine budget in use"
                | "Actions"
                | "Refusals in the plan" => 1.0,
                "Silent nodes" | "Moves in flight" | "Pauses, worst ten nodes" => 0.0,
                "Node time in breach" => 0.5,
                "CPU time stolen, by pool" => 0.2,
                "Steal, worst ten nodes" | "Time lost, worst ten nodes" => 0.8,
                "Pressure, worst ten" => 4.0 * 0.02,
                "Time lost by namespace" | "Workloads that lost the most" => {
                    host_of_a.stolen_seconds()
                }
                "Nodes with a blind spot" => count("partywall_signal_available == 0"),
                "Packet loss, worst ten nodes" => PACKET_LOSS,
                "Core loop, slowest ten nodes" => CORE_LOOP_SECONDS,
                _ => panic!("the truth of {title} is not known"),
            };
            let cluster = if title.starts_with("Core loop") { "lab" } else { "eu" };
            self.shows(&title, cluster, ".*", truth);
            assert!(self.series(&title, "us", ".*").is_empty(), "{title} shows another cluster");
        }
        self.shows("Pauses, worst ten nodes", "lab", ".*", || RATE_SECONDS);
    }

    pub(super) fn check_the_variables(&self) {
        for variable in &self.json["templating"]["list"].as_array().unwrap()[1..] {
            let query = filled(&variable["query"], ".*", ".*");
            let arguments = query.trim_start_matches("label_values(").trim_end_matches(')');
            let (series, label) = arguments.rsplit_once(", ").unwrap();
            let series = self.prometheus.query(series);
            assert!(series.iter().any(|it| it["metric"][label].is_string()), "{query}");
        }
    }

    /// Waits until the sum of the panel's series is within 15% of the truth.
    #[track_caller]
    pub(super) fn shows(&self, title: &str, cluster: &str, node: &str, truth: impl Fn() -> f64) {
        let mut shown = String::new();
        wait_until(title, || {
            let series = self.series(title, cluster, node);
            let sum: f64 = series.iter().sum();
            let line = format!("{title}: {sum:.1e} in {} series", series.len());
            if line != shown {
                println!("{line}");
                shown = line;
            }
            !series.is_empty() && (sum - truth()).abs() <= 0.15 * truth()
        });
    }

    fn panels(&self) -> impl Iterator<Item = &Value> {
        self.json["panels"].as_array().unwrap().iter()
    }

    fn series(&self, title: &str, cluster: &str, node: &str) -> Vec<f64> {
        let panel = self.panels().find(|panel| panel["title"] == title).unwrap();
        let series = self.prometheus.query(&filled(&panel["targets"][0]["expr"], cluster, node));
        series.iter().map(|it| text(&it["value"][1]).parse().unwrap()).collect()
    }
}

fn filled(query: &Value, cluster: &str, node: &str) -> String {
    let variables = [
        ("$__rate_interval", &*format!("{RATE_SECONDS}s")),
        ("$__range", "6h"),
        ("$pool", "games"),
        ("$node", node),
        ("$cluster", cluster),
    ];
    variables.iter().fold(text(query), |query, (name, value)| query.replace(name, value))
}
