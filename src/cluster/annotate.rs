//! An operator's annotations on Nodes.

use anyhow::Result;
use kube::api::Patch;
use serde_json::json;

use super::{Cluster, call::call, client::patch_params};

impl Cluster {
    /// `None` removes it.
    pub(crate) async fn annotate(&self, node: &str, key: &str, value: Option<&str>) -> Result<()> {
        let patch = Patch::Merge(json!({ "metadata": { "annotations": { key: value } } }));
        Ok(call(self.nodes().patch(node, &patch_params(), &patch)).await.map(drop)?)
    }
}
