//! The connection to the API server, and the guarded writes that go through it.

use std::time::Duration;

use anyhow::{Context, anyhow};
use k8s_openapi::api::core::v1::Node;
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
};
use serde_json::{Value, json};

use crate::model::{Directive, marks::DIRECTIVE_ANNOTATION};

const TIMEOUT: Duration = Duration::from_secs(10);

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

impl Cluster {
    /// Makes no call, so it succeeds while the API server is away.
    pub(crate) async fn connect() -> anyhow::Result<Self> {
        let mut config = kube::Config::infer().await.map_err(|error| anyhow!("{error}")).context(
            "found no cluster: set KUBECONFIG, or run in a pod with a service account \
             (`partywall local` needs neither)",
        )?;
        // A write that is repeated minutes later is no longer wanted. Callers reconcile instead.
        config.default_retry = false;
        config.connect_timeout = Some(TIMEOUT);
        Ok(Self { client: config.try_into().context("cannot make a Kubernetes client")? })
    }

    /// Succeeds only while the Node is still at `version`.
    pub(crate) async fn set_directive(
        &self,
        node: &str,
        version: &str,
        directive: Option<&Directive>,
    ) -> Result<(), WriteError> {
        let annotations = json!({ DIRECTIVE_ANNOTATION: directive.map(Directive::annotation) });
        let patch = json!({ "metadata": { "annotations": annotations } });
        call(self.nodes().patch(node, &patch_params(), &Patch::Merge(guarded(patch, version))))
            .await
            .map(drop)
    }

    pub(super) fn nodes(&self) -> Api<Node> {
        Api::all(self.client.clone())
    }
}

pub(super) fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some("partywall".to_owned()), ..PatchParams::default() }
}

/// `spec.taints` is one atomic list, so an unguarded write could erase another owner's taint.
pub(super) fn guarded(mut patch: Value, version: &str) -> Value {
    patch["metadata"]["resourceVersion"] = version.into();
    patch
}

pub(super) async fn call<T>(
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T, WriteError> {
    match tokio::time::timeout(TIMEOUT, request).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(kube::Error::Api(status))) if status.is_conflict() => Err(WriteError::Conflict),
        Ok(Err(kube::Error::Api(status))) => Err(WriteError::Failed(anyhow!(status.message))),
        Ok(Err(error)) => Err(WriteError::Failed(error.into())),
        Err(_) => Err(WriteError::Failed(anyhow!("no answer from the API server in {TIMEOUT:?}"))),
    }
}
