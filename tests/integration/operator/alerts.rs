use std::{fs, sync::mpsc};

use serde_json::{Value, json};

use super::dashboard::{self, Dashboard};
use crate::support::{
    PATIENCE,
    cluster::Cluster,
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
    let kubelet = Kubelet::start(&cluster.api);
    cluster.run_on("a", &[&workload("Deployment", "web", 1, "100m")]);
    let aggregator = cluster.reloading_aggregator();
    let (hosts, agents) = cluster.agents(names, &aggregator.address("grpc_listen"));
    hosts[0].set_steal(0.5);
    cluster.node_when("a", "the hard taint", |node| node.taint() == "cpu-steal:NoSchedule");
    hosts[1].set_steal(0.3);
    hosts[2].send_and_lose(dashboard::PACKET_LOSS);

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
    targets.push((dashboard::agent_on_a_slow_host(), json!({ "cluster": "lab" })));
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
    let dashboard = Dashboard::on(&prometheus);
    dashboard.check_each_panel(&hosts[0]);
    dashboard.check_the_variables();
    let of_an_owner = text(&recipe("## Alert on")[0]["expr"]).replace("shop", "default");
    wait_until("the owner's alert", || {
        !prometheus.query(&of_an_owner.replace("[5m])) > 30", "[30s])) > 3")).is_empty()
    });

    // Too little for a finding.
    hosts[2].set_read_ms(1.0);
    dashboard.shows("Disk latency over its baseline, worst ten", "eu", "c", || 2.0);
    kubelet.hold_back("web");
    cluster.set_config("mode: rebalance\nmoves: {after: 1s}");
    dashboard.shows("Moves in flight", "eu", ".*", || 1.0);

    hosts.iter().for_each(|host| host.set_steal(0.0));
    assert_eq!(
        next_two(),
        ["a", "b"].map(|node| format!(
            "resolved games cpu-steal warning Node {node} is breached by cpu-steal."
        ))
    );
    drop(agents);
    dashboard.shows("Silent nodes", "eu", ".*", || 4.0);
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
