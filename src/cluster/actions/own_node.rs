//! An agent's own Node.

use futures::{Stream, StreamExt};
use k8s_openapi::api::core::v1::Node;
use kube::{ResourceExt, api::Patch, runtime::watcher::watch_object};

use super::events;
use crate::{
    cluster::{
        Cluster, WriteError,
        api::{call, guarded, patch_params, retried, version_of},
        objects::{node, patch},
    },
    detect::{NodeFacts, NodeOverrides, SavedBaselines, SavedVerdict},
    model::{
        Marks,
        marks::{self, Hardness},
    },
};

#[derive(Debug)]
pub(crate) struct OwnNode(pub(crate) Node);

impl OwnNode {
    pub(crate) fn version(&self) -> u64 {
        version_of(&self.0)
    }

    pub(crate) fn pool<'a>(&'a self, pool_label: Option<&'a str>) -> &'a str {
        node::pool(&self.0, pool_label).0
    }

    pub(crate) fn steering(&self) -> NodeOverrides {
        NodeOverrides {
            paused: node::is_paused(&self.0),
            is_quarantined_by_hand: (self.0.annotations())
                .contains_key(marks::QUARANTINE_ORDER_ANNOTATION),
            directive: node::directive(&self.0),
            soft_taint_is_hard: self.0.labels().contains_key(node::KARPENTER_POOL_LABEL),
            has_hard_taint: node::hardness(&self.0) == Some(Hardness::Hard),
        }
    }

    pub(crate) fn facts(&self) -> NodeFacts {
        NodeFacts {
            instance_type: node::instance_type(&self.0),
            rebaseline: node::request(&self.0, marks::REBASELINE_ANNOTATION),
        }
    }

    /// What an earlier agent left. If its annotation is lost, the labels still tell of a breach.
    pub(crate) fn saved_verdict(&self, spare_id: u64) -> SavedVerdict {
        node::saved_verdict(&self.0).unwrap_or_else(|| {
            let mut verdict = node::verdict(&self.0);
            if let Some(episode) = verdict.episode.as_mut().filter(|open| open.id.is_empty()) {
                episode.id = format!("{spare_id:016x}");
            }
            SavedVerdict::of(verdict)
        })
    }

    pub(crate) fn saved_baselines(&self) -> SavedBaselines {
        let annotation = self.0.annotations().get(marks::BASELINES_ANNOTATION);
        annotation.and_then(|text| SavedBaselines::parse(text)).unwrap_or_default()
    }

    pub(crate) fn is_marked_ok(&self) -> bool {
        self.0.labels().get(marks::ISOLATION_LABEL).is_some_and(|label| label == "ok")
            && node::hardness(&self.0).is_none()
    }

    pub(crate) fn event_of_pause(&self, seconds: f64) -> events::Event {
        events::of_pause(&self.0, seconds)
    }

    pub(crate) fn has(&self, wanted: &Marks) -> bool {
        patch::of_node(&self.0, wanted).is_none()
            && patch::of_status(&self.0, wanted, jiff::Timestamp::UNIX_EPOCH).is_none()
    }
}

impl Cluster {
    /// Never ends, and retries by itself. `None` while there is no such Node.
    pub(crate) fn watch_own_node(&self, name: &str) -> impl Stream<Item = Option<OwnNode>> + use<> {
        retried("its Node", watch_object(self.nodes(), name)).map(|node| node.map(OwnNode))
    }

    pub(crate) async fn own_node(&self, name: &str) -> Result<OwnNode, WriteError> {
        call(self.nodes().get(name)).await.map(OwnNode)
    }

    /// Writes only what differs, and only while the Node is still as it was read.
    pub(crate) async fn write_marks(
        &self,
        node: OwnNode,
        wanted: &Marks,
    ) -> Result<OwnNode, WriteError> {
        let (OwnNode(mut node), api, params) = (node, self.nodes(), patch_params());
        let name = node.name_any();
        let guard = |patch, node: &Node| guarded(patch, version_of(node));
        let mut news = Vec::new();
        let written = async {
            // By itself, so that the marks are set even where the baselines are refused.
            let mut saved = Ok(());
            if let Some(patch) = patch::of_baselines(&node, wanted) {
                match call(api.patch(&name, &params, &Patch::Merge(guard(patch, &node)))).await {
                    Ok(patched) => node = patched,
                    Err(WriteError::Conflict) => return Err(WriteError::Conflict),
                    Err(failure) => saved = Err(failure),
                }
            }
            if let Some(patch) = patch::of_marks(&node, wanted) {
                let event = events::of_taint(&node, wanted);
                node = call(api.patch(&name, &params, &Patch::Merge(guard(patch, &node)))).await?;
                news.extend(event);
            }
            if let Some(patch) = patch::of_status(&node, wanted, jiff::Timestamp::now()) {
                let event = events::of_condition(&node, wanted);
                let patch = Patch::Strategic(guard(patch, &node));
                node = call(api.patch_status(&name, &params, &patch)).await?;
                news.extend(event);
            }
            saved
        };
        let result = written.await;
        // No marks at all is the mode that adds nothing to the cluster.
        if wanted.isolation.is_some() {
            for event in news.iter().rev() {
                self.write_event("agent", event).await;
            }
        }
        result.map(|()| OwnNode(node))
    }
}
