use std::{fs, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::MARKUP;
use crate::support::{
    browser::Browser,
    exporter::{Event, Machine, write_blocks},
    process::{Finish, file_with, partywall},
    prometheus::{Server, scraping},
    text, wait_until, web_server,
};

fn fleet() -> Vec<Machine> {
    let web = |name| Machine::new(name, "web", 30);
    let mut machines = vec![
        web("stolen").with(100..140, Event::Steal(0.3)),
        Machine::new("coarse", "web", 300).with(110..170, Event::Steal(0.25)),
        // Over the end of the first twelve hours, which are one page.
        web(MARKUP).with(700..745, Event::SlowDisk(8.0)),
        web("own-load").with(300..330, Event::OwnLoad),
        web("rebooted").with(200..203, Event::Reboot).with(400..420, Event::SlowDisk(6.0)),
        web("gap").with(500..560, Event::NotScraped).with(600..607, Event::NotScraped),
        web("burstable").with(250..290, Event::Steal(0.4)),
        web("no-steal"),
        web("unselected").with(10..90, Event::Steal(0.5)),
    ];
    machines[6].product = "t3.large";
    machines[7].hides_steal = true;
    machines[7].events.push((300..330, Event::FullConntrack));
    machines[8].labels = r#"job="other","#.into();
    machines.extend(
        ["a", "b", "c"].map(|name| Machine::new(name, "ci", 60).with(800..820, Event::Steal(0.3))),
    );
    machines
}

fn json_of(command: &mut Command) -> Value {
    serde_json::from_str(&command.args(["-o", "json"]).succeeds()).unwrap()
}

fn check_findings(outcome: &Value, start: i64) {
    let nodes = outcome["nodes"].as_array().unwrap();
    let node = |name: &str| nodes.iter().find(|node| node["name"] == name).unwrap();

    let planted = [
        ("stolen", "cpu-steal", [100, 140], json!(["NoSchedule", null])),
        ("coarse", "cpu-steal", [115, 167], json!(["NoSchedule", null])),
        (MARKUP, "slow-disk", [700, 745], json!(["NoSchedule", null])),
        ("rebooted", "slow-disk", [400, 420], json!(["NoSchedule", null])),
        ("a", "cpu-steal", [800, 820], json!(["PreferNoSchedule", "wide-event"])),
    ];
    for (name, cause, minutes, taint) in planted {
        let [episode] = &node(name)["episodes"].as_array().unwrap()[..] else {
            panic!("{}", node(name))
        };
        let found = ["start", "end"].map(|key| (episode[key].as_i64().unwrap() - start) / 60);
        assert!(
            found[0].abs_diff(minutes[0]) <= 2 && found[1].abs_diff(minutes[1]) <= 2,
            "{found:?} {episode}"
        );
        assert_eq!(
            (&episode["cause"], json!([episode["taint"], episode["refused"]])),
            (&json!(cause), taint),
            "{name}"
        );
    }
    let pools = outcome["pools"].as_array().unwrap().iter();
    let keys = [
        "name",
        "nodes",
        "episode_count",
        "peak_budget_used",
        "budget",
        "wide_events",
        "steal_alerts",
        "disk_alerts",
    ];
    let pools: Vec<_> = pools.map(|pool| json!(keys.map(|key| &pool[key]))).collect();
    assert_eq!(pools, [json!(["ci", 3, 3, 0, 1, 1, 3, 0]), json!(["web", 8, 4, 1, 1, 0, 3, 1])]);
    // It waited for the pool's one slot.
    assert!(
        node("coarse")["tainted_seconds"].as_i64() > node("coarse")["breached_seconds"].as_i64()
    );
    assert_eq!([&node("gap")["gaps"], &node("rebooted")["reboots"]], [1, 1]);
    assert!(node("burstable")["advice_seconds"]["cpu-credits"].is_number());
    assert!(node("own-load")["advice_seconds"]["disk-saturated"].is_number());
    let saturated =
        nodes.iter().filter_map(|it| it["advice_seconds"]["network-saturated"].as_i64());
    assert!(matches!(saturated.collect::<Vec<_>>()[..], [1680..=1920]), "{nodes:?}");
}

#[test]
fn it_finds_the_planted_episodes_and_no_others_whatever_the_server_allows() {
    let blocks = TempDir::new().unwrap();
    let span = write_blocks(&mut fleet(), 16, blocks.path());
    let until = jiff::Timestamp::from_second(span.end).unwrap().to_string();
    let backtest = |url: &str| {
        partywall(&[
            "backtest",
            "--prometheus",
            url,
            "--since=2d",
            "--until",
            &until,
            r#"-l{job="node"}"#,
        ])
    };
    let prometheus = Server::prometheus_of(blocks.path(), &[]);
    let report = blocks.path().join("report.html");
    let outcome = json_of(backtest(&prometheus.url()).arg("--html").arg(&report));
    check_findings(&outcome, span.start);
    let printed = backtest(&prometheus.url()).succeeds();
    for words in [
        "7 episodes on 7 of 11 nodes",
        "noisy-pod",
        "(no-steal): no steal is reported",
        "up to 5m apart",
    ] {
        assert!(printed.contains(words), "{printed}");
    }
    let browser = Browser::start();
    browser.open(&format!("file://{}", report.display()));
    assert!(browser.text().contains(MARKUP));
    assert_eq!([browser.count("img, script"), browser.count("svg .episode")], [0, 7]);
    assert!(
        partywall(&["backtest", "--since=10m", "--prometheus", &prometheus.url()])
            .fails()
            .contains("check --since")
    );
    assert!(backtest(&(prometheus.url() + "/graph")).fails().contains("/api/v1"));
    drop((prometheus, browser));
    fs::remove_file(report).unwrap();

    let strict = Server::prometheus_of(blocks.path(), &["--query.max-samples=30000"]);
    let (forward, mut calls) = (strict.forwarder(), 0);
    let gateway = web_server::serve(move |head, form| {
        calls += 1;
        if !head.contains("authorization: bearer secret\r\n")
            || !head.contains("x-scope-orgid: team\r\n")
        {
            return (401, "who?".into());
        } else if let Some(status) = [(2, 503), (9, 429), (14, 504)]
            .iter()
            .find_map(|(at, status)| (*at == calls).then_some(*status))
        {
            return (status, "later".into());
        }
        forward(form)
    });
    assert!(backtest(&gateway).fails().contains("--bearer-token-file"));
    let token = file_with("\u{feff}secret\r\n");
    let mut command = backtest(&gateway);
    assert_eq!(
        json_of(
            command.args(["-H", "X-Scope-OrgID: team", "--bearer-token-file"]).arg(token.path())
        ),
        outcome
    );
}

#[test]
fn it_reads_what_a_real_node_exporter_leaves() {
    let exporter = Server::node_exporter();
    let prometheus = Server::prometheus(&scraping(&[(exporter.address.clone(), json!({}))]));
    wait_until("20 scrapes", || {
        !prometheus.query("count_over_time(node_uname_info[5m]) >= 20").is_empty()
    });
    let outcome =
        json_of(&mut partywall(&["backtest", "--since=5m", "--prometheus", &prometheus.url()]));
    let [node] = &outcome["nodes"].as_array().unwrap()[..] else { panic!("{outcome}") };
    assert_eq!(
        text(&node["name"]),
        fs::read_to_string("/proc/sys/kernel/hostname").unwrap().trim()
    );
    assert!(node["observed_seconds"].as_i64() >= Some(15) && node["reboots"] == 0, "{node}");
    let has_a_disk =
        !prometheus.query(r#"node_disk_io_now{device=~"(nvme|x?vd|sd).*"}"#).is_empty();
    assert_eq!(node["sees_disks"], has_a_disk);
}
