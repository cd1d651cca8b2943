//! The executor's commands become calls.

use kube::api::{Patch, PatchParams};
use serde_json::json;

use crate::{
    cluster::{
        Cluster, WriteError,
        api::{answer, call, guarded, patch_params, version_of},
    },
    model::{Code, Directive, Marks, Refusal, marks::DIRECTIVE_ANNOTATION},
    rebalance::{Answer, Command, NodeRef},
};

impl Cluster {
    /// `may_act` is asked just before an eviction or a surge, since the reads that precede it take time.
    pub(crate) async fn perform(
        &self,
        command: &Command,
        may_act: impl Fn() -> bool,
    ) -> Result<Answer, WriteError> {
        match command {
            Command::SaveLedger { text, version } => {
                match self.write_ledger(text, *version).await {
                    Err(error) if error.is_forbidden() => {
                        let reason =
                            format!("The API server refused: {}.", anyhow::Error::from(error));
                        Ok(Answer::Denied(Refusal::new(Code::Forbidden, reason)))
                    }
                    result => result.map(Answer::Saved),
                }
            }
            Command::SetDirective { node, directive, .. } => {
                self.set_directive(node, directive.as_ref(), patch_params()).await
            }
            Command::TryDirective { node, directive } => {
                self.set_directive(node, directive.as_ref(), patch_params().dry_run()).await
            }
            Command::RemoveMarks { node, .. } => self.remove_marks(node).await,
            Command::EndOrder { node, kind, .. } => self.end_order(node, *kind).await,
            Command::LabelGameServer { pod, cause } => {
                self.label_game_server(&pod.namespace, &pod.name, cause.as_deref()).await
            }
            Command::Evict(eviction) => self.evict(eviction, may_act).await,
            Command::Surge(eviction, edit) => match self.clear_the_way(eviction, may_act).await {
                Ok(()) => self.edit_template(edit, false).await,
                Err(answer) => Ok(answer),
            },
            Command::UndoSurge(edit) => self.edit_template(edit, true).await,
            Command::Resize(edit) => self.resize(edit).await,
            Command::RequestReplacement(request) => self.request_replacement(request).await,
            Command::WithdrawReplacement { node, node_claim } => {
                self.withdraw_replacement(node, node_claim.as_deref()).await
            }
            Command::CreatePlaceholder(placeholder) => self.create_placeholder(placeholder).await,
            Command::DeletePlaceholder { name, uid } => self.delete_placeholder(name, uid).await,
        }
    }

    async fn set_directive(
        &self,
        node: &NodeRef,
        directive: Option<&Directive>,
        params: PatchParams,
    ) -> Result<Answer, WriteError> {
        let annotations = json!({ DIRECTIVE_ANNOTATION: directive.map(Directive::annotation) });
        let patch = guarded(json!({ "metadata": { "annotations": annotations } }), node.version);
        let answer = answer(self.nodes().patch(&node.name, &params, &Patch::Merge(patch))).await?;
        // A refusal can come before the check of the version. It frees the node's slot, which is
        // wrong if an earlier leader's write has arrived and this replica has not seen that yet.
        if let Answer::Denied(_) = answer
            && let Ok(live) = call(self.nodes().get_metadata(&node.name)).await
            && version_of(&live) != node.version
        {
            return Ok(Answer::Outdated);
        }
        Ok(answer)
    }

    pub(crate) async fn cordon(&self, node: &str) -> Result<(), WriteError> {
        let patch = Patch::Merge(json!({ "spec": { "unschedulable": true } }));
        call(self.nodes().patch(node, &patch_params(), &patch)).await.map(drop)
    }

    async fn remove_marks(&self, node: &NodeRef) -> Result<Answer, WriteError> {
        let live = self.own_node(&node.name).await?;
        if live.version() != node.version {
            return Err(WriteError::Conflict);
        }
        self.write_marks(live, &Marks::default()).await.map(|_| Answer::Done)
    }
}
