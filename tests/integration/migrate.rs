//! `partywall migrate`.

use serde_json::{Value, json};

use crate::support::{
    cluster::{Cluster, node},
    in_repository,
    kubelet::Kubelet,
    process::{Finish, Running, partywall},
    text, wait_until,
    workloads::{budget, workload},
};

fn on_the_example(args: &[&str]) -> std::process::Command {
    let mut command =
        partywall(&["migrate", "--snapshot", "ci-pool.yaml", "--pool", "ci", "-o", "json"]);
    command.args(args).current_dir(in_repository("docs/examples"));
    command
}

#[test]
fn it_names_the_jobs_above_allocatable_and_the_daemon_set_that_crowds_out_the_rest() {
    let misfits = |more: &[&str]| {
        let args = [&["-f", "ci-jobs.yaml", "--to", "cpu=8,memory=32Gi,ssds=2"], more].concat();
        let report: Value = serde_json::from_str(&on_the_example(&args).succeeds()).unwrap();
        assert_eq!(report["shapes"][0]["misfits"], json!([]));
        let line = |it: &Value| {
            format!("{} {} {}", text(&it["name"]), text(&it["code"]), text(&it["resource"]))
        };
        report["shapes"][1]["misfits"].as_array().unwrap().iter().map(line).collect::<Vec<_>>()
    };
    let too_large = ["ci/e2e above-allocatable memory", "ci/nightly above-allocatable memory"];
    assert_eq!(
        misfits(&[]),
        [&["ci/build daemon-sets cpu", "ci/unit daemon-sets cpu"][..], &too_large].concat()
    );
    assert_eq!(misfits(&["--without", "network-policy"]), too_large);
}

#[test]
fn a_manifest_of_a_misspelt_kind_is_not_left_out_in_silence() {
    let jobs = std::fs::read_to_string(in_repository("docs/examples/ci-jobs.yaml")).unwrap();
    let mut command = on_the_example(&["-f", "-", "--to", "cpu=8,memory=32Gi"]);
    let output = command.fed(&jobs.replacen("kind: Job", "kind: job", 1)).output().unwrap();
    assert!(output.status.success());
    assert!(String::from_utf8(output.stderr).unwrap().contains(r#"kind="job" name="build""#));
}

#[test]
fn bad_input_gets_an_error_that_names_the_cause() {
    for (args, cause) in [
        (&["--to", "cpu=8,memory=32"][..], "write it like 32Gi"),
        (&["--to", "cpu=8"], "needs both cpu= and memory="),
        (&["--to", "n2-standard-8"], "no pool \"n2-standard-8\"; it has ci"),
        (&["--to", "ci"], "the pool to be emptied"),
        (&["--to", "cpu=8,memory=32Gi", "--without", "calico"], "no DaemonSet \"calico\""),
        (&["--to", "cpu=8,memory=32Gi", "-f", "sole-tenant-config.yaml"], "has no kind"),
        (&["--to", "cpu=8,memory=32Gi", "-f", "../../deploy/namespace.yaml"], "it has no Pod, Job"),
        (&["--to", "cpu=8,memory=32Gi", "--apply"], "cannot be used with"),
    ] {
        let error = on_the_example(args).fails();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn apply_empties_a_pool_waits_for_a_job_and_goes_on_after_an_interruption() {
    let cluster = Cluster::with_nodes(&["a", "b"]);
    let kubelet = Kubelet::start(&cluster.api);
    cluster.run_on("a", &[&workload("Deployment", "web", 3, "500m")]);
    cluster.run_on("b", &[&workload("StatefulSet", "db", 2, "500m")]);
    let strict = cluster.api.create(&budget("web", "web", 3));
    let spec = json!({ "nodeName": "b", "restartPolicy": "Never", "containers": [{ "name": "c", "image": "c" }] });
    let job = json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "job", "namespace": "default" }, "spec": spec });
    cluster.api.create(&job);
    kubelet.begin_counting("web");
    let migrate =
        |to: &str| cluster.as_operator(&["migrate", "--pool", "games", "--to", to, "--apply"]);
    let is_cordoned = |name| cluster.node(name).0["spec"]["unschedulable"] == true;
    let mut closed = node("control-plane");
    closed["metadata"]["labels"] = json!({});
    closed["spec"]["taints"] = json!([{ "key": "closed", "effect": "NoSchedule" }]);
    cluster.api.create(&closed);
    assert!(migrate("cpu=4,memory=8Gi").fails().contains("no Ready node to move to"));

    let mut new = node("c");
    new["metadata"]["labels"]["cloud.google.com/gke-nodepool"] = "new".into();
    cluster.api.create(&new);
    assert!(migrate("cpu=0.5,memory=8Gi").fails().contains("5 running pods would not fit"));
    assert!(!is_cordoned("a"));

    let mut first = Running::start(&mut migrate("new"));
    wait_until("the budget's refusal", || first.output().contains("3 blocking-budget"));
    assert!(!first.terminate().success() && first.output().contains("run the same command"));
    assert_eq!(["a", "b", "c"].map(is_cordoned), [true, true, false]);
    assert_eq!(cluster.places("web"), ["a"; 3]);

    cluster.api.patch(&strict, "", &json!({ "spec": { "minAvailable": 2 } }));
    let mut second = Running::start(&mut migrate("new"));
    wait_until("only the job", || {
        second.output().contains("left: 1 finishing\n") && cluster.places("db") == ["c"; 2]
    });
    cluster.api.create(&node("latecomer"));
    wait_until("a cordon on a node that joins the pool", || is_cordoned("latecomer"));
    cluster.api.patch(&job, "status", &json!({ "status": { "phase": "Succeeded" } }));
    assert!(second.exit().success());
    assert_eq!(cluster.places("web"), ["c"; 3]);
    assert_eq!((cluster.evictions_answered(201), kubelet.fewest_ready("web")), (5, 2));
}
