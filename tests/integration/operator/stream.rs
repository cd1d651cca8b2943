use std::{
    collections::{BTreeMap, BTreeSet},
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::support::{
    cluster::{ANY_PORT, Cluster},
    kubelet::Kubelet,
    link::Link,
    process::{Finish, Running, partywall},
    text, wait_until,
    workloads::{REBALANCE, workload},
};

/// What a program would have made of the lines of `watch`.
#[derive(Debug, Default, PartialEq)]
struct Mirror {
    nodes: BTreeMap<String, Value>,
    plan: BTreeSet<String>,
    deeds: Vec<Value>,
}

impl Mirror {
    fn of(watch: &Running) -> Self {
        let mut mirror = Self::default();
        for line in watch.output().lines().flat_map(serde_json::from_str::<Value>) {
            let (node, step, deed) = (&line["node"], &line["step"], &line["deed"]);
            let key = |list: &Value| {
                json!([list, step["action"], step["code"], step["node"], step["pod"]]).to_string()
            };
            match &*text(&line["type"]) {
                "node" => {
                    let state = json!([node["uid"], node["state"], node["episode"], node["taint"]]);
                    mirror.nodes.insert(text(&node["name"]), state);
                }
                "removed" => _ = mirror.nodes.remove(&text(&line["name"])),
                "planned" | "refused" | "blocked" => _ = mirror.plan.insert(key(&line["type"])),
                "withdrawn" => assert!(mirror.plan.remove(&key(&line["was"])), "{line}"),
                "deed" => mirror.deeds.push(json!([deed["serial"], deed["uid"], deed["outcome"]])),
                kind => assert_eq!(kind, "synced"),
            }
        }
        mirror
    }
}

#[test]
fn a_consumer_that_is_cut_off_for_a_minute_and_across_a_failover_ends_like_one_that_never_was() {
    let cluster = Cluster::with_nodes(&["a", "b", "c", "d"]);
    cluster.set_config(REBALANCE);
    let _kubelet = Kubelet::start(&cluster.api);
    cluster.run_on("a", &[&workload("Deployment", "web", 3, "100m")]);
    // So that each pod is moved once.
    cluster.kubectl(&["cordon", "b", "d"]).succeeds();
    let leader = cluster.aggregator(ANY_PORT);
    wait_until("a leader", || leader.leads());
    let follower = cluster.aggregator(ANY_PORT);
    let [first, second] = [&leader, &follower].map(|replica| replica.address("grpc_listen"));
    let (hosts, [_a, _b, _c, agent_of_d]) =
        cluster.agents(["a", "b", "c", "d"], &format!("{first},{second}"));
    wait_until("the follower", || follower.get("/readyz").0 == 200);
    let links = [&second, &first].map(|replica| Link::to(replica, Duration::ZERO));
    let [steady, resuming, relisting] =
        [&second, &links[0].address, &links[1].address].map(|address| {
            Running::start(&mut partywall(&["watch", "-o", "json", "--aggregator", address]))
        });
    let all = [&steady, &resuming, &relisting];
    wait_until("the snapshots", || all.iter().all(|watch| watch.output().contains("synced")));

    hosts[0].set_steal(0.5);
    wait_until("planned moves", || all.iter().all(|it| Mirror::of(it).plan.len() > 1));
    links.iter().for_each(|link| link.set_cut(true));
    let cut = Instant::now();
    wait_until("a move", || cluster.evictions_answered(201) > 0);
    drop((leader, agent_of_d));
    cluster.kubectl(&["delete", "node", "d"]).succeeds();
    wait_until("the rest", || follower.leads() && cluster.has_left("web", 3, "a"));
    let _restarted = cluster.aggregator(&first);
    hosts[1].set_steal(0.3);
    wait_until("the refusal", || Mirror::of(&steady).plan.iter().any(|it| it.contains("budget")));
    sleep(Duration::from_mins(1).saturating_sub(cut.elapsed()));
    assert!(
        Mirror::of(&resuming) != Mirror::of(&steady)
            && Mirror::of(&relisting) != Mirror::of(&steady)
    );

    links.iter().for_each(|link| link.set_cut(false));
    for watch in [&resuming, &relisting] {
        wait_until("the same state", || Mirror::of(watch) == Mirror::of(&steady));
    }
    let Mirror { nodes, plan, deeds } = Mirror::of(&steady);
    assert_eq!((nodes.len(), deeds.iter().filter(|it| it[2] == "replaced").count()), (3, 3));
    assert!(plan.iter().all(|step| !step.contains("web")), "{plan:?}");
}
