//! With no scheduler at all.

use std::{fs, sync::atomic::Ordering::Relaxed};

use super::Webhook;
use crate::support::{
    host::Host,
    process::{Finish, Running},
    standalone::Site,
    wait_until,
};

#[test]
fn one_of_six_is_quarantined_the_budget_outlives_a_kill_and_the_next_gets_the_slot() {
    let webhook = Webhook::start();
    let mut site = Site::new(&webhook.config(""));
    let aggregator = site.aggregator();
    let (hosts, [first, second, _others @ ..]) = site.agents(["a", "b", "c", "d", "e", "f"]);

    hosts[0].set_steal(0.45);
    wait_until("the notice", || webhook.changes() == ["+a"]);
    assert_eq!(first.metric("partywall_quarantined"), Some(1.0));
    hosts[1].set_steal(0.5);
    let is_refused = |site: &Site| site.operate(&["explain", "b"]).contains("quarantine (budget)");
    wait_until("the refusal", || is_refused(&site));

    // With the first's agent away too, only the files know that its slot is taken.
    drop((aggregator, first));
    let aggregator = site.aggregator();
    wait_until("the refusal again", || is_refused(&site));
    aggregator.outlast_the_wait_for_moves();
    assert_eq!(site.quarantined(), ["a"]);
    assert_eq!(second.metric("partywall_quarantined"), Some(0.0));
    let first = site.agent("a", hosts[0].root());
    wait_until("the new agent", || site.nodes_where(|node| node["fresh"] == true).len() == 6);
    let told = webhook.events.lock().unwrap().clone();
    assert_eq!(
        webhook.count("node.released"),
        0,
        "a restart or a new host is no release: {told:?}"
    );
    assert!(told.iter().all(|it| it["data"]["code"] != "pool-unknown"), "nor is it an alarm");

    hosts[0].set_steal(0.0);
    wait_until("the next", || webhook.changes() == ["+a", "-a", "+b"]);
    assert_eq!(site.quarantined(), ["b"]);
    let history = site.operate(&["history"]);
    assert!(history.contains("quarantined") && !history.contains("not outlive"), "{history}");
    assert!(aggregator.get("/").1.contains("cpu-steal"));
    [&aggregator, &first].into_iter().for_each(Running::check_metrics);
}

#[test]
fn orders_outlive_a_kill_a_wide_event_closes_no_host_and_one_that_has_left_expires() {
    let webhook = Webhook::start();
    let mut site = Site::new(&webhook.config("deadAgentAfter: 1s\nquarantine: {budget: 100%}"));
    let aggregator = site.aggregator();
    let (hosts, [first, _others @ ..]) = site.agents(["a", "b", "c", "d", "e"]);

    let said = site.operate(&["quarantine", "e", "--reason", "rack B"]);
    assert!(
        said.contains("Quarantined by on-call") && said.contains("receivers of notify"),
        "{said}"
    );
    assert!(site.as_operator(&["pause", "z"]).fails().contains("no host z has reported"));
    hosts[0].set_steal(0.5);
    wait_until("both", || webhook.changes() == ["+e", "+a"]);
    assert!(site.operate(&["freeze", "--pool", "fleet"]).contains("Frozen by on-call"));
    drop(aggregator);
    let aggregator = site.aggregator();
    let status = site.operate(&["status"]);
    assert!(status.contains("Frozen by on-call") && status.contains("rack B"), "{status}");

    hosts[1..4].iter().for_each(|host| host.set_steal(0.5));
    wait_until("all four", || site.nodes_where(|node| node["state"] == "breached").len() == 4);
    site.operate(&["release", "e"]);
    assert!(site.operate(&["thaw"]).contains("Thawed"));
    wait_until("the wide event", || site.operate(&["explain", "b"]).contains("(wide-event)"));
    aggregator.outlast_the_wait_for_moves();
    assert_eq!(webhook.changes(), ["+e", "+a", "-e"]);

    drop(first);
    wait_until("its end", || site.nodes_where(|_| true) == ["b", "c", "d", "e"]);
    wait_until("its release", || webhook.changes() == ["+e", "+a", "-e", "-a"]);
}

#[test]
fn a_new_config_closes_and_opens_a_host_with_no_restart_and_a_later_freeze_outlives_a_kill() {
    let webhook = Webhook::start();
    let mut site = Site::new(&webhook.config("mode: observe"));
    let config = site.path("config.yaml");
    let set_mode = |mode| fs::write(&config, webhook.config(&format!("mode: {mode}"))).unwrap();
    let aggregator = site.aggregator();
    let (hosts, _agents) = site.agents(["a", "b", "c"]);
    hosts[0].set_steal(0.5);
    wait_until("the breach", || site.nodes_where(|node| node["state"] == "breached") == ["a"]);
    assert!(webhook.closed().is_empty());
    set_mode("taint");
    wait_until("the quarantine", || webhook.closed() == ["a"]);

    set_mode("tiant");
    wait_until("the refusals", || site.operate(&["status"]).matches("refused a new").count() == 2);
    assert_eq!(site.quarantined(), ["a"]);
    set_mode("observe");
    wait_until("the release", || webhook.changes() == ["+a", "-a"]);

    site.operate(&["freeze", "--from", "1h", "--reason", "launch"]);
    drop(aggregator);
    set_mode("taint");
    let _aggregator = site.aggregator();
    wait_until("a quarantine before the freeze", || webhook.changes() == ["+a", "-a", "+a"]);
    assert!(site.operate(&["status"]).contains("launch. It begins in"));
    assert!(site.operate(&["thaw", "--later"]).contains("It is cancelled"));
}

#[test]
fn a_receiver_ends_in_step_through_refusals_a_lost_file_and_a_new_url() {
    let (webhook, moved) = (Webhook::start(), Webhook::start());
    let more = "quarantine: {budget: 2}\nclusterName: east";
    let mut site = Site::new(&webhook.config(more));
    let aggregator = site.aggregator();
    let _agents = site.agents(["a", "b", "c", "d"]);
    site.operate(&["quarantine", "a"]);
    wait_until("the quarantine", || webhook.closed() == ["a"]);
    assert_eq!(webhook.events.lock().unwrap()[0]["source"], "/partywall/east");

    webhook.is_down.store(true, Relaxed);
    site.operate(&["release", "a"]);
    site.operate(&["quarantine", "b"]);
    wait_until("the blocker", || site.operate(&["status"]).contains("answers 503"));
    let doctor = site.as_operator(&["doctor"]).output().unwrap().stdout;
    assert!(String::from_utf8(doctor).unwrap().contains("answers 503"));
    assert_eq!(
        aggregator.metric(r#"partywall_blocked{pool="",node="",code="receiver-failing"}"#),
        Some(1.0)
    );

    drop(aggregator);
    fs::remove_file(site.path("state/notices.json")).unwrap();
    webhook.is_down.store(false, Relaxed);
    let aggregator = site.aggregator();
    wait_until("the receiver to be in step", || webhook.closed() == ["b"]);
    site.operate(&["freeze"]);
    wait_until("the freeze", || webhook.count("pool.frozen") == 1);
    site.operate(&["thaw"]);
    wait_until("the thaw", || webhook.count("pool.thawed") == 1);

    drop(aggregator);
    fs::write(site.path("config.yaml"), moved.config(more)).unwrap();
    let _aggregator = site.aggregator();
    wait_until("the new URL to be in step", || moved.closed() == ["b"]);
}

#[test]
fn a_name_that_two_hosts_share_is_named_and_follows_the_bad_one() {
    let webhook = Webhook::start();
    let mut site = Site::new(&webhook.config(""));
    let aggregator = site.aggregator();
    let (hosts, _agents) = site.agents(["a", "b", "c"]);
    let twin = Host::quiet();
    let mut command = site.role("agent", "twin");
    command.args([
        "--node-name=a",
        "--pool=fleet",
        "--tls-dir=hosts/a",
        "--host-root",
        twin.root(),
    ]);
    let _twin = Running::start(command.args(["--aggregator", &site.address]));
    wait_until("the blocker", || site.operate(&["status"]).contains("its own --node-name"));
    hosts[0].set_steal(0.5);
    wait_until("the quarantine", || webhook.changes() == ["+a"]);
    (0..3).for_each(|_| aggregator.outlast_the_wait_for_moves());
    assert_eq!(webhook.changes(), ["+a"]);
}

#[test]
fn hosts_that_were_shut_down_use_no_budget() {
    let webhook = Webhook::start();
    let mut site = Site::new(&webhook.config(""));
    let _aggregator = site.aggregator();
    let (hosts, [_first, _second, mut others @ ..]) = site.agents(["a", "b", "c", "d"]);
    others.iter_mut().for_each(|agent| assert!(agent.terminate().success()));
    wait_until("their silence", || site.nodes_where(|node| node["fresh"] == true) == ["a", "b"]);
    hosts[0].set_steal(0.5);
    wait_until("the quarantine", || webhook.changes() == ["+a"]);
}

#[test]
fn an_order_needs_no_agent_and_mode_observe_gives_every_host_back() {
    let webhook = Webhook::start();
    let mut site = Site::new(&webhook.config(""));
    let aggregator = site.aggregator();
    let (_hosts, [first, second, _third]) = site.agents(["a", "b", "c"]);

    drop(first);
    site.operate(&["quarantine", "a"]);
    wait_until("the quarantine", || webhook.changes() == ["+a"]);
    site.operate(&["release", "a"]);
    assert!(site.quarantined().is_empty());
    wait_until("the release", || webhook.changes() == ["+a", "-a"]);

    site.operate(&["quarantine", "b"]);
    wait_until("the next", || webhook.changes() == ["+a", "-a", "+b"]);
    wait_until("its agent", || second.metric("partywall_quarantined") == Some(1.0));
    aggregator.outlast_the_wait_for_moves();
    drop(aggregator);
    fs::write(site.path("config.yaml"), webhook.config("mode: observe")).unwrap();
    let _aggregator = site.aggregator();
    wait_until("its release", || webhook.changes() == ["+a", "-a", "+b", "-b"]);
    wait_until("its agent", || second.metric("partywall_quarantined") == Some(0.0));
}
