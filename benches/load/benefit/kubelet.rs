//! Stands in for the kubelets of one cluster. It runs each pod's program on its host.

use std::{
    collections::BTreeMap,
    io::BufReader,
    path::{Path, PathBuf},
    process::{Child, Stdio},
    sync::{Arc, Mutex, mpsc},
    thread,
    time::Duration,
};

use serde_json::{Deserializer, Value, json};

use super::{
    host::Host,
    now, programs,
    schedule::{HOSTS, WORKLOADS, Workload},
};
use crate::support::{api::Api, cluster::Cluster, repeating::Repeating, text};

/// From being bound to running and Ready, for a small image that the node has.
pub(super) const START_UP: f64 = 5.0;

#[derive(Clone)]
pub(super) struct Life {
    pub workload: &'static Workload,
    pub host: usize,
    pub log: PathBuf,
    pub ready: Option<f64>,
    pub ended: Option<f64>,
    /// Its work was done. Any other end is an eviction.
    pub has_finished: bool,
    bound: f64,
    object: Value,
}

pub(super) struct Kubelet {
    lives: Arc<Mutex<BTreeMap<String, Life>>>,
    watch: Child,
    _running: Repeating,
}

impl Kubelet {
    pub(super) fn start(cluster: &Cluster, hosts: Arc<[Host]>, shared: &Path) -> Self {
        let mut watch = cluster.kubectl(&["get", "pods", "--watch", "--output=json"]);
        let mut watch = watch.stdout(Stdio::piped()).spawn().unwrap();
        let (output, (sender, changed)) = (watch.stdout.take().unwrap(), mpsc::channel::<Value>());
        thread::spawn(move || {
            let pods = Deserializer::from_reader(BufReader::new(output)).into_iter();
            pods.map_while(Result::ok).try_for_each(|pod| sender.send(pod))
        });

        let lives = Arc::<Mutex<BTreeMap<_, _>>>::default();
        let (api, known, shared) = (cluster.api.clone(), Arc::clone(&lives), shared.to_owned());
        let running = Repeating::every(Duration::from_millis(100), move || {
            let mut lives = known.lock().unwrap();
            for pod in changed.try_iter() {
                handle_pod(pod, &mut lives, &api, &hosts, &shared);
            }
            for (uid, life) in lives.iter_mut() {
                if life.ready.is_none() && life.ended.is_none() && now() > life.bound + START_UP {
                    start_pod(uid, life, &api, &hosts, &shared);
                }
            }
        });
        Self { lives, watch, _running: running }
    }

    pub(super) fn finish_the_oldest(&self, workload: &str, api: &Api) {
        let mut lives = self.lives.lock().unwrap();
        let running =
            lives.values_mut().filter(|it| it.workload.name == workload && it.ended.is_none());
        if let Some(oldest) = running.min_by(|a, b| a.bound.total_cmp(&b.bound)) {
            oldest.has_finished = true;
            api.delete_all([&oldest.object], 30);
        }
    }

    pub(super) fn lives(&mut self) -> Vec<Life> {
        assert!(self.watch.try_wait().unwrap().is_none(), "the watch on pods has ended");
        self.lives.lock().unwrap().values().cloned().collect()
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        let _ = self.watch.kill();
        let _ = self.watch.wait();
    }
}

fn handle_pod(
    pod: Value,
    lives: &mut BTreeMap<String, Life>,
    api: &Api,
    hosts: &[Host],
    shared: &Path,
) {
    let Some(host) = HOSTS.iter().position(|name| pod["spec"]["nodeName"] == *name) else { return };
    let (uid, is_leaving) =
        (text(&pod["metadata"]["uid"]), !pod["metadata"]["deletionTimestamp"].is_null());
    let life = lives.entry(uid.clone()).or_insert_with(|| Life {
        workload: WORKLOADS.iter().find(|it| pod["metadata"]["labels"]["app"] == it.name).unwrap(),
        host,
        log: shared.join(&uid),
        ready: None,
        ended: None,
        has_finished: false,
        bound: now(),
        object: pod,
    });
    if is_leaving && life.ended.is_none() {
        life.ended = Some(now());
        hosts[host].stop_pod(&uid);
        api.delete_all([&life.object], 0);
    }
}

fn start_pod(uid: &str, life: &mut Life, api: &Api, hosts: &[Host], shared: &Path) {
    let mut program = programs::command(life.workload.kind);
    hosts[life.host].start_pod(uid, program.arg(&life.log).arg(shared.join(life.workload.name)));
    let status =
        json!({ "phase": "Running", "conditions": [{ "type": "Ready", "status": "True" }] });
    api.patch(&life.object, "status", &json!({ "status": status }));
    life.ready = Some(now());
}
