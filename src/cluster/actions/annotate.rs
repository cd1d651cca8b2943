//! An operator's annotations on Nodes.

use anyhow::Result;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::{
    Api,
    api::{ListParams, Patch, PostParams},
};
use serde_json::{Value, json};

use crate::{
    cluster::{
        Cluster, WriteError,
        api::{answer, call, guarded, list_all, patch_params},
    },
    model::{OrderKind, marks::PAUSE_ANNOTATION},
    rebalance::{Answer, NodeRef},
};

/// A key, with `None` to remove it.
pub(crate) type Annotation = (&'static str, Option<String>);

impl Cluster {
    pub(crate) async fn annotate(&self, node: &str, annotations: &[Annotation]) -> Result<()> {
        let patch = Patch::Merge(patch_of(annotations.iter().cloned()));
        Ok(call(self.nodes().patch(node, &patch_params(), &patch)).await.map(drop)?)
    }

    pub(crate) async fn nodes_with(&self, selector: &str) -> Result<Vec<String>> {
        Ok(list_all(&self.nodes(), ListParams::default().labels(selector), |it| it.metadata.name)
            .await?)
    }

    /// Unless it has just been renewed.
    pub(crate) async fn end_order(
        &self,
        node: &NodeRef,
        kind: OrderKind,
    ) -> Result<Answer, WriteError> {
        let patch = Patch::Merge(guarded(patch_of(removal_of(kind)), node.version));
        answer(self.nodes().patch(&node.name, &patch_params(), &patch)).await
    }

    /// As `kubectl auth whoami` has it.
    pub(crate) async fn user(&self) -> Option<String> {
        let reviews = Api::<SelfSubjectReview>::all(self.client.clone());
        let review = call(reviews.create(&PostParams::default(), &<_>::default())).await.ok()?;
        review.status?.user_info?.username
    }
}

pub(crate) fn removal_of(kind: OrderKind) -> impl Iterator<Item = Annotation> {
    let pause = (kind == OrderKind::Pause).then_some(PAUSE_ANNOTATION);
    kind.annotation().into_iter().chain(pause).map(|key| (key, None))
}

fn patch_of(annotations: impl Iterator<Item = Annotation>) -> Value {
    json!({ "metadata": { "annotations": annotations.collect::<Value>() } })
}
