//! The executor's commands become calls.

use kube::api::Patch;
use serde_json::json;

use super::{
    Cluster, WriteError,
    call::call,
    client::{guarded, patch_params},
};
use crate::{
    model::{Directive, Marks, marks::DIRECTIVE_ANNOTATION},
    rebalance::execute::{Answer, Command, NodeRef},
};

impl Cluster {
    /// `may_act` is asked just before an eviction, since the reads that precede it take time.
    pub(crate) async fn perform(
        &self,
        command: &Command,
        may_act: impl Fn() -> bool,
    ) -> Result<Answer, WriteError> {
        match command {
            Command::Record { ledger, version } => {
                self.write_ledger(ledger, *version).await.map(Answer::Recorded)
            }
            Command::Direct { node, directive, .. } => self.direct(node, directive.as_ref()).await,
            Command::Unmark { node, .. } => self.unmark(node).await,
            Command::Evict(eviction) => self.evict(eviction, may_act).await,
            Command::Hold(placeholder) => self.create_placeholder(placeholder).await,
            Command::Vacate { name, uid } => self.delete_placeholder(name, uid).await,
        }
    }

    async fn direct(
        &self,
        node: &NodeRef,
        directive: Option<&Directive>,
    ) -> Result<Answer, WriteError> {
        let annotations = json!({ DIRECTIVE_ANNOTATION: directive.map(Directive::annotation) });
        let patch = guarded(json!({ "metadata": { "annotations": annotations } }), node.version);
        call(self.nodes().patch(&node.name, &patch_params(), &Patch::Merge(patch))).await?;
        Ok(Answer::Done)
    }

    pub(crate) async fn cordon(&self, node: &str) -> Result<(), WriteError> {
        let patch = Patch::Merge(json!({ "spec": { "unschedulable": true } }));
        call(self.nodes().patch(node, &patch_params(), &patch)).await.map(drop)
    }

    async fn unmark(&self, node: &NodeRef) -> Result<Answer, WriteError> {
        let live = self.own_node(&node.name).await?;
        if live.version() != node.version {
            return Err(WriteError::Conflict);
        }
        self.write_marks(live, &Marks::default()).await.map(|_| Answer::Done)
    }
}
