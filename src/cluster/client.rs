//! The connection to the API server, and the guarded writes that go through it.

use std::{
    fmt::Debug,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use anyhow::{Context, anyhow};
use k8s_openapi::api::core::v1::Node;
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ObjectMeta, PatchParams, PostParams},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

const MANAGER: &str = "partywall";
const TIMEOUT: Duration = Duration::from_secs(10);
/// A watch gets a bookmark about every minute, so one that is silent for longer has been lost.
const LONGEST_SILENCE: Duration = Duration::from_secs(80);

#[derive(Clone)]
pub(crate) struct Cluster {
    pub(super) client: Client,
}

#[derive(Debug)]
pub(crate) enum WriteError {
    /// The object changed after it was read, so nothing was written.
    Conflict,
    /// It may have been written all the same.
    Failed(anyhow::Error),
}

impl From<WriteError> for anyhow::Error {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::Conflict => anyhow!("it had just changed"),
            WriteError::Failed(error) => error,
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct WriteCounts([AtomicU64; 3]);

impl WriteCounts {
    pub(crate) fn count<T>(&self, result: &Result<T, WriteError>) {
        let [ok, conflict, error] = &self.0;
        let count = match result {
            Ok(_) => ok,
            Err(WriteError::Conflict) => conflict,
            Err(WriteError::Failed(_)) => error,
        };
        count.fetch_add(1, Relaxed);
    }

    pub(crate) fn by_result(&self) -> impl Iterator<Item = ([&'static str; 1], f64)> {
        let counts = self.0.iter().map(|count| count.load(Relaxed) as f64);
        [["ok"], ["conflict"], ["error"]].into_iter().zip(counts)
    }
}

impl Cluster {
    /// Makes no call, so it succeeds while the API server is away. `namespace` is where our own
    /// objects live, if not in that of the pod or the kubeconfig.
    pub(crate) async fn connect(namespace: Option<String>) -> anyhow::Result<Self> {
        let mut config = kube::Config::infer().await.map_err(|error| anyhow!("{error}")).context(
            "found no cluster: set KUBECONFIG, or run in a pod with a service account \
             (`partywall local` needs neither)",
        )?;
        // A write that is repeated minutes later is no longer wanted. Callers reconcile instead.
        config.default_retry = false;
        config.default_namespace = namespace.unwrap_or(config.default_namespace);
        config.connect_timeout = Some(TIMEOUT);
        config.read_timeout = Some(LONGEST_SILENCE);
        Ok(Self { client: config.try_into().context("cannot make a Kubernetes client")? })
    }

    pub(crate) fn namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// Replaces the object at the version that it names, or creates it if it names none.
    pub(super) async fn swap<K>(api: &Api<K>, object: &K) -> Result<K, WriteError>
    where
        K: Resource + Clone + Debug + Serialize + DeserializeOwned,
    {
        let params = PostParams { field_manager: Some(MANAGER.to_owned()), dry_run: false };
        match object.resource_version() {
            Some(_) => call(api.replace(&object.name_any(), &params, object)).await,
            None => call(api.create(&params, object)).await,
        }
    }

    pub(super) fn nodes(&self) -> Api<Node> {
        Api::all(self.client.clone())
    }
}

pub(super) fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some(MANAGER.to_owned()), ..PatchParams::default() }
}

pub(super) fn own_metadata(name: &str, version: Option<u64>) -> ObjectMeta {
    ObjectMeta {
        name: Some(name.to_owned()),
        labels: Some([("app.kubernetes.io/name".to_owned(), MANAGER.to_owned())].into()),
        resource_version: version.map(|version| version.to_string()),
        ..ObjectMeta::default()
    }
}

/// Versions of one kind are whole numbers that rise (KEP-5504). A snapshot may have none.
pub(super) fn version_of(object: &impl Resource) -> u64 {
    object.meta().resource_version.as_ref().and_then(|text| text.parse().ok()).unwrap_or(0)
}

/// `spec.taints` is one atomic list, so an unguarded write could erase another owner's taint.
pub(super) fn guarded(mut patch: Value, version: u64) -> Value {
    patch["metadata"]["resourceVersion"] = version.to_string().into();
    patch
}

pub(super) async fn call<T>(
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T, WriteError> {
    match tokio::time::timeout(TIMEOUT, request).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(kube::Error::Api(status))) if status.code == 409 => Err(WriteError::Conflict),
        Ok(Err(kube::Error::Api(status))) => Err(WriteError::Failed(anyhow!(status.message))),
        Ok(Err(error)) => Err(WriteError::Failed(error.into())),
        Err(_) => Err(WriteError::Failed(anyhow!("no answer from the API server in {TIMEOUT:?}"))),
    }
}
