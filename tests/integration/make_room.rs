//! Placeholders, with a stand-in for the autoscaler.

use serde_json::{Value, json};

use crate::support::{
    cluster::{ANY_PORT, Cluster, brief, node, plan},
    eventually,
    kubelet::Kubelet,
    process::{Finish, Running, partywall},
    text, wait_until,
    workloads::{REBALANCE, workload},
};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

/// Two pods on `a`, and no room for them on `b`.
fn packed(config: &str) -> (Cluster, Kubelet) {
    let cluster = Cluster::with_nodes(&["a", "b"]);
    cluster.apply("make-room");
    cluster.set_config(&format!("{REBALANCE}\n{config}"));
    let kubelet = Kubelet::start(&cluster.api);
    let mut web = workload("Deployment", "web", 2, "1500m");
    web["spec"]["template"]["spec"]["nodeSelector"] = json!({ "disk": "fast" });
    cluster.kubectl(&["label", "nodes", "--all", "disk=fast"]).succeeds();
    cluster.run_on("a", &[&web]);
    cluster.run_on("b", &[&workload("Deployment", "big", 1, "3")]);
    (cluster, kubelet)
}

fn placeholders(cluster: &Cluster) -> Vec<Value> {
    cluster.api.list("/api/v1/namespaces/partywall/pods?labelSelector=partywall.io/placeholder")
}

fn is_unschedulable(pod: &Value) -> bool {
    pod["status"]["conditions"][0]["reason"] == "Unschedulable"
}

#[test]
fn an_empty_sole_tenant_pool_grows_for_placeholders_and_the_pods_follow() {
    let (cluster, kubelet) = packed(
        "pools: {isolated: {kind: sole-tenant, shape: {cpu: 4, memory: 8Gi}, labels: {disk: fast}, maxNodes: 2, makeRoom: true}}",
    );
    kubelet.begin_counting("web");
    let aggregator = cluster.aggregator(ANY_PORT);
    let grpc = aggregator.address("grpc_listen");
    let (hosts, _agents) = cluster.agents(["a", "b"], &grpc);

    hosts[0].set_steal(0.5);
    // What an autoscaler reacts to.
    let waiting = eventually("two Pending placeholders", || {
        Some(placeholders(&cluster))
            .filter(|pods| pods.len() == 2 && pods.iter().all(is_unschedulable))
    });
    assert_eq!(waiting[0]["spec"]["priority"], -10);
    assert!(waiting[0]["spec"]["affinity"].to_string().contains(r#""values":["isolated"]"#));
    let advice = plan(&grpc)["steps"][1].take();
    assert_eq!(
        [&advice["code"], &advice["pool"], &advice["nodes"]],
        [&json!("grow-pool"), &json!("isolated"), &json!(1)]
    );
    assert_eq!(cluster.evictions_answered(201), 0);

    let mut grown = node("c");
    grown["metadata"]["labels"]["cloud.google.com/gke-nodepool"] = "isolated".into();
    let mut elsewhere = node("without-the-label");
    elsewhere["metadata"]["labels"]["cloud.google.com/gke-nodepool"] = "isolated".into();
    cluster.api.create(&elsewhere);
    grown["metadata"]["labels"]["disk"] = "fast".into();
    cluster.api.create(&grown);
    wait_until("bound placeholders", || {
        placeholders(&cluster).iter().filter(|pod| pod["spec"]["nodeName"] == "c").count() == 2
    });
    let _agents = cluster.agents(["c", "without-the-label"], &grpc);
    wait_until("both moves", || cluster.places("web") == ["c", "c"]);
    assert_eq!(cluster.events().iter().filter(|(reason, _)| reason == "MakingRoom").count(), 2);
    wait_until("no placeholder", || placeholders(&cluster).is_empty());
    assert_eq!((cluster.evictions_answered(201), kubelet.fewest_ready("web")), (2, 1));

    let status = || {
        serde_json::from_str::<Value>(
            &partywall(&["status", "--aggregator", &grpc, "-o", "json"]).succeeds(),
        )
        .unwrap()
    };
    let pools = eventually("figures for both", || {
        Some(status()["pools"].take()).filter(|it| it[1]["observedSeconds"].as_f64() > Some(0.0))
    });
    let figure = |at: usize, pointer: &str| {
        pools[at].pointer(pointer).and_then(Value::as_f64).unwrap_or(0.0)
    };
    assert_eq!([&pools[0]["name"], &pools[1]["kind"]], ["games", "sole-tenant"]);
    assert!(figure(0, "/breachedSeconds/cpu-steal") > 0.0 && figure(0, "/stolenSeconds") > 0.0);
    assert_eq!(
        [figure(1, "/breachedSeconds/cpu-steal"), figure(1, "/stolenSeconds")].map(|it| it > 0.0),
        [false; 2]
    );
    println!("{}", partywall(&["status", "--aggregator", &grpc]).succeeds());
    aggregator.check_metrics();
}

/// Karpenter itself is not run. It is known to refuse a pod whose node affinity names nodes or our
/// isolation label, and to launch just one node for `partywall.io/cause DoesNotExist`.
#[test]
fn a_placeholder_for_a_pod_with_hostname_terms_has_only_what_karpenter_accepts() {
    let cluster = Cluster::with_nodes(&["a", "b"]);
    cluster.apply("make-room");
    cluster.kubectl(&["label", "nodes", "--all", "karpenter.sh/nodepool=games"]).succeeds();
    cluster.set_config(&format!("{REBALANCE}\npools: {{games: {{makeRoom: true}}}}"));
    let _kubelet = Kubelet::start(&cluster.api);
    let mut web = workload("Deployment", "web", 2, "100m");
    let apart = json!({ "topologyKey": "kubernetes.io/hostname", "labelSelector": { "matchLabels": { "app": "web" } } });
    web["spec"]["template"]["spec"]["affinity"]["podAntiAffinity"][REQUIRED] = json!([apart]);
    cluster.api.create(&web);
    wait_until("one on each node", || cluster.places("web") == ["a", "b"]);
    let aggregator = cluster.aggregator(ANY_PORT);
    let grpc = aggregator.address("grpc_listen");
    let (hosts, _agents) = cluster.agents(["a", "b"], &grpc);

    hosts[0].set_steal(0.5);
    let waiting = eventually("a Pending placeholder", || {
        placeholders(&cluster).pop().filter(is_unschedulable)
    });
    let affinity = waiting["spec"]["affinity"]["nodeAffinity"].to_string();
    for refused in ["matchFields", "kubernetes.io/hostname", "partywall.io/isolation"] {
        assert!(!affinity.contains(refused), "{affinity}");
    }
    assert!(affinity.contains(r#"{"key":"partywall.io/cause","operator":"DoesNotExist"}"#));

    let mut launched = node("c");
    launched["metadata"]["labels"]["karpenter.sh/nodepool"] = "games".into();
    cluster.api.create(&launched);
    let _agent = cluster.agents(["c"], &grpc);
    wait_until("the move", || {
        cluster.places("web") == ["b", "c"] && placeholders(&cluster).is_empty()
    });
}

#[test]
fn with_no_capacity_nothing_is_evicted_and_no_placeholder_outlives_the_aggregator() {
    let (cluster, _kubelet) =
        packed("pools: {games: {makeRoom: true}}\nplaceholders: {timeout: 6s}");
    let own_pod = json!({ "name": "aggregator", "namespace": "partywall" });
    let deployment = ["get", "-n", "partywall", "deployment/partywall-aggregator"];
    let image = cluster.kubectl(&deployment).arg("-ojsonpath={..containers[0].image}").succeeds();
    let spec = json!({ "nodeName": "b", "containers": [{ "name": "c", "image": image }] });
    let own_pod = cluster
        .api
        .create(&json!({ "apiVersion": "v1", "kind": "Pod", "metadata": own_pod, "spec": spec }));
    let mut command = cluster.role(&cluster.api_server);
    command.args(["--grpc-listen", ANY_PORT]).env("POD_NAME", "aggregator");
    let mut aggregator = Running::start(&mut command);
    let grpc = aggregator.address("grpc_listen");
    let (hosts, _agents) = cluster.agents(["a", "b"], &grpc);

    hosts[0].set_steal(0.5);
    let first = eventually("placeholders", || placeholders(&cluster).pop());
    assert_eq!(first["metadata"]["ownerReferences"][0]["uid"], own_pod["metadata"]["uid"]);
    assert_eq!(first["spec"]["containers"][0]["image"], image);
    let args = first["spec"]["containers"][0]["args"].as_array().unwrap();
    partywall(&[&text(&args[0]), "1ms"]).succeeds();
    cluster.api.patch(&first, "status", &json!({ "status": { "phase": "Failed" } }));
    wait_until("the report", || {
        brief(&plan(&grpc))[0].contains(&"advise games no-capacity".into())
    });
    wait_until("its Event", || cluster.events().iter().any(|(reason, _)| reason == "NoRoom"));
    wait_until("the second attempt alone", || {
        let pods = placeholders(&cluster);
        pods.len() == 2 && pods.iter().all(|pod| pod["metadata"]["uid"] != first["metadata"]["uid"])
    });
    assert!(aggregator.terminate().success());
    assert!(placeholders(&cluster).is_empty());
    assert_eq!((cluster.evictions_answered(201), cluster.places("web")), (0, vec!["a".into(); 2]));
}
