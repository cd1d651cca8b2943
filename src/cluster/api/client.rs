//! The connection to the API server, and the guarded writes that go through it.

use std::{env, fmt::Debug, path::PathBuf, time::Duration};

use anyhow::{Context, anyhow};
use k8s_openapi::api::core::v1::Node;
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ObjectMeta, PatchParams, PostParams},
    client::retry::RetryPolicy,
    config::{KubeConfigOptions, Kubeconfig},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    call::{TIMEOUT, WriteError, call},
    proxy,
};
use crate::model::name;

const MANAGER: &str = "partywall";
/// A watch of a kind that ever changes gets a bookmark about every minute.
const LONGEST_SILENCE: Duration = Duration::from_secs(80);

// Which cluster, by the flags that every command takes.
#[derive(Clone, Debug, Default, PartialEq, Eq, clap::Args)]
pub(crate) struct Locator {
    /// The kubeconfig to use [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
    /// Where partywall runs [default: wherever its aggregator is, or the pod's or the context's]
    #[arg(short, long, global = true, value_name = "NS", value_parser = name::of_object)]
    pub namespace: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Cluster {
    pub(crate) client: Client,
    pub locator: Locator,
}

impl Locator {
    /// Someone has asked for a cluster, so it is an error if there is none.
    pub(crate) fn is_given(&self) -> bool {
        *self != Self::default()
    }

    /// Tells a kubeconfig that is broken from none at all.
    pub(crate) fn finds_a_kubeconfig() -> bool {
        match env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty()) {
            Some(paths) => env::split_paths(&paths).any(|path| path.is_file()),
            None => env::home_dir().is_some_and(|home| home.join(".kube/config").is_file()),
        }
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

    fn stated_proxy(&self) -> Option<String> {
        let read = self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from);
        proxy::stated_in(&read.ok()?, self.context.as_deref()).map(str::to_owned)
    }
}

impl Cluster {
    /// Makes no call, so it succeeds while the API server is away.
    pub(crate) async fn connect(locator: &Locator) -> anyhow::Result<Self> {
        let mut config = locator.config().await?;
        // A write that is repeated minutes later is no longer wanted. Callers reconcile instead.
        config.default_retry = false;
        config.default_namespace = locator.namespace.clone().unwrap_or(config.default_namespace);
        config.proxy_url = proxy::choose(
            &config.cluster_url,
            locator.stated_proxy().as_deref(),
            config.proxy_url.as_ref(),
        )?;
        config.connect_timeout = Some(TIMEOUT);
        config.read_timeout = Some(LONGEST_SILENCE);
        let client = config.try_into().context("cannot make a Kubernetes client")?;
        Ok(Self { client, locator: locator.clone() })
    }

    /// For long lists. It asks again for a page that is refused with 429, where the list would
    /// otherwise start over and add to the load.
    pub(crate) fn with_retries(&self) -> Self {
        let client = self.client.clone();
        let send = tower::service_fn(move |request| {
            let client = client.clone();
            async move { client.send(request).await.map_err(tower::BoxError::from) }
        });
        let retrying = tower::retry::Retry::new(RetryPolicy::server_retry(), send);
        Self { client: Client::new(retrying, self.namespace()), locator: self.locator.clone() }
    }

    pub(crate) fn namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// Replaces the object at the version that it names, or creates it if it names none.
    pub(crate) async fn swap<K>(api: &Api<K>, object: &K) -> Result<K, WriteError>
    where
        K: Resource + Clone + Debug + Serialize + DeserializeOwned,
    {
        let params = PostParams { field_manager: Some(MANAGER.to_owned()), dry_run: false };
        match object.resource_version() {
            Some(_) => call(api.replace(&object.name_any(), &params, object)).await,
            None => call(api.create(&params, object)).await,
        }
    }

    pub(crate) fn nodes(&self) -> Api<Node> {
        Api::all(self.client.clone())
    }
}

pub(crate) fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some(MANAGER.to_owned()), ..PatchParams::default() }
}

pub(crate) fn own_metadata(name: &str, version: Option<u64>) -> ObjectMeta {
    ObjectMeta {
        name: Some(name.to_owned()),
        labels: Some([("app.kubernetes.io/name".to_owned(), MANAGER.to_owned())].into()),
        resource_version: version.map(|version| version.to_string()),
        ..ObjectMeta::default()
    }
}

/// Versions of one kind are whole numbers that rise (KEP-5504). A snapshot may have none.
pub(crate) fn version_of(object: &impl Resource) -> u64 {
    object.meta().resource_version.as_ref().and_then(|text| text.parse().ok()).unwrap_or(0)
}

/// `spec.taints` is one atomic list, so an unguarded write could erase another owner's taint.
pub(crate) fn guarded(mut patch: Value, version: u64) -> Value {
    patch["metadata"]["resourceVersion"] = version.to_string().into();
    patch
}
