//! A minimal definition of Agones' resources, and a stand-in for its controller.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::{api::Api, cluster::Cluster, repeating::Repeating, text};

pub(super) const SERVERS: &str = "/apis/agones.dev/v1/namespaces/default/gameservers";
const FINALIZER: &str = "agones.dev/controller";

pub(super) fn install(cluster: &Cluster) {
    for kind in ["GameServer", "GameServerSet", "Fleet"] {
        cluster.define(kind, "agones.dev/v1", "Namespaced");
    }
}

pub(super) struct Fleet {
    /// The state that each deleted server had. Its finalizer keeps it until that is seen.
    pub deleted: Arc<Mutex<Vec<String>>>,
    _controller: Repeating,
}

impl Fleet {
    /// Its pods have the label `app`, and request memory only.
    pub(super) fn start(api: &Api, name: &'static str, scheduling: &str, replicas: usize) -> Self {
        api.create(&object("Fleet", name, &json!({ "scheduling": scheduling })));
        let set = api.create(&object("GameServerSet", name, &json!({ "replicas": replicas })));
        let deleted = Arc::<Mutex<Vec<_>>>::default();
        let (states, mut made) = (Arc::clone(&deleted), 0);
        let reconcile = move |api: &Api| {
            let servers = api.list(&format!("{SERVERS}?labelSelector=agones.dev/fleet={name}"));
            let pods =
                api.list(&format!("/api/v1/namespaces/default/pods?labelSelector=app={name}"));
            let (going, staying): (Vec<_>, Vec<_>) = servers
                .iter()
                .partition(|server| !server["metadata"]["deletionTimestamp"].is_null());
            let pod_of = |server: &Value| {
                pods.iter().find(|pod| pod["metadata"]["name"] == server["metadata"]["name"])
            };
            for server in going {
                states.lock().unwrap().push(text(&server["status"]["state"]));
                api.delete_all(pod_of(server), 0);
                api.patch(server, "", &json!({ "metadata": { "finalizers": null } }));
            }
            let has_started = |server: &&&Value| {
                server["status"].is_null()
                    && pod_of(server).is_some_and(|pod| pod["status"]["phase"] == "Running")
            };
            api.patch_all(
                staying.iter().filter(has_started).copied(),
                "",
                &json!({ "status": { "state": "Ready" } }),
            );
            for _ in staying.len()..replicas {
                made += 1;
                let mut server = object("GameServer", &format!("{name}-{made:02}"), &json!({}));
                server["metadata"]["labels"] = json!({ "agones.dev/fleet": name });
                server["metadata"]["finalizers"] = json!([FINALIZER]);
                server["metadata"]["ownerReferences"] = owned_by(&set);
                api.create(&pod(&api.create(&server), name));
            }
        };
        Self { deleted, _controller: api.play_a_controller(reconcile) }
    }
}

fn object(kind: &str, name: &str, spec: &Value) -> Value {
    json!({ "apiVersion": "agones.dev/v1", "kind": kind, "metadata": { "name": name, "namespace": "default" }, "spec": spec })
}

fn owned_by(owner: &Value) -> Value {
    let Value::Object(metadata) = &owner["metadata"] else { unreachable!() };
    json!([{ "apiVersion": "agones.dev/v1", "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"], "controller": true }])
}

fn pod(server: &Value, app: &str) -> Value {
    let container =
        json!({ "name": "c", "image": "c", "resources": { "requests": { "memory": "64Mi" } } });
    let metadata = json!({
        "name": server["metadata"]["name"], "namespace": "default", "labels": { "app": app },
        "annotations": { "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" },
        "ownerReferences": owned_by(server),
    });
    json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": { "containers": [container] } })
}
