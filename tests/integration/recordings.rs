//! `replay` on recordings of real contention. `tests/fixtures/README.md` says how they were made.

use serde_json::{Value, json};

use crate::support::{
    in_repository,
    process::{Finish, file_with, json_lines, partywall},
};

fn replay(name: &str, args: &[&str]) -> String {
    let path = in_repository(&format!("tests/fixtures/recordings/{name}.jsonl.gz"));
    partywall(&["replay"]).arg(path).args(args).succeeds()
}

fn story(name: &str) -> Vec<Value> {
    let samples = json_lines(&replay(name, &["--output", "json"]));
    let mut story: Vec<_> =
        samples.iter().map(|sample| json!([sample["state"], sample["cause"]])).collect();
    story.dedup();
    story
}

#[test]
fn long_contention_breaches_with_the_default_config() {
    for (name, cause) in [("steal-long", "cpu-steal"), ("disk-neighbour-long", "slow-disk")] {
        // Both end under a minute after their fault, which may still be a lull.
        let expected = json!([["unknown", null], ["ok", null], ["breached", cause]]);
        assert_eq!(json!(story(name)), expected);
    }
}

#[test]
fn a_nodes_own_deep_queue_never_breaches() {
    assert_eq!(json!(story("own-deep-queue")), json!([["unknown", null], ["ok", null]]));
}

#[test]
fn the_timeline_gives_the_evidence_and_each_change() {
    let timeline = replay("disk-neighbour-long", &[]);
    for part in
        ["slow-disk on nvme0n1: nvme0n1 takes", "breached   slow-disk has lasted", "285 samples"]
    {
        assert!(timeline.contains(part), "{timeline}");
    }
}

#[test]
fn rates_are_over_the_last_interval_and_unknown_is_null() {
    let lines = [
        json!({ "t": 10, "files": { "proc/stat": "cpu  100 0 0 100 0 0 0 10 0 0", "proc/diskstats": "8 0 sda 0 0 0 0 0 0 0 0 0 0 0" } }),
        json!({ "t": 14, "files": { "proc/stat": "cpu  300 0 0 200 0 0 0 110 50 0", "proc/diskstats": "8 0 sda 200 0 1600 500 0 0 0 0 0 400 500" } }),
        json!({ "t": 15, "files": { "proc/stat": null, "proc/diskstats": "8 0 sda 3 0 24 1 0 0 0 0 0 1 1" } }),
    ];
    let file = file_with(&lines.map(|line| line.to_string()).join("\n"));
    let samples = json_lines(&partywall(&["replay", "-o", "json"]).arg(file.path()).succeeds());
    let figures = |sample: &Value| {
        let disk = &sample["disks"][0];
        json!([
            sample["t"],
            sample["cpu"]["steal_ratio"],
            disk["name"],
            disk["read_iops"],
            disk["read_await_ms"],
            disk["write_await_ms"]
        ])
    };
    assert_eq!(figures(&samples[0]), json!([10.0, null, "sda", null, null, null]));
    assert_eq!(figures(&samples[1]), json!([14.0, 0.25, "sda", 50.0, 2.5, null]));
    assert_eq!(figures(&samples[2]), json!([15.0, null, "sda", null, null, null]));
}
