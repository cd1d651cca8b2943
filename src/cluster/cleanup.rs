//! Removing what the roles have written. Operators' own annotations stay.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, ListParams, Patch},
};
use serde_json::json;

use super::{
    Cluster, OwnNode, WriteError,
    client::{call, patch_params},
    lease, ledger, node,
    watch::UNFINISHED,
};
use crate::model::{Marks, marks::DIRECTIVE_ANNOTATION};

const WRITERS: &str =
    "app.kubernetes.io/name=partywall,app.kubernetes.io/component in (agent,aggregator)";
const CONFLICTS_IN_A_ROW: usize = 10;

impl Cluster {
    /// The agent and aggregator pods of our namespace that could still write. One on a node that
    /// is lost stays terminating for ever, so it is left out once its grace period is long over.
    pub(crate) async fn writers(&self) -> Result<Vec<String>> {
        let pods = Api::<Pod>::default_namespaced(self.client.clone());
        let all =
            ListParams::default().labels(WRITERS).fields(&format!("spec.nodeName!=,{UNFINISHED}"));
        let overdue = jiff::Timestamp::now() - jiff::SignedDuration::from_secs(30);
        let pods = call(pods.list_metadata(&all)).await?.into_iter();
        let alive = pods
            .filter(|pod| pod.metadata.deletion_timestamp.as_ref().is_none_or(|at| at.0 > overdue));
        Ok(alive.map(|pod| pod.name_any()).collect())
    }

    pub(crate) async fn marked_nodes(&self) -> Result<Vec<String>> {
        let (mut marked, mut params) = (Vec::new(), ListParams::default().limit(500));
        loop {
            let page = call(self.nodes().list(&params)).await?;
            let has_any = |it: &&_| node::has_marks(it) || has_directive(it);
            marked.extend(page.iter().filter(has_any).map(ResourceExt::name_any));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(marked);
            }
        }
    }

    pub(crate) async fn clean_node(&self, name: &str) -> Result<()> {
        let attempt = async || {
            let Some(node) = call(self.nodes().get_opt(name)).await? else { return Ok(()) };
            if has_directive(&self.write_marks(OwnNode(node), &Marks::default()).await?.0) {
                let patch = Patch::Merge(
                    json!({ "metadata": { "annotations": { DIRECTIVE_ANNOTATION: null } } }),
                );
                call(self.nodes().patch(name, &patch_params(), &patch)).await?;
            }
            Ok(())
        };
        let mut result = attempt().await;
        for _ in 1..CONFLICTS_IN_A_ROW {
            if matches!(result, Err(WriteError::Conflict)) {
                result = attempt().await;
            }
        }
        result.map_err(anyhow::Error::from).with_context(|| format!("cannot clean Node {name}"))
    }

    /// Returns those of the ledger and the Lease that were there.
    pub(crate) async fn delete_records(&self, dry_run: bool) -> Result<Vec<String>> {
        let params = DeleteParams { dry_run, ..DeleteParams::default() };
        let was_there = |result: kube::Result<()>| match result {
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(false),
            result => result.map(|()| true),
        };
        let ledger = call(async {
            was_there(self.config_maps().delete(ledger::NAME, &params).await.map(drop))
        });
        let lease =
            call(async { was_there(self.leases().delete(lease::NAME, &params).await.map(drop)) });
        let ledger = ledger.await?.then(|| format!("configmap/{}", ledger::NAME));
        Ok(ledger
            .into_iter()
            .chain(lease.await?.then(|| format!("lease/{}", lease::NAME)))
            .collect())
    }
}

/// Even one that this release cannot read.
fn has_directive(node: &k8s_openapi::api::core::v1::Node) -> bool {
    node.annotations().contains_key(DIRECTIVE_ANNOTATION)
}
