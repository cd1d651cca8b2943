use serde::Serialize;
use strum::{Display, EnumString, IntoStaticStr};

/// What places work on a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Display, EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Platform {
    #[default]
    Kubernetes,
    Nomad,
    /// Nothing that partywall can call. It tells the receivers of `notify`.
    Standalone,
}

impl Platform {
    pub(crate) fn occupant(self) -> Occupant {
        match self {
            Self::Kubernetes => Occupant::Pod,
            Self::Nomad | Self::Standalone => Occupant::Tenant,
        }
    }

    /// partywall knows what runs on each node, and has a Node object to hand to a replacer.
    pub(crate) fn has_pods_and_nodes(self) -> bool {
        self == Self::Kubernetes
    }

    /// Its scheduler can be asked to move all of a node's work.
    pub(crate) fn drains_whole_nodes(self) -> bool {
        self == Self::Nomad
    }

    /// How a person keeps new work off a node.
    pub(crate) fn how_to_close(self, node: &str) -> String {
        match self {
            Self::Kubernetes => format!("kubectl cordon {node}"),
            Self::Nomad => "nomad node eligibility -disable, with its id".to_owned(),
            Self::Standalone => "take it out of your scheduler".to_owned(),
        }
    }

    pub(crate) fn how_to_open(self, node: &str) -> String {
        match self {
            Self::Kubernetes => format!("kubectl uncordon {node}"),
            Self::Nomad => "nomad node eligibility -enable, with its id".to_owned(),
            Self::Standalone => "put it back in your scheduler".to_owned(),
        }
    }

    pub(crate) fn how_to_find_the_agent(self, node: &str) -> String {
        match self {
            Self::Kubernetes => format!(
                "kubectl get pods -A -l app.kubernetes.io/name=partywall --field-selector \
                 spec.nodeName={node}"
            ),
            Self::Nomad | Self::Standalone => format!("read its log on {node}"),
        }
    }
}

/// What has come of a quarantine in a scheduler that drains whole nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum SchedulerStatus {
    Ineligible,
    Draining,
    /// Its services run elsewhere.
    Drained,
    /// Its drain has stopped a service that has not started again.
    Stranded,
    /// An operator has changed the node since, so it is theirs.
    Overruled,
}

impl SchedulerStatus {
    pub(crate) fn in_words(self) -> &'static str {
        match self {
            Self::Ineligible => "ineligible in Nomad",
            Self::Draining => "draining in Nomad",
            Self::Drained => "drained in Nomad",
            Self::Stranded => "a service is down in Nomad",
            Self::Overruled => "overruled in Nomad",
        }
    }
}

/// What shares a node with others of its kind. The causes and keys say "pod" for both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Occupant {
    #[default]
    Pod,
    /// A cgroup that the config names, on a host without Kubernetes.
    Tenant,
}

impl Occupant {
    pub(crate) fn capitalised(self) -> &'static str {
        match self {
            Self::Pod => "Pod",
            Self::Tenant => "Tenant",
        }
    }
}
