use std::{fs, sync::mpsc};

use serde_json::{Value, json};

use crate::support::{
    PATIENCE,
    cluster::{ANY_PORT, Cluster},
    host::Host,
    in_repository,
    kubelet::Kubelet,
    process::Running,
    prometheus::{Server, scraping},
    text, wait_until, web_server,
    workloads::{recipe, workload},
};

fn read(path: &str) -> String {
    fs::read_to_string(in_repository(path)).unwrap()
}

#[test]
fn a_breach_reaches_a_webhook_and_resolves_and_every_panel_shows_the_truth() {
    let names = ["a", "b", "c", "d"];
    let cluster = Cluster::with_nodes(&names);
    let _kubelet = Kubelet::start(&cluster.api);
    cluster.run_on("a", &[&workload("Deployment", "web", 1, "100m")]);
    let aggregator = cluster.aggregator(ANY_PORT);
    let (hosts, agents) = cluster.agents(names, &aggregator.address("grpc_listen"));
    hosts[0].set_steal(0.5);
    hosts[1].set_steal(0.3);

    let (sender, received) = mpsc::channel();
    let alertmanager = Server::alertmanager(&web_server::serve(move |_, body| {
        _ = sender.send(serde_json::from_str::<Value>(&body).unwrap()["alerts"][0].take());
        (200, String::new())
    }));
    let target = |(agent, node): (&Running, &str)| {
        (agent.address("listen"), json!({ "node": node, "cluster": "eu" }))
    };
    let mut targets: Vec<_> = agents.iter().zip(names).map(target).collect();
    targets.push((aggregator.address("listen"), json!({ "cluster": "eu" })));
    let mut config = scraping(&targets);
    config["scrape_configs"][0]["honor_labels"] = true.into();
    config["rule_files"] = json!([in_repository("deploy/prometheus/rules.yaml")]);
    config["alerting"] =
        json!({ "alertmanagers": [{ "static_configs": [{ "targets": [alertmanager.address] }] }] });
    let prometheus = Server::prometheus(&config);

    let next_two = || {
        let mut alerts = [(); 2].map(|()| received.recv_timeout(PATIENCE).unwrap());
        alerts.sort_by_key(|alert| text(&alert["labels"]["node"]));
        alerts.map(|it| {
            [
                &it["status"],
                &it["labels"]["pool"],
                &it["labels"]["cause"],
                &it["labels"]["severity"],
                &it["annotations"]["summary"],
            ]
            .map(text)
            .join(" ")
        })
    };
    assert_eq!(
        next_two(),
        ["a", "b"].map(|node| format!(
            "firing games cpu-steal warning Node {node} is breached by cpu-steal."
        ))
    );

    cluster.operate(&aggregator.address("grpc_listen"), &["pause", "d"]);
    check_the_dashboard(&prometheus, &hosts[0]);
    let of_an_owner = text(&recipe("## Alert on")[0]["expr"]).replace("shop", "default");
    wait_until("the owner's alert", || {
        !prometheus.query(&of_an_owner.replace("[5m])) > 30", "[30s])) > 3")).is_empty()
    });

    hosts.iter().for_each(|host| host.set_steal(0.0));
    assert_eq!(
        next_two(),
        ["a", "b"].map(|node| format!(
            "resolved games cpu-steal warning Node {node} is breached by cpu-steal."
        ))
    );
}

/// Of four nodes, `a` loses 50% and has the one pod, `b` loses 30%, and `d` is paused. The budget is one node.
fn check_the_dashboard(prometheus: &Server, host_of_a: &Host) {
    let dashboard: Value = serde_json::from_str(&read("deploy/prometheus/dashboard.json")).unwrap();
    let filled = |query: &str, cluster: &str| {
        let variables = [
            ("$__rate_interval", "15s"),
            ("$__range", "6h"),
            ("$pool", "games"),
            ("$node", ".*"),
            ("$cluster", cluster),
        ];
        variables.iter().fold(query.to_owned(), |query, (name, value)| query.replace(name, value))
    };
    for panel in dashboard["panels"].as_array().unwrap() {
        let (title, query) = (text(&panel["title"]), text(&panel["targets"][0]["expr"]));
        let truth = || match &*title {
            // Each disk that has learned its baseline is at it.
            "Disk latency over its baseline, worst ten" => {
                prometheus.query("partywall_disk_baseline_await_seconds").len() as f64
            }
            "Breached nodes" | "Nodes that are not ok" | "Findings now" | "Blockers and orders" => {
                2.0
            }
            "Quarantined nodes"
            | "Quarantine budget in use"
            | "Actions"
            | "Refusals in the plan" => 1.0,
            "Silent nodes" | "Moves in flight" | "Pauses, worst ten nodes" => 0.0,
            "Node time in breach" => 0.5,
            "CPU time stolen, by pool" => 0.2,
            "Steal, worst ten nodes" | "Time lost, worst ten nodes" => 0.8,
            "Pressure, worst ten" => 4.0 * 0.02,
            "Time lost by namespace" | "Workloads that lost the most" => host_of_a.stolen_seconds(),
            "Nodes with a blind spot" => {
                prometheus.query("partywall_signal_available == 0").len() as f64
            }
            // A synthetic host has no packets, and no loop is timed for it.
            "Packet loss, worst ten nodes" | "Core loop, slowest ten nodes" => f64::NAN,
            _ => panic!("the truth of {title} is not known"),
        };
        assert!(
            prometheus.query(&filled(&query, "us")).is_empty(),
            "{title} shows another cluster"
        );
        let mut shown = None;
        wait_until(&title, || {
            let series = prometheus.query(&filled(&query, "eu"));
            let sum: f64 =
                series.iter().map(|it| text(&it["value"][1]).parse::<f64>().unwrap()).sum();
            if shown.replace(sum.round()) != Some(sum.round()) {
                println!("{title}: {sum} in {} series", series.len());
            }
            truth().is_nan() || !series.is_empty() && (sum - truth()).abs() <= 0.15 * truth()
        });
    }
    for variable in &dashboard["templating"]["list"].as_array().unwrap()[1..] {
        let query = filled(&text(&variable["query"]), ".*");
        let (series, label) = query
            .trim_start_matches("label_values(")
            .trim_end_matches(')')
            .rsplit_once(", ")
            .unwrap();
        assert!(
            prometheus.query(series).iter().any(|it| it["metric"][label].is_string()),
            "{query}"
        );
    }
}

#[test]
fn each_alert_has_a_severity_a_test_and_a_section_of_the_runbook() {
    let rules: Value = serde_saphyr::from_str(&read("deploy/prometheus/rules.yaml")).unwrap();
    let alerts: Vec<_> = rules["groups"][0]["rules"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["record"].is_null())
        .collect();
    let runbook = read("docs/runbook.md");
    for alert in &alerts {
        let (name, severity) = (text(&alert["alert"]), text(&alert["labels"]["severity"]));
        assert!(runbook.contains(&format!("## {name}\n\nSeverity `{severity}`")), "{name}");
        assert_eq!(
            alert["annotations"]["runbook_url"],
            format!("docs/runbook.md#{}", name.to_lowercase())
        );
        assert!(
            read("deploy/prometheus/rules.test.yaml").contains(&format!("alertname=\"{name}\"")),
            "{name}"
        );
    }
    assert_eq!(runbook.matches("\n## Partywall").count(), alerts.len());
}
