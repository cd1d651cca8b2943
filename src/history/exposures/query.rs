//! An owner's question, and its answer.

use std::{cmp::Reverse, str::FromStr};

use serde::Serialize;

use super::exposure::Exposure;
use crate::{
    history::{coverage::Reach, period::Period},
    model::name,
    rebalance::view::{Pod, TopOwner},
};

/// As kubectl and Agones abbreviate them.
const SHORT_KINDS: [(&str, &str); 9] = [
    ("cj", "cronjob"),
    ("deploy", "deployment"),
    ("ds", "daemonset"),
    ("flt", "fleet"),
    ("gs", "gameserver"),
    ("po", "pod"),
    ("rc", "replicationcontroller"),
    ("rs", "replicaset"),
    ("sts", "statefulset"),
];

/// A pod, or something that owns pods.
#[derive(Clone, Debug, Default, PartialEq, Eq, derive_more::Display)]
#[display("{kind}/{namespace}/{name}")]
pub(crate) struct WorkloadName {
    /// As kubectl takes it: in any case, short or plural, and perhaps with its group.
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct WorkloadQuery {
    pub workload: WorkloadName,
    pub period: Period,
    pub pool: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct WorkloadHistory {
    /// Newest first. One that lies partly in the period counts whole.
    pub exposures: Vec<Exposure>,
    /// Of them all. `None` if none was measured.
    pub lost_seconds: Option<f64>,
    pub running_pods: u32,
    /// Those of them whose node is silent or unknown, so that harm could go unseen.
    pub unwatched_pods: u32,
    /// Why it will not outlive the replica that answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_stored: Option<String>,
    #[serde(flatten)]
    pub reach: Reach,
}

impl WorkloadHistory {
    pub(crate) fn of(mut exposures: Vec<Exposure>) -> Self {
        exposures.sort_by_key(|it| Reverse(it.began));
        Self { lost_seconds: Exposure::lost_in_all(&exposures), exposures, ..Self::default() }
    }
}

impl WorkloadQuery {
    pub(crate) fn includes(&self, exposure: &Exposure) -> bool {
        let owners = exposure.controller.iter().chain([&exposure.workload]);
        self.period.overlaps(exposure.began, Some(exposure.until))
            && self.pool.as_ref().is_none_or(|pool| *pool == exposure.pool)
            && self.workload.is_one_of(&exposure.pod, owners)
    }
}

impl WorkloadName {
    pub(crate) fn of(owner: &TopOwner) -> Self {
        let (namespace, name) = owner.name.split_once('/').unwrap_or_default();
        let kind = owner.kind.to_lowercase();
        Self { kind, namespace: namespace.to_owned(), name: name.to_owned() }
    }

    pub(crate) fn has(&self, pod: &Pod) -> bool {
        *pod.namespace == self.namespace
            && self.is_one_of(&pod.full_name(), pod.direct_owner().iter().chain([&pod.top_owner()]))
    }

    fn is_one_of<'a>(&self, pod: &str, mut owners: impl Iterator<Item = &'a TopOwner>) -> bool {
        self.is("Pod", pod) || owners.any(|owner| self.is(&owner.kind, &owner.name))
    }

    /// Only an operator's `kind` has a group.
    fn is(&self, kind: &str, full_name: &str) -> bool {
        if full_name.split_once('/') != Some((&self.namespace, &self.name)) {
            return false;
        }
        let [wanted, kind] = [&self.kind, kind].map(str::to_lowercase);
        let [(wanted, wanted_group), (kind, group)] =
            [&wanted, &kind].map(|it| it.split_once('.').unwrap_or((it, "")));
        let is_that_kind = SHORT_KINDS.contains(&(wanted, kind))
            || wanted.strip_prefix(kind).is_some_and(|rest| ["", "s", "es"].contains(&rest));
        is_that_kind && (wanted_group.is_empty() || group.is_empty() || wanted_group == group)
    }
}

impl FromStr for WorkloadName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let [kind, namespace, name] = text.split('/').collect::<Vec<_>>()[..] else {
            return Err("write a workload as KIND/NAMESPACE/NAME, such as job/ci/build-7");
        };
        Ok(Self {
            kind: name::of_object(&kind.to_lowercase())?,
            namespace: name::of_object(namespace)?,
            name: name::of_object(name)?,
        })
    }
}
