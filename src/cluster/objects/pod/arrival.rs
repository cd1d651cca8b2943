//! A pod that is made small while it is parsed, so that a page of a list never holds whole ones.

use std::sync::Arc;

use anyhow::{Error, Result, anyhow};
use k8s_openapi::api::core::v1 as k8s;
use kube::api::ObjectMeta;
use serde::Deserialize;

use super::fields::project;
use crate::rebalance::view::Pod;

#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = k8s::Pod)]
#[serde(from = "k8s::Pod")]
pub(crate) struct Arrival {
    /// As much as a watch needs.
    metadata: ObjectMeta,
    pod: Result<Option<Pod>, Arc<Error>>,
}

impl Arrival {
    pub(crate) fn pod(&self) -> Result<Option<Pod>> {
        self.pod.clone().map_err(|error| anyhow!("{error:#}"))
    }
}

impl From<k8s::Pod> for Arrival {
    fn from(whole: k8s::Pod) -> Self {
        let pod = project(&whole).map_err(Arc::new);
        let ObjectMeta { name, namespace, resource_version, .. } = whole.metadata;
        Self { metadata: ObjectMeta { name, namespace, resource_version, ..<_>::default() }, pod }
    }
}
