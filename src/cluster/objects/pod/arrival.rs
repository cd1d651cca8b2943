//! A pod that is made small while it is parsed, so that a page of a list never holds whole ones.

use std::{borrow::Cow, sync::Arc};

use anyhow::{Error, Result, anyhow};
use k8s_openapi::api::core::v1 as k8s;
use kube::{Resource, api::ObjectMeta};
use serde::Deserialize;

use super::fields::project;
use crate::rebalance::view::Pod;

#[derive(Clone, Debug, Deserialize)]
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

impl Resource for Arrival {
    type DynamicType = ();
    type Scope = <k8s::Pod as Resource>::Scope;

    fn kind(of: &()) -> Cow<'_, str> {
        k8s::Pod::kind(of)
    }

    fn group(of: &()) -> Cow<'_, str> {
        k8s::Pod::group(of)
    }

    fn version(of: &()) -> Cow<'_, str> {
        k8s::Pod::version(of)
    }

    fn plural(of: &()) -> Cow<'_, str> {
        k8s::Pod::plural(of)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
