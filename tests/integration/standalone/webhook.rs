//! With no scheduler at all.

use std::fs;

use super::Webhook;
use crate::support::{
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
    assert_eq!(webhook.changes(), ["+a"], "a restart is no release");
    let told = webhook.events.lock().unwrap().clone();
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
