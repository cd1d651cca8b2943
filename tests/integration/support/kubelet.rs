//! Stands in for every node's kubelet: bound pods become Ready, and terminating ones go.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};

use super::{api::Api, repeating::Repeating, text};

pub(crate) struct Kubelet {
    fewest_ready: Arc<Mutex<BTreeMap<String, usize>>>,
    held_back: Arc<Mutex<BTreeSet<String>>>,
    _running: Repeating,
}

impl Kubelet {
    pub(crate) fn start(api: &Api) -> Self {
        let fewest_ready = Arc::<Mutex<BTreeMap<_, _>>>::default();
        let held_back = Arc::<Mutex<BTreeSet<_>>>::default();
        let shared = (Arc::clone(&fewest_ready), Arc::clone(&held_back));
        let running = api.play_a_controller(move |api| {
            run_pods(api, &mut shared.0.lock().unwrap(), &shared.1.lock().unwrap());
        });
        Self { fewest_ready, held_back, _running: running }
    }

    /// No further pod of it becomes Ready.
    pub(crate) fn hold_back(&self, app: &str) {
        self.held_back.lock().unwrap().insert(app.to_owned());
    }

    pub(crate) fn begin_counting(&self, app: &str) {
        self.fewest_ready.lock().unwrap().insert(app.to_owned(), usize::MAX);
    }

    /// No dip is missed, since nothing else makes a pod Ready.
    pub(crate) fn fewest_ready(&self, app: &str) -> usize {
        self.fewest_ready.lock().unwrap()[app]
    }
}

fn run_pods(api: &Api, fewest_ready: &mut BTreeMap<String, usize>, held_back: &BTreeSet<String>) {
    let pods = api.list(
        "/api/v1/pods?fieldSelector=spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed",
    );
    // Our own pods from `deploy/` are not these tests' business.
    let pods: Vec<_> = pods
        .into_iter()
        .filter(|pod| {
            pod["metadata"]["labels"]["app.kubernetes.io/name"].is_null()
                || pod["metadata"]["namespace"] == "default"
        })
        .collect();
    let (leaving, staying): (Vec<_>, Vec<_>) =
        pods.iter().partition(|pod| !pod["metadata"]["deletionTimestamp"].is_null());
    let (ready, mut starting): (Vec<&Value>, Vec<_>) =
        staying.into_iter().partition(|pod| pod["status"]["phase"] == "Running");
    for (app, fewest) in fewest_ready {
        let of_app = ready.iter().filter(|pod| text(&pod["metadata"]["labels"]["app"]) == *app);
        *fewest = of_app.count().min(*fewest);
    }
    starting.retain(|pod| !held_back.contains(&text(&pod["metadata"]["labels"]["app"])));
    let running =
        json!({ "phase": "Running", "conditions": [{ "type": "Ready", "status": "True" }] });
    api.patch_all(starting, "status", &json!({ "status": running }));
    // A Job waits for the end of its pod.
    let of_jobs =
        leaving.iter().filter(|pod| pod["metadata"]["ownerReferences"][0]["kind"] == "Job");
    api.patch_all(of_jobs.copied(), "status", &json!({ "status": { "phase": "Failed" } }));
    api.delete_all(leaving, 0);
}
