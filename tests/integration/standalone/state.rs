//! Kills, a full disk, and the files of version 1.

use std::{
    fs,
    io::{self, Write},
    path::PathBuf,
    process::Command,
    sync::atomic::Ordering::Relaxed,
    thread::sleep,
    time::Duration,
};

use super::Webhook;
use crate::support::{
    host::Host,
    in_repository,
    process::{Finish, Running},
    standalone::Site,
    wait_until,
};

fn closed(agents: &[Running]) -> usize {
    agents.iter().filter(|it| it.metric("partywall_quarantined") == Some(1.0)).count()
}

#[test]
fn kills_at_any_moment_exceed_no_budget_and_strand_no_quarantine() {
    let webhook = Webhook::start();
    let mut site = Site::new(&webhook.config(""));
    let mut aggregator = site.aggregator();
    let (hosts, agents) = site.agents(["a", "b", "c", "d"]);
    let mut random = fastrand::Rng::with_seed(1);
    hosts[..2].iter().for_each(|host| host.set_steal(0.5));
    let mut kill = |aggregator: &mut Running, within_ms: u64| {
        sleep(Duration::from_millis(random.u64(..within_ms)));
        aggregator.kill();
        assert!(closed(&agents) <= 1);
        *aggregator = site.aggregator();
    };
    // Agents wait up to 8 s to reconnect, so short lives alone may never hear from them all.
    let mut within_ms = 2500;
    wait_until("a quarantine", || {
        kill(&mut aggregator, within_ms);
        within_ms += 1000;
        !webhook.changes().is_empty()
    });
    (0..8).for_each(|_| kill(&mut aggregator, 2500));

    // The release is still queued when the aggregator is killed.
    webhook.is_down.store(true, Relaxed);
    hosts.iter().for_each(|host| host.set_steal(0.0));
    wait_until("all to be well", || site.nodes_where(|node| node["state"] == "ok").len() == 4);
    aggregator.outlast_the_wait_for_moves();
    aggregator.kill();
    webhook.is_down.store(false, Relaxed);
    let _aggregator = site.aggregator();
    let is_open = |host| {
        let last = webhook.changes().into_iter().rfind(|change| change.ends_with(host));
        last.is_none_or(|change| change.starts_with('-'))
    };
    wait_until("each release to be told", || ["a", "b"].into_iter().all(is_open));
    assert_eq!(closed(&agents), 0);
}

struct SmallDisk(PathBuf);

impl SmallDisk {
    fn mount(path: PathBuf) -> Option<Self> {
        fs::create_dir(&path).unwrap();
        let mut mount = Command::new("mount");
        let output = mount.args(["-t", "tmpfs", "-o", "size=256k", "tmpfs"]).arg(&path).output();
        output.unwrap().status.success().then(|| Self(path))
    }

    fn fill(&self) {
        fs::write(self.0.join("ballast"), vec![1; 1 << 20]).unwrap_err();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

#[test]
fn a_full_disk_closes_no_host_and_keeps_none_closed() {
    let webhook = Webhook::start();
    let mut site = Site::new(&webhook.config(""));
    let [Some(disk), Some(agents_disk)] = ["state", "a"].map(|it| SmallDisk::mount(site.path(it)))
    else {
        let skipped = "*** SKIPPED the test of a full disk: it takes the right to mount\n";
        return io::stderr().write_all(skipped.as_bytes()).unwrap();
    };
    let aggregator = site.aggregator();
    let (hosts, agents) = site.agents(["a", "b", "c", "d"]);
    hosts[0].set_steal(0.5);
    wait_until("the quarantine", || webhook.changes() == ["+a"]);
    aggregator.outlast_the_wait_for_moves();

    disk.fill();
    agents_disk.fill();
    drop(aggregator);
    let aggregator = site.aggregator();
    hosts[0].set_steal(0.0);
    hosts[1].set_steal(0.5);
    wait_until("the release", || webhook.changes() == ["+a", "-a"]);
    wait_until("the blocker", || site.operate(&["status"]).contains("Make room on the disk"));
    assert!(site.operate(&["pause", "d"]).contains("may not outlive the aggregator"));
    aggregator.outlast_the_wait_for_moves();
    assert_eq!(closed(&agents), 0);

    fs::remove_file(disk.0.join("ballast")).unwrap();
    wait_until("the next quarantine", || webhook.changes() == ["+a", "-a", "+b"]);
    wait_until("the blocker to go", || !site.operate(&["status"]).contains("Make room"));
    drop(aggregator);
    let _aggregator = site.aggregator();
    assert_eq!(site.nodes_where(|node| node["paused"] == true), ["d"]);
}

#[test]
fn version_1_of_each_file_opens_whole_and_a_later_one_is_left_alone() {
    let mut site = Site::new("");
    for (from, to) in [("aggregator", "state"), ("agent", "a")] {
        let samples = in_repository(&format!("tests/fixtures/state-v1/{from}"));
        Command::new("cp").arg("-r").arg(samples).arg(site.path(to)).succeeds();
    }
    let host = Host::quiet();
    let agent = site.agent("a", host.root());
    wait_until("the episode", || agent.metric("partywall_quarantined") == Some(1.0));
    let aggregator = site.aggregator();
    assert_eq!(site.quarantined(), ["a"]);
    let said = site.operate(&["status"]) + &site.operate(&["history"]);
    for words in ["Frozen by on-call", "Paused by on-call with no end: new disk", "cpu-steal"] {
        assert!(said.contains(words), "{said}");
    }
    assert!(aggregator.output().contains("the nodes in nomad.json are not given back"));

    drop(aggregator);
    fs::write(site.path("state/hosts.json"), r#"{"version":2}"#).unwrap();
    let error = site.role("aggregator", "state").arg("--plaintext").fails();
    assert!(error.contains("hosts.json") && error.contains("later release"), "{error}");
    assert_eq!(fs::read_to_string(site.path("state/hosts.json")).unwrap(), r#"{"version":2}"#);
}
