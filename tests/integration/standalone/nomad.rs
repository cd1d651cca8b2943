//! Against a real Nomad, with real allocations.

use super::{QUICK, nomad_cluster::Nomad};
use crate::support::{eventually, in_repository, process::Finish, standalone::Site, wait_until};

const NAMES: [&str; 3] = ["a", "b", "c"];

#[test]
fn a_host_under_steal_is_made_ineligible_is_drained_and_is_given_back() {
    let nomad = Nomad::start(&NAMES);
    nomad.run_job("web", "service", 10);
    nomad.run_job("logs", "system", 10);
    let bad = eventually("the allocation", || nomad.running("web").pop());
    wait_until("the system job", || nomad.running("logs").len() == 3);
    let settings = nomad.settings("read");
    let mut site =
        Site::new(&format!("{QUICK}\nmode: rebalance\nmoves: {{after: 2s}}\n{settings}"));
    let aggregator = site.aggregator();
    let (hosts, _agents) = site.agents(NAMES);
    let host = &hosts[NAMES.iter().position(|name| *name == bad).unwrap()];

    host.set_steal(0.5);
    wait_until("the blocker", || site.operate(&["status"]).contains("node policy write"));
    assert!(nomad.ineligible().is_empty());
    nomad.settings("write");
    wait_until("the move", || matches!(&nomad.running("web")[..], [now] if *now != bad));
    assert_eq!(nomad.ineligible(), [&*bad]);
    assert_eq!(nomad.running("logs").len(), 3, "a system job stays");
    wait_until("the history", || site.operate(&["history"]).contains("drained, held up yes"));
    assert!(site.operate(&["status"]).contains("breached (drained in Nomad)"));

    drop(aggregator);
    let _aggregator = site.aggregator();
    host.set_steal(0.0);
    wait_until("the release", || nomad.ineligible().is_empty());
    assert!(site.quarantined().is_empty());
}

#[test]
fn a_node_is_drained_only_once_all_of_its_services_have_room_elsewhere() {
    let nomad = Nomad::start(&["a", "b"]);
    let run_on = |node, other, jobs: &[(&str, u32)]| {
        nomad.change(other, &["eligibility", "-disable"]);
        for (job, megahertz) in jobs {
            nomad.run_job(job, "service", *megahertz);
            wait_until(job, || nomad.running(job) == [node]);
        }
        nomad.change(other, &["eligibility", "-enable"]);
    };
    run_on("a", "b", &[("web", 400), ("api", 400)]);
    run_on("b", "a", &[("first", 400), ("second", 400)]);
    let settings = nomad.settings("write");
    let mut site =
        Site::new(&format!("{QUICK}\nmode: rebalance\nmoves: {{after: 2s}}\n{settings}"));
    let _aggregator = site.aggregator();
    let (hosts, _agents) = site.agents(["a", "b"]);

    hosts[0].set_steal(0.5);
    for (obstacle, job) in [("no free cpu", "first"), ("no room for all of the 2 jobs", "second")] {
        wait_until(obstacle, || site.operate(&["status"]).contains(obstacle));
        assert_eq!(nomad.ineligible(), ["a"]);
        assert!(nomad.node("a")["LastDrain"].is_null());
        nomad.command(&["job", "stop", "-detach", job]).succeeds();
    }
    wait_until("the drain", || site.operate(&["status"]).contains("(drained in Nomad)"));
    assert_eq!([nomad.running("web"), nomad.running("api")], [["b"]; 2]);
}

#[test]
fn no_drain_counts_on_a_node_that_distinct_hosts_rules_out_or_starts_a_version_that_has_failed() {
    let nomad = Nomad::start(&NAMES);
    let apart =
        "count = 2\nconstraint { distinct_hosts = true }\nupdate { min_healthy_time = \"1s\" }";
    nomad.change("c", &["eligibility", "-disable"]);
    for job in ["x", "y"] {
        nomad.run_job_with(job, "service", 200, apart, "900");
        wait_until(job, || nomad.running(job).len() == 2);
    }
    nomad.change("c", &["eligibility", "-enable"]);
    nomad.run_job("filler", "service", 700);
    wait_until("the filler", || nomad.running("filler") == ["c"]);
    let settings = nomad.settings("write");
    let mut site = Site::new(&format!("{QUICK}\nmode: rebalance\n{settings}"));
    let _aggregator = site.aggregator();
    let _agents = site.agents(NAMES);

    site.operate(&["drain", "a"]);
    wait_until("the lack of room", || site.operate(&["status"]).contains("no room for all"));
    nomad.run_job_with("x", "service", 200, apart, "no number");
    wait_until("one broken allocation", || nomad.running("x").len() == 1);
    let good = nomad.running("x").remove(0);
    site.operate(&["release", "a"]);
    wait_until("the release", || nomad.ineligible().is_empty());
    site.operate(&["drain", &good]);
    wait_until("the other version", || site.operate(&["status"]).contains("another version"));
    assert!(NAMES.iter().all(|name| nomad.node(name)["LastDrain"].is_null()));
}

#[test]
fn what_an_operator_did_in_nomad_stays_and_mode_taint_drains_nothing() {
    let nomad = Nomad::start(&NAMES);
    let settings = nomad.settings("write");
    let mut site =
        Site::new(&format!("{QUICK}\nquarantine: {{budget: 3}}\nmoves: {{after: 1s}}\n{settings}"));
    let aggregator = site.aggregator();
    let (hosts, _agents) = site.agents(NAMES);
    let in_nomad = |state: &str| site.nodes_where(|node| node["inNomad"] == state);

    nomad.change("a", &["eligibility", "-disable"]);
    hosts[..2].iter().for_each(|host| host.set_steal(0.5));
    wait_until("both quarantines", || in_nomad("ineligible") == ["a", "b"]);
    aggregator.outlast_the_wait_for_moves();
    assert!(site.operate(&["explain", "b"]).contains("Mode taint drains nothing"));
    assert!(nomad.node("b")["LastDrain"].is_null());
    hosts.iter().for_each(|host| host.set_steal(0.0));
    wait_until("both releases", || in_nomad("ineligible").is_empty());
    assert_eq!(nomad.ineligible(), ["a"]);

    // During a quarantine, one is drained by an operator, and one is opened.
    site.operate(&["quarantine", "b", "c"]);
    wait_until("both by hand", || in_nomad("ineligible") == ["b", "c"]);
    nomad.change("b", &["drain", "-enable", "-yes", "-detach"]);
    nomad.change("c", &["eligibility", "-enable"]);
    wait_until("both to be left alone", || in_nomad("overruled") == ["b", "c"]);
    assert!(site.operate(&["drain", "c"]).contains("leaves it as it is there"));
    assert_eq!(nomad.ineligible(), ["a", "b"]);
    site.operate(&["release", "b", "c"]);
    wait_until("both to be forgotten", || in_nomad("overruled").is_empty());
    assert_eq!(nomad.ineligible(), ["a", "b"]);

    // So the last that takes work stays open.
    hosts[2].set_steal(0.5);
    wait_until("the refusal", || site.operate(&["explain", "c"]).contains("(last-node)"));
    assert_eq!(nomad.ineligible(), ["a", "b"]);
}

#[test]
fn the_shipped_job_is_valid() {
    let (nomad, job) = (Nomad::start(&[]), in_repository("deploy/standalone/agent.nomad.hcl"));
    let mut validate = nomad.command(&["job", "validate", "-var=aggregator=aggregator.test:9742"]);
    let said = validate.arg(job).succeeds();
    assert_eq!(said.trim(), "Job validation successful");
}
