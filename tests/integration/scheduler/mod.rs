//! Fit against the real kube-scheduler. Each subject is planned from a snapshot, deleted, and made
//! again. Where the plan names a node, the case's other nodes are cordoned first.

mod cases;

use std::collections::BTreeMap;

use cases::{Case, NAMESPACES};
use serde_json::{Value, json};

use crate::support::{
    api::Api,
    cluster::Cluster,
    eventually,
    process::{Finish, partywall},
    text, wait_until,
};

const CASES: u64 = 600;
/// Each must have ruled out some node, or the cases would prove nothing about it.
const MISFITS: [&str; 12] = [
    "short of cpu",
    "short of memory",
    "short of pods",
    "short of example.com/gpu",
    "host port",
    "attached volumes",
    "node selector",
    "taint",
    "volume cannot reach",
    "must run near",
    "anti-affinity",
    "topology spread",
];

#[test]
fn wherever_the_plan_says_that_a_pod_fits_the_scheduler_binds_it() {
    let cluster = Cluster::with_nodes(&[]);
    let api = &cluster.api;
    let first = std::env::var("FIRST_CASE").map_or(0, |first| first.parse().unwrap());
    let cases: Vec<_> = (first..first + CASES).map(cases::generate).collect();
    set_up(api, &cases);

    let plan = plan_from_snapshot(api);
    let verdicts = ["steps", "refused"].iter().flat_map(|list| plan[list].as_array().unwrap());
    let verdicts: BTreeMap<_, _> = verdicts.map(|step| (text(&step["pod"]), step)).collect();
    let verdict = |case: &Case| verdicts[&full_name(&case.subject)];
    let spare = cases.iter().filter(|case| verdict(case)["to"].is_string()).flat_map(|case| {
        case.nodes.iter().filter(move |node| node["metadata"]["name"] != verdict(case)["to"])
    });
    api.patch_all(spare, "", &json!({ "spec": { "unschedulable": true } }));
    let bound = replace_subjects(api, &cases);

    let mut outcomes: BTreeMap<(String, bool), usize> = BTreeMap::new();
    for case in &cases {
        let (step, pod) = (verdict(case), &bound[&full_name(&case.subject)]);
        let node = &pod["spec"]["nodeName"];
        let fits = step["to"].is_string();
        assert!(!fits || step["to"] == *node, "{step}\n{}\n{}", pod["status"], pod["spec"]);
        let code = if fits { "fits".to_owned() } else { text(&step["code"]) };
        if !fits && node.is_string() {
            println!("{node} took a pod that was refused: {step}");
        }
        *outcomes.entry((code, node.is_string())).or_default() += 1;
    }
    for ((code, is_bound), count) in &outcomes {
        println!("{count} of {CASES}: {code}, {}", if *is_bound { "bound" } else { "not bound" });
    }
    let count = |code: &str, is_bound| outcomes.get(&(code.to_owned(), is_bound)).unwrap_or(&0);
    assert!(*count("fits", true) >= 200 && *count("no-room", false) >= 100);
    assert!(*count("no-room", true) <= 12, "too many needless refusals");
    for misfit in MISFITS {
        assert!(
            cases.iter().any(|case| text(&verdict(case)["reason"]).contains(misfit)),
            "{misfit}"
        );
    }
}

fn full_name(pod: &Value) -> String {
    format!("{}/{}", text(&pod["metadata"]["namespace"]), text(&pod["metadata"]["name"]))
}

fn set_up(api: &Api, cases: &[Case]) {
    for name in NAMESPACES {
        let metadata = json!({ "name": name, "labels": { "warm": (name == "red").to_string() } });
        api.create(&json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": metadata }));
    }
    api.create(&json!({
        "apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": { "name": "sandbox" },
        "handler": "sandbox", "overhead": { "podFixed": { "cpu": "450m", "memory": "700Mi" } },
    }));
    api.create_all(cases.iter().flat_map(|case| &case.nodes));
    let storage = || cases.iter().flat_map(|case| &case.storage);
    let is_claim = |object: &&Value| object["kind"] == "PersistentVolumeClaim";
    api.create_all(storage().filter(|object| !is_claim(object)));
    api.create_all(storage().filter(is_claim));
    api.create_all(cases.iter().flat_map(|case| case.residents.iter().chain([&case.subject])));
    api.delete_all(cases.iter().flat_map(|case| &case.residents[..case.terminating]), 3600);
    wait_until("bound claims", || {
        api.list("/api/v1/persistentvolumeclaims").iter().all(|it| it["status"]["phase"] == "Bound")
    });
}

fn plan_from_snapshot(api: &Api) -> Value {
    let kinds = ["nodes", "pods", "persistentvolumes", "persistentvolumeclaims", "namespaces"];
    let paths = kinds.map(|kind| format!("/api/v1/{kind}"));
    let paths = paths.iter().map(String::as_str).chain(["/apis/storage.k8s.io/v1/csinodes"]);
    let mut objects: Vec<_> = paths.flat_map(|path| api.list(path)).collect();
    // The test is the controller. In the cluster, a pod with a made-up owner would be collected.
    for object in &mut objects {
        let name = text(&object["metadata"]["name"]);
        if object["kind"] == "Pod" && name.ends_with("-subject") {
            let owner = json!({ "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "uid": name, "controller": true });
            object["metadata"]["ownerReferences"] = json!([owner]);
        }
    }
    let snapshot = json!({ "kind": "List", "items": objects }).to_string();
    let plan = partywall(&["plan", "--snapshot", "-", "-o", "json"]).fed(&snapshot).succeeds();
    serde_json::from_str(&plan).unwrap()
}

/// Returns the replacements by name, once the scheduler has bound or refused each.
fn replace_subjects(api: &Api, cases: &[Case]) -> BTreeMap<String, Value> {
    let mut subjects: Vec<_> = cases.iter().map(|case| case.subject.clone()).collect();
    api.delete_all(&subjects, 0);
    for subject in &mut subjects {
        subject["spec"]["nodeName"] = Value::Null;
        subject["metadata"]["labels"]["replacement"] = "true".into();
    }
    api.create_all(&subjects);
    eventually("the scheduler", || {
        std::thread::sleep(std::time::Duration::from_secs(1));
        let pods = api.list("/api/v1/pods?labelSelector=replacement");
        let is_judged = |pod: &Value| pod["status"]["conditions"][0]["type"] == "PodScheduled";
        pods.iter()
            .all(is_judged)
            .then(|| pods.into_iter().map(|pod| (full_name(&pod), pod)).collect())
    })
}
