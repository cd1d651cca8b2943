//! The API server as its administrator, in plain JSON, for when kubectl would be too slow.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use kube::{
    Client, Config,
    api::{DeleteParams, Patch, PatchParams, PostParams},
    config::{KubeConfigOptions, Kubeconfig},
    core::Request,
};
use serde_json::Value;
use tokio::{
    runtime::{Builder, Runtime},
    time::timeout,
};

use super::text;

#[derive(Clone)]
pub(crate) struct Api {
    runtime: Arc<Runtime>,
    client: Client,
}

type Call = tonic::codegen::http::Request<Vec<u8>>;

impl Api {
    /// With the server's `HOST:PORT`.
    pub(crate) fn connect(kubeconfig: &str) -> (Self, String) {
        let runtime = Arc::new(Builder::new_current_thread().enable_all().build().unwrap());
        let (client, address) = runtime.block_on(async {
            let kubeconfig = Kubeconfig::read_from(kubeconfig).unwrap();
            let options = KubeConfigOptions::default();
            let config = Config::from_custom_kubeconfig(kubeconfig, &options).await.unwrap();
            let address = config.cluster_url.authority().unwrap().to_string();
            (Client::try_from(config).unwrap(), address)
        });
        (Self { runtime, client }, address)
    }

    pub(crate) fn get(&self, path: &str) -> Value {
        let call = tonic::codegen::http::Request::get(path).body(Vec::new()).unwrap();
        self.runtime.block_on(self.client.request(call)).unwrap()
    }

    pub(crate) fn metrics(&self) -> String {
        let call = tonic::codegen::http::Request::get("/metrics").body(Vec::new()).unwrap();
        self.runtime.block_on(self.client.request_text(call)).unwrap()
    }

    /// Apart from those of DaemonSets. `None` while the server is away.
    pub(crate) fn has_running_pods(&self, node: &str) -> Option<bool> {
        let path = format!("/api/v1/pods?fieldSelector=spec.nodeName={node},status.phase=Running");
        let call = tonic::codegen::http::Request::get(path).body(Vec::new()).unwrap();
        let ask =
            async { timeout(Duration::from_secs(2), self.client.request::<Value>(call)).await };
        let list = self.runtime.block_on(ask).ok()?.ok()?;
        let is_work = |pod: &Value| pod["metadata"]["ownerReferences"][0]["kind"] != "DaemonSet";
        Some(list["items"].as_array()?.iter().any(is_work))
    }

    /// Each item gets its kind, as kubectl would give it.
    pub(crate) fn list(&self, path: &str) -> Vec<Value> {
        let mut list = self.get(path);
        let mut items: Vec<Value> = serde_json::from_value(list["items"].take()).unwrap();
        for item in &mut items {
            item["kind"] = text(&list["kind"]).trim_end_matches("List").into();
            item["apiVersion"] = list["apiVersion"].clone();
        }
        items
    }

    pub(crate) fn create(&self, object: &Value) -> Value {
        self.post(&collection(object).url_path, object)
    }

    pub(crate) fn post(&self, path: &str, object: &Value) -> Value {
        let call = Request::new(path).create(&PostParams::default(), object.to_string().into());
        self.runtime.block_on(self.client.request(call.unwrap())).unwrap()
    }

    pub(crate) fn create_all<'a>(&self, objects: impl IntoIterator<Item = &'a Value>) {
        let create = |object: &Value| {
            collection(object).create(&PostParams::default(), object.to_string().into()).unwrap()
        };
        assert!(self.send(objects.into_iter().map(create)), "an object exists already");
    }

    /// A merge patch of the object, or of its `subresource`. False if it has changed or gone.
    pub(crate) fn patch(&self, object: &Value, subresource: &str, patch: &Value) -> bool {
        self.patch_all([object], subresource, patch)
    }

    pub(crate) fn patch_all<'a>(
        &self,
        objects: impl IntoIterator<Item = &'a Value>,
        subresource: &str,
        patch: &Value,
    ) -> bool {
        let (params, patch) = (PatchParams::default(), Patch::Merge(patch));
        self.send(objects.into_iter().map(|object| {
            let (at, name) = (collection(object), text(&object["metadata"]["name"]));
            match subresource {
                "" => at.patch(&name, &params, &patch).unwrap(),
                _ => at.patch_subresource(subresource, &name, &params, &patch).unwrap(),
            }
        }))
    }

    pub(crate) fn delete_all<'a>(&self, objects: impl IntoIterator<Item = &'a Value>, grace: u32) {
        self.send(objects.into_iter().map(|object| {
            let params = DeleteParams::default().grace_period(grace);
            collection(object).delete(&text(&object["metadata"]["name"]), &params).unwrap()
        }));
    }

    fn send(&self, calls: impl Iterator<Item = Call>) -> bool {
        let send = async |call| match self.client.request_text(call).await {
            Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => false,
            result => result.map(|_| true).unwrap(),
        };
        let answers = stream::iter(calls).map(send).buffer_unordered(16);
        self.runtime.block_on(answers.fold(true, async |all, one| all && one))
    }
}

fn collection(object: &Value) -> Request {
    let version = text(&object["apiVersion"]);
    let root = if version == "v1" { "api" } else { "apis" };
    let namespace = object["metadata"]["namespace"].as_str();
    let namespace = namespace.map(|name| format!("/namespaces/{name}")).unwrap_or_default();
    let kind = text(&object["kind"]).to_lowercase();
    let plural = if kind.ends_with('s') { "es" } else { "s" };
    Request::new(format!("/{root}/{version}{namespace}/{kind}{plural}"))
}
