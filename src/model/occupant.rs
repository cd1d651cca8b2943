use strum::{Display, IntoStaticStr};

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
