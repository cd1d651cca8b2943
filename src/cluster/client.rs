//! The connection to the API server, and the guarded writes that go through it.

use std::{
    fmt::Debug,
    path::PathBuf,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use anyhow::{Context, anyhow};
use k8s_openapi::api::core::v1::Node;
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ListParams, ObjectMeta, PatchParams, PostParams},
    config::{KubeConfigOptions, Kubeconfig},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

const MANAGER: &str = "partywall";
const TIMEOUT: Duration = Duration::from_secs(10);
/// A watch of a kind that ever changes gets a bookmark about every minute.
const LONGEST_SILENCE: Duration = Duration::from_secs(80);

/// What is not given comes from `KUBECONFIG`, or else from the pod's service account.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Locator {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// Where our own objects live.
    pub namespace: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Cluster {
    pub(super) client: Client,
    locator: Locator,
}

#[derive(Debug)]
pub(crate) enum WriteError {
    /// The object changed after it was read, so nothing was written.
    Conflict,
    /// It may have been written all the same.
    Failed(anyhow::Error),
}

impl WriteError {
    pub(super) fn is_forbidden(&self) -> bool {
        matches!(self, Self::Failed(error) if error.is::<Forbidden>())
    }
}

#[derive(Debug, derive_more::Display)]
struct Forbidden(String);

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

impl Locator {
    /// Someone has asked for a cluster, so it is an error if there is none.
    pub(crate) fn is_given(&self) -> bool {
        *self != Self::default()
    }

    async fn config(&self) -> anyhow::Result<kube::Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..<_>::default() };
        let chosen = match (&self.kubeconfig, &self.context) {
            (Some(path), _) => match Kubeconfig::read_from(path) {
                Ok(read) => kube::Config::from_custom_kubeconfig(read, &options).await,
                Err(error) => Err(error),
            },
            (None, Some(_)) => kube::Config::from_kubeconfig(&options).await,
            (None, None) => {
                return kube::Config::infer().await.map_err(|error| anyhow!("{error}")).context(
                    "found no cluster: set KUBECONFIG, or run in a pod with a service account \
                     (`partywall local` needs neither)",
                );
            }
        };
        chosen.map_err(|error| anyhow!("cannot use the kubeconfig: {error}"))
    }
}

impl Cluster {
    /// Makes no call, so it succeeds while the API server is away.
    pub(crate) async fn connect(locator: &Locator) -> anyhow::Result<Self> {
        let mut config = locator.config().await?;
        // A write that is repeated minutes later is no longer wanted. Callers reconcile instead.
        config.default_retry = false;
        config.default_namespace = locator.namespace.clone().unwrap_or(config.default_namespace);
        config.connect_timeout = Some(TIMEOUT);
        config.read_timeout = Some(LONGEST_SILENCE);
        let client = config.try_into().context("cannot make a Kubernetes client")?;
        Ok(Self { client, locator: locator.clone() })
    }

    pub(crate) fn locator(&self) -> &Locator {
        &self.locator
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

/// Page by page, so that whole objects never pile up.
pub(super) async fn list_all<K, T>(
    api: &Api<K>,
    params: ListParams,
    mut project: impl FnMut(K) -> Option<T>,
) -> Result<Vec<T>, WriteError>
where
    K: Resource + Clone + Debug + DeserializeOwned,
{
    let (mut all, mut params) = (Vec::new(), params.limit(500));
    loop {
        let page = call(api.list(&params)).await?;
        all.extend(page.items.into_iter().filter_map(&mut project));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(all);
        }
    }
}

pub(super) async fn call<T>(
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T, WriteError> {
    match tokio::time::timeout(TIMEOUT, request).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(kube::Error::Api(status))) if status.code == 409 => Err(WriteError::Conflict),
        Ok(Err(kube::Error::Api(status))) if status.code == 403 => {
            Err(WriteError::Failed(anyhow::Error::msg(Forbidden(status.message))))
        }
        Ok(Err(kube::Error::Api(status))) => Err(WriteError::Failed(anyhow!(status.message))),
        Ok(Err(error)) => Err(WriteError::Failed(error.into())),
        Err(_) => Err(WriteError::Failed(anyhow!("no answer from the API server in {TIMEOUT:?}"))),
    }
}
