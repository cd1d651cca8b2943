use std::{fs, sync::mpsc};

use serde_json::{Value, json};

use crate::support::{
    PATIENCE,
    cluster::{ANY_PORT, Cluster},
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
fn a_breach_reaches_a_webhook_and_resolves_and_every_panel_has_data() {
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
    let target =
        |(agent, node): (&Running, &str)| (agent.address("listen"), json!({ "node": node }));
    let mut targets: Vec<_> = agents.iter().zip(names).map(target).collect();
    targets.push((aggregator.address("listen"), json!({})));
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
            [&it["status"], &it["labels"]["severity"], &it["annotations"]["summary"]]
                .map(text)
                .join(" ")
        })
    };
    assert_eq!(
        next_two(),
        ["a", "b"].map(|node| format!("firing warning Node {node} is breached by cpu-steal."))
    );

    let dashboard: Value = serde_json::from_str(&read("deploy/prometheus/dashboard.json")).unwrap();
    let targets = dashboard["panels"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|panel| panel["targets"].as_array().unwrap());
    let mut queries: Vec<_> = targets.map(|target| text(&target["expr"])).collect();
    for variable in &dashboard["templating"]["list"].as_array().unwrap()[1..] {
        queries.push(
            text(&variable["query"])
                .replace("label_values(", "")
                .replace(", ", "{")
                .replace(')', "!=''}"),
        );
    }
    // A synthetic host has no packets, and no loop is timed for it. The reference has what the agent exports.
    for metric in ["network_loss_ratio", "core_loop_seconds"] {
        assert!(read("docs/interfaces.md").contains(&format!("`{metric}`")));
        queries.retain(|query| !query.contains(&format!("partywall_{metric} *")));
    }
    let of_an_owner = text(&recipe("## Alert on")[0]["expr"]);
    queries.push(of_an_owner.replace("shop", "default").replace("[5m])) > 30", "[30s])) > 3"));
    for query in queries {
        let query = query
            .replace("$__rate_interval", "5m")
            .replace("$__range", "6h")
            .replace("$pool", "games")
            .replace("$node", ".*");
        wait_until(&query, || {
            prometheus.query(&query).iter().any(|series| series["value"][1] != "NaN")
        });
    }

    hosts.iter().for_each(|host| host.set_steal(0.0));
    assert_eq!(
        next_two(),
        ["a", "b"].map(|node| format!("resolved warning Node {node} is breached by cpu-steal."))
    );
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
