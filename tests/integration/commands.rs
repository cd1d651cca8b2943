//! The commands that need no cluster.

use std::process::Stdio;

use crate::support::{
    cluster::TAINT,
    eventually,
    host::Host,
    in_repository,
    process::{Finish, Running, file_with, http_get, json_lines, partywall},
    tool, wait_until,
};

#[test]
fn the_aggregator_needs_a_certificate_or_plaintext_and_both_roles_a_cluster() {
    let error = partywall(&["aggregator", "--tls-dir", "/nonexistent"]).fails();
    assert!(error.contains("/nonexistent/tls.crt") && error.contains("--plaintext"), "{error}");
    for args in [&["agent", "--node-name", "a"][..], &["aggregator", "--plaintext"]] {
        assert!(partywall(args).fails().contains("KUBECONFIG"));
    }
}

#[test]
fn a_config_error_names_the_file_the_key_and_the_line() {
    let config = file_with("mode: taint\nverdict:\n  hold: five minutes\n");
    let error = partywall(&["local", "--config"]).arg(config.path()).fails();
    for part in [config.path().to_str().unwrap(), "verdict.hold", "line 3"] {
        assert!(error.contains(part), "{error}");
    }
}

#[test]
fn local_serves_loopback_only() {
    let error = partywall(&["local", "--for", "1s", "--grpc-listen", "0.0.0.0:0"]).fails();
    assert!(error.contains("loopback only"), "{error}");
}

#[test]
fn local_shows_this_machines_figures() {
    let args = ["local", "--listen=127.0.0.1:0", "--grpc-listen=127.0.0.1:0", "-o", "json"];
    let mut local = Running::start(&mut partywall(&args));
    wait_until("three samples", || local.output().lines().count() >= 3);
    assert!(local.terminate().success());
    let last = json_lines(&local.output()).pop().unwrap();
    assert!(
        last["cpu"]["busy_ratio"].as_f64().is_some_and(|busy| (0.0..=1.0).contains(&busy)),
        "{last}"
    );
    let online = std::fs::read_to_string("/proc/stat").unwrap().matches("\ncpu").count();
    assert_eq!(last["cpu"]["per_cpu"].as_array().unwrap().len(), online);
}

#[test]
fn local_follows_a_breach_to_its_marks_and_its_plan() {
    let host = Host::quiet();
    host.set_steal(0.5);
    let config = file_with("verdict: {breachAfter: 2s}");
    let args =
        ["local", "--listen=127.0.0.1:0", "--grpc-listen=127.0.0.1:0", "--host-root", host.root()];
    let local = Running::start(partywall(&args).arg("--config").arg(config.path()));
    let screen =
        eventually("the plan", || Some(local.output()).filter(|text| text.contains("last-node")));
    let taint = format!("taint {TAINT}=cpu-steal:PreferNoSchedule");
    for part in ["breached (cpu-steal on cpu)", "steal 50%", "nvme0n1  local-ssd", &taint] {
        assert!(screen.contains(part), "no {part:?} in {screen}");
    }

    let after =
        |marker: &str| screen.split(marker).nth(1).unwrap().split(['/', '\n']).next().unwrap();
    let (_, metrics) = http_get(after("http://"), "/metrics");
    assert!(metrics.contains(r#"partywall_nodes{pool="local",state="breached"} 1"#), "{metrics}");
    tool("promtool").args(["check", "metrics"]).fed(&metrics).succeeds();
    assert!(
        partywall(&["plan", "--aggregator", after("gRPC on ")]).succeeds().contains("withhold")
    );
}

#[test]
fn an_empty_host_root_is_unknown_and_not_an_error() {
    let root = tempfile::tempdir().unwrap();
    let args =
        ["local", "--for=2s", "--listen=127.0.0.1:0", "--grpc-listen=127.0.0.1:0", "-o", "json"];
    let last =
        json_lines(&partywall(&args).arg("--host-root").arg(root.path()).succeeds()).pop().unwrap();
    assert!(last["state"] == "unknown" && last["cpu"]["steal_ratio"].is_null(), "{last}");
}

#[test]
fn what_record_writes_replay_reads() {
    let host = Host::quiet();
    let directory = tempfile::tempdir().unwrap();
    for name in ["plain.jsonl", "packed.jsonl.gz"] {
        let path = directory.path().join(name);
        partywall(&["record", "--for", "3s", "--host-root", host.root()]).arg(&path).succeeds();
        let samples = json_lines(&partywall(&["replay", "-o", "json"]).arg(&path).succeeds());
        assert!(samples.iter().all(|sample| sample["disks"][0]["role"] == "local-ssd"));
        let awaits =
            samples.iter().filter_map(|sample| sample["disks"][0]["read_await_ms"].as_f64());
        assert!(awaits.fold(0.0, f64::max) > 0.4, "{samples:?}");
    }
}

#[test]
fn a_reader_that_leaves_early_is_no_error() {
    let mut command = partywall(&["replay", "-o", "json"]);
    command.arg(in_repository("tests/fixtures/recordings/steal-long.jsonl.gz"));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}
