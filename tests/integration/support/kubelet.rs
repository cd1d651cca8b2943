//! Stands in for every node's kubelet: bound pods become Ready, and terminating ones go.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
    time::Duration,
};

use serde_json::{Value, json};

use super::{api::Api, text};

pub(crate) struct Kubelet {
    state: Arc<Mutex<State>>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct State {
    is_stopped: bool,
    fewest_ready: BTreeMap<String, usize>,
}

impl Kubelet {
    /// For the namespace `default`.
    pub(crate) fn start(api: &Api) -> Self {
        let state = Arc::<Mutex<State>>::default();
        let (api, shared) = (api.clone(), Arc::clone(&state));
        let thread = thread::spawn(move || {
            while !shared.lock().unwrap().is_stopped {
                run_pods(&api, &mut shared.lock().unwrap().fewest_ready);
                thread::sleep(Duration::from_millis(300));
            }
        });
        Self { state, thread: Some(thread) }
    }

    pub(crate) fn begin_counting(&self, app: &str) {
        self.state.lock().unwrap().fewest_ready.insert(app.to_owned(), usize::MAX);
    }

    /// No dip is missed, since nothing else makes a pod Ready.
    pub(crate) fn fewest_ready(&self, app: &str) -> usize {
        self.state.lock().unwrap().fewest_ready[app]
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        if let Ok(mut state) = self.state.lock() {
            state.is_stopped = true;
        }
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn run_pods(api: &Api, fewest_ready: &mut BTreeMap<String, usize>) {
    let pods = api.list("/api/v1/namespaces/default/pods?fieldSelector=spec.nodeName!=");
    let (leaving, staying): (Vec<_>, Vec<_>) =
        pods.iter().partition(|pod| !pod["metadata"]["deletionTimestamp"].is_null());
    let (ready, starting): (Vec<&Value>, Vec<_>) =
        staying.into_iter().partition(|pod| pod["status"]["phase"] == "Running");
    for (app, fewest) in fewest_ready {
        let of_app = ready.iter().filter(|pod| text(&pod["metadata"]["labels"]["app"]) == *app);
        *fewest = of_app.count().min(*fewest);
    }
    let running =
        json!({ "phase": "Running", "conditions": [{ "type": "Ready", "status": "True" }] });
    api.patch_all(starting, "status", &json!({ "status": running }));
    api.delete_all(leaving, 0);
}
