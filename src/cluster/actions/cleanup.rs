//! Removing what the roles have written. Operators' own annotations stay.

use anyhow::{Context, Result, anyhow, bail};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    ResourceExt,
    api::{DeleteParams, ListParams, Patch},
};
use serde_json::json;

use crate::{
    cluster::{
        Blob, Cluster, OwnNode, WriteError,
        api::{call, key_of, list_all, patch_params, version_of},
        objects::node,
        storage::{freeze, lease, ledger},
    },
    model::{Marks, marks::DIRECTIVE_ANNOTATION},
    rebalance::{Answer, NodeRef},
};

const CONFLICTS_IN_A_ROW: usize = 10;

impl Cluster {
    /// The agent and aggregator pods that could still write, as `namespace/name`. One on a node that
    /// is lost stays terminating for ever, so it is left out once its grace period is long over.
    pub(crate) async fn writers(&self) -> Result<Vec<String>> {
        let overdue = jiff::Timestamp::now() - jiff::SignedDuration::from_secs(30);
        let is_alive = |pod: &&Pod| {
            pod.spec.as_ref().is_some_and(|spec| spec.node_name.is_some())
                && pod.metadata.deletion_timestamp.as_ref().is_none_or(|at| at.0 > overdue)
        };
        Ok(self.role_pods("agent,aggregator").await?.iter().filter(is_alive).map(key_of).collect())
    }

    pub(crate) async fn marked_nodes(&self) -> Result<Vec<String>> {
        let has_ours = |it: &_| {
            node::has_marks(it) || has_directive(it) || node::has_the_replacement_condition(it)
        };
        let marked = |it| has_ours(&it).then(|| it.name_any());
        Ok(list_all(&self.nodes(), ListParams::default(), marked).await?)
    }

    pub(crate) async fn clean_node(&self, name: &str) -> Result<()> {
        let attempt = async || {
            let Some(node) = call(self.nodes().get_opt(name)).await? else { return Ok(()) };
            if node::has_the_replacement_condition(&node) {
                let (name, uid, version) = (name.to_owned(), String::new(), version_of(&node));
                return match self
                    .withdraw_replacement(&NodeRef { name, uid, version }, None)
                    .await?
                {
                    Answer::Denied(why) => Err(WriteError::Failed(anyhow!(why.reason))),
                    // The Node has changed either way, so the rest takes another attempt.
                    _ => Err(WriteError::Conflict),
                };
            }
            if has_directive(&self.write_marks(OwnNode(node), &Marks::default()).await?.0) {
                let patch = Patch::Merge(
                    json!({ "metadata": { "annotations": { DIRECTIVE_ANNOTATION: null } } }),
                );
                call(self.nodes().patch(name, &patch_params(), &patch)).await?;
            }
            Ok(())
        };
        let result = despite_conflicts(attempt).await;
        result.map_err(anyhow::Error::from).with_context(|| format!("cannot clean Node {name}"))
    }

    /// Returns each as `gameserver/NAMESPACE/NAME`.
    pub(crate) async fn clean_game_servers(&self, dry_run: bool) -> Result<Vec<String>> {
        let mut cleaned = Vec::new();
        for (namespace, name) in self.labelled_game_servers().await? {
            if !dry_run
                && let Answer::Denied(why) = self.label_game_server(&namespace, &name, None).await?
            {
                bail!(why.reason);
            }
            cleaned.push(format!("gameserver/{namespace}/{name}"));
        }
        Ok(cleaned)
    }

    /// Returns each as `nodeclaim/NAME`. Without the right to list them, partywall has changed none.
    pub(crate) async fn clean_node_claims(&self, dry_run: bool) -> Result<Vec<String>> {
        let names = match self.requested_node_claims().await {
            Err(error) if error.is_forbidden() => Vec::new(),
            listed => listed?,
        };
        let cleaned = names.iter().map(|name| format!("nodeclaim/{name}")).collect();
        if dry_run {
            return Ok(cleaned);
        }
        for name in &names {
            let attempt = async || match self.set_drift(name, false).await? {
                Answer::Denied(why) => Err(WriteError::Failed(anyhow!(why.reason))),
                // Karpenter keeps writing its status.
                Answer::Outdated => Err(WriteError::Conflict),
                Answer::Done | Answer::Saved(_) | Answer::Unknown(_) => Ok(()),
            };
            match despite_conflicts(attempt).await {
                Err(WriteError::Conflict) => bail!("NodeClaim {name} had just changed; try again"),
                result => result?,
            }
        }
        Ok(cleaned)
    }

    /// Returns each ConfigMap and Lease that was there.
    pub(crate) async fn delete_records(
        &self,
        observes: bool,
        dry_run: bool,
    ) -> Result<Vec<String>> {
        let params = DeleteParams { dry_run, ..DeleteParams::default() };
        let was_there = |result: kube::Result<()>| match result {
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(false),
            result => result.map(|()| true),
        };
        let of_observers =
            [freeze::NAME, Blob::HISTORY.name, Blob::EXPOSURES.name, Blob::NOTICES.name];
        let mut deleted = Vec::new();
        for name in [ledger::NAME].iter().chain(if observes { &[][..] } else { &of_observers }) {
            let deletion = async { self.config_maps().delete(name, &params).await.map(drop) };
            if call(async { was_there(deletion.await) }).await? {
                deleted.push(format!("configmap/{name}"));
            }
        }
        let deletion = async { self.leases().delete(lease::NAME, &params).await.map(drop) };
        if !observes && call(async { was_there(deletion.await) }).await? {
            deleted.push(format!("lease/{}", lease::NAME));
        }
        Ok(deleted)
    }
}

/// Even one that this release cannot read.
fn has_directive(node: &k8s_openapi::api::core::v1::Node) -> bool {
    node.annotations().contains_key(DIRECTIVE_ANNOTATION)
}

async fn despite_conflicts(
    attempt: impl AsyncFn() -> Result<(), WriteError>,
) -> Result<(), WriteError> {
    let mut result = attempt().await;
    for _ in 1..CONFLICTS_IN_A_ROW {
        if matches!(result, Err(WriteError::Conflict)) {
            result = attempt().await;
        }
    }
    result
}
