//! The built image and the chart, on real kubelets.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::chown,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{
    PATIENCE, in_repository,
    marked::Marked,
    process::{Finish, Running, partywall},
    text, wait_until,
    web_server::serve_tls,
    within,
    workloads::recipe,
};

struct Rig(TempDir);

impl Rig {
    fn script(&self, verb: &str) -> Command {
        let mut command = Command::new(in_repository("scripts/real-nodes"));
        command.arg(verb).arg(self.0.path().join("state")).current_dir(in_repository(""));
        command
    }

    #[track_caller]
    fn run(&self, line: &str) -> String {
        self.script("exec").args(line.split(' ')).succeeds()
    }

    fn get(&self, what: &str) -> Value {
        serde_json::from_str(&self.run(&format!("kubectl get {what} -o json"))).unwrap()
    }

    /// The share of ten seconds for which its threads waited to run, by the scheduler's own count.
    fn wait_for_cpu_of(&self, pod: &str) -> f64 {
        let script = "waited() { cat /proc/[0-9]*/schedstat | awk '{ s += $2 } END { print s / 1e9 }'; }; waited; sleep 10; waited";
        let said =
            self.script("exec").args(["kubectl", "exec", pod, "--", "sh", "-c", script]).succeeds();
        let seconds: Vec<f64> = said.lines().map(|line| line.parse().unwrap()).collect();
        (seconds[1] - seconds[0]) / 10.0
    }

    /// All of each Node that is not the kubelet's to keep changing.
    fn nodes(&self) -> Vec<Value> {
        let parts = |node: &Value| {
            let conditions =
                node["status"]["conditions"].as_array().unwrap().iter().map(|it| &it["type"]);
            json!([
                node["metadata"]["labels"],
                node["metadata"]["annotations"],
                node["spec"],
                conditions.collect::<Vec<_>>()
            ])
        };
        self.get("nodes")["items"].as_array().unwrap().iter().map(parts).collect()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for line in [
                "get pods,events -A",
                "logs -n partywall -l app.kubernetes.io/name=partywall --tail=40",
            ] {
                let output =
                    self.script("exec").arg("kubectl").args(line.split(' ')).output().unwrap();
                eprintln!("{}", String::from_utf8_lossy(&output.stdout));
            }
        }
        let _ = self.script("down").status();
    }
}

/// The image's own files are the whole root of its process.
fn check_notices_over_https(directory: &Path, archive: &Path) {
    let buildah = |args: &[&str]| {
        let mut command = Command::new("buildah");
        command
            .arg("--root")
            .arg(directory.join("storage"))
            .arg("--runroot")
            .arg(directory.join("run"));
        command.args(["--storage-driver", "vfs"]).args(args).succeeds().trim().to_owned()
    };
    let container = buildah(&["from", "--quiet", &format!("oci-archive:{}", archive.display())]);
    let root = PathBuf::from(buildah(&["mount", &container]));
    let bundle = root.join("etc/ssl/certs/ca-certificates.crt");
    let public = fs::read_to_string(&bundle).unwrap();
    let lets_encrypt = fs::read_to_string("/usr/share/ca-certificates/mozilla/ISRG_Root_X1.crt");
    assert!(public.contains(lets_encrypt.unwrap().trim()));
    assert!(public.matches("BEGIN CERTIFICATE").count() > 100);

    // One receiver is trusted by `caFile`. The other stands for one with a public CA.
    let [own, as_if_public] =
        [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
    fs::write(root.join("own.crt"), own.cert.pem()).unwrap();
    fs::write(&bundle, public + &as_if_public.cert.pem()).unwrap();
    let heard = Arc::new(Mutex::new(BTreeSet::new()));
    let [own, as_if_public] = [("own", own), ("public", as_if_public)].map(|(name, identity)| {
        let heard = Arc::clone(&heard);
        serve_tls(&identity, move |_, body| {
            heard.lock().unwrap().extend(body.contains("pool.frozen").then_some(name));
            (200, String::new())
        })
    });
    let config =
        json!({ "notify": [{ "url": own, "caFile": "/own.crt" }, { "url": as_if_public }] });
    fs::write(root.join("config.yaml"), config.to_string()).unwrap();
    fs::create_dir(root.join("state")).unwrap();
    chown(root.join("state"), Some(65532), None).unwrap();

    let mut command = Command::new("/usr/sbin/chroot");
    command.env_clear().arg("--userspec=65532:65532").arg(&root);
    command.args([
        "/partywall",
        "aggregator",
        "--standalone",
        "--plaintext",
        "--config=/config.yaml",
    ]);
    command.args(["--state-dir=/state", "--log-format=json"]);
    let aggregator =
        Running::start(command.args(["--listen=127.0.0.1:0", "--grpc-listen=127.0.0.1:0"]));
    wait_until("the aggregator", || aggregator.get("/readyz").0 == 200);
    partywall(&["freeze", "--aggregator", &aggregator.address("grpc_listen")]).succeeds();
    wait_until("both notices", || heard.lock().unwrap().len() == 2);
}

fn spinner(name: &str, cpu: &str, loops: usize) -> String {
    let script = format!("{} sleep inf", "(while :; do :; done) & ".repeat(loops));
    let recipe = recipe("## Leave a bad host");
    let container = json!({
        "name": "c", "image": "localhost/busybox:test", "command": ["sh", "-c", script],
        "resources": { "requests": { "cpu": cpu } }, "volumeMounts": recipe["containers"][0]["volumeMounts"],
    });
    let spec = json!({ "nodeName": "node1", "containers": [container], "volumes": recipe["volumes"], "terminationGracePeriodSeconds": 0 });
    json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": name }, "spec": spec })
        .to_string()
}

fn check_that_the_victim_reads_its_harm(rig: &Rig, partywall: &str) {
    let harm_of = |pod: &str| rig.run(&format!("kubectl exec {pod} -- cat /etc/partywall/harm"));
    let lost = || {
        let harm: Value = serde_json::from_str(&harm_of("victim")).ok()?;
        harm["lostSeconds"]
            .as_f64()
            .filter(|_| harm["hurt"] == true && harm["cause"] == "noisy-pod")
    };
    let at_first = within(PATIENCE, "the harm in the victim's own file", lost);
    wait_until("a figure that grows", || lost() > Some(at_first));
    println!("The victim reads {}", harm_of("victim"));
    assert_eq!(harm_of("bully"), "");
    assert!(rig.run(&format!("{partywall} history pod/default/victim")).contains("lost about"));
}

fn check_that_a_config_is_reloaded(rig: &Rig, partywall: &str, release: &str) {
    let pods = || {
        rig.run("kubectl get pods -n partywall -o custom-columns=:metadata.uid,:status.containerStatuses[0].restartCount")
    };
    let (pods_before, status) = (pods(), || rig.run(&format!("{partywall} status")));
    let pool = text(
        &serde_json::from_str::<Value>(&rig.run(&format!("{partywall} explain node1 -o json")))
            .unwrap()["node"]["pool"],
    );
    rig.run(&format!("helm upgrade {release},config.pools.{pool}.cpu.stealThreshold=99%"));
    // The kubelet takes up to a minute and a half.
    within(2 * PATIENCE, "the new threshold", || {
        let explained = rig.run(&format!("{partywall} explain node1"));
        (explained.contains("stealThreshold: 99%") && !status().contains("Not on the aggregator"))
            .then_some(())
    });
    assert!(rig.run(&format!("{partywall} doctor")).contains("run by the ConfigMap."));
    let upgrade = format!("helm upgrade {release},config.verdict.hold=soon");
    assert!(!rig.script("exec").args(upgrade.split(' ')).output().unwrap().status.success());
    rig.run(r#"kubectl patch configmap partywall -n partywall -p {"data":{"config.yaml":"hodl"}}"#);
    within(2 * PATIENCE, "the refusals", || {
        (status().matches("refused a new config").count() == 2).then_some(())
    });
    assert_eq!(pods(), pods_before);
}

#[test]
#[ignore = "it fills every CPU, so scripts/test runs it by itself"]
fn helm_installs_names_a_noisy_pod_resizes_its_victim_and_leaves_no_trace() {
    let rig = Rig(TempDir::new().unwrap());
    rig.script("check").succeeds();
    let archive = rig.0.path().join("image.tar");
    let built = Command::new(in_repository("scripts/image")).arg(&archive).succeeds();
    // It guards against growth that nobody meant, such as a second TLS library.
    assert!(built.split(' ').nth(1).unwrap().parse::<u64>().unwrap() <= 22_000_000, "{built}");
    check_notices_over_https(&rig.0.path().join("image"), &archive);
    rig.script("up").succeeds();
    rig.script("load").arg(&archive).succeeds();
    fs::remove_file(archive).unwrap();
    wait_until("settled Nodes", || rig.nodes().iter().all(|node| node[2]["taints"].is_null()));
    let before = rig.nodes();

    // Steal on this machine would hide the pod, and is not what is tested here.
    let release = "partywall deploy/helm/partywall -n partywall --wait --set config.verdict.breachAfter=10s,config.cpu.stealThreshold=100%,config.podMarks=true";
    rig.run(&format!("helm install {release} --create-namespace"));
    let cpus = std::thread::available_parallelism().unwrap().get();
    for pod in [spinner("bully", "400m", 2 * cpus), spinner("victim", "20m", 1)] {
        rig.script("exec").args(["kubectl", "create", "-f", "-"]).fed(&pod).succeeds();
    }
    let node = || Marked(rig.get("node node1"));
    wait_until("the mark", || node().taint() == "noisy-pod:PreferNoSchedule");
    wait_until("the pod's name, from a report", || {
        let events = rig.get("events --field-selector reason=NoisyNeighbour");
        text(&events["items"][0]["involvedObject"]["name"]) == "bully"
    });

    // With the kubeconfig alone: through the API server and the kubelet, with TLS and a token.
    let partywall = env!("CARGO_BIN_EXE_partywall");
    let explained = rig.run(&format!("{partywall} explain node1"));
    assert!(
        explained.contains("Offender  default/bully") && explained.contains("default/victim"),
        "{explained}"
    );
    wait_until("the victim's name and what it needs", || {
        let explained = rig.run(&format!("{partywall} explain node1"));
        explained.contains("starved-pod: Pod default/victim")
            && explained.contains("Raise the waiting pod's CPU request to")
    });
    assert!(rig.run(&format!("{partywall} doctor")).contains("An agent reports on each"));

    check_that_the_victim_reads_its_harm(&rig, partywall);

    let episode = node().annotation("verdict")["episode"]["id"].take();
    check_that_a_config_is_reloaded(&rig, partywall, release);
    assert_eq!(
        (node().taint(), node().annotation("verdict")["episode"]["id"].take()),
        ("noisy-pod:PreferNoSchedule".into(), episode)
    );
    assert_eq!(rig.get("events --field-selector reason=Untainted")["items"], json!([]));

    rig.run("kubectl delete configmap partywall -n partywall");
    rig.run(&format!("helm upgrade {release},config.mode=observe"));
    assert_eq!(rig.nodes(), before);
    let victim = rig.get("pod victim");
    assert!(
        !json!([victim["metadata"]["annotations"], victim["status"]])
            .to_string()
            .contains("partywall.io/")
    );
    rig.run(&format!("helm upgrade {release}"));
    wait_until("the mark again", || node().taint() == "noisy-pod:PreferNoSchedule");

    let before_the_resize = rig.wait_for_cpu_of("victim");
    rig.run(&format!(
        "helm upgrade {release},config.mode=rebalance,config.remedies.resize=true,config.moves.after=5s"
    ));
    within(3 * PATIENCE, "a resize that helps", || {
        rig.get("events --field-selector reason=ResizeHelped")["items"].get(0).cloned()
    });
    let after_it = rig.wait_for_cpu_of("victim");
    println!("The victim waited for {before_the_resize:.2} of its time, and then {after_it:.2}.");
    assert!(after_it < before_the_resize / 2.0);
    let [victim, bully] = ["victim", "bully"]
        .map(|it| rig.get(&format!("pod {it}"))["status"]["containerStatuses"][0].take());
    assert!(
        victim["resources"]["requests"]["cpu"] != "20m" && victim["restartCount"] == 0,
        "{victim}"
    );
    assert_eq!(bully["resources"]["requests"]["cpu"], "400m");

    rig.run("kubectl delete pods bully victim");
    rig.run("helm uninstall partywall -n partywall");
    assert_eq!(rig.nodes(), before);
    assert_eq!(
        rig.run("kubectl get configmaps,leases,secrets -n partywall -o name"),
        "configmap/kube-root-ca.crt\n"
    );
}
