//! The cgroups that stand where pods do, on a host without Kubernetes.

use serde::{Deserialize, Deserializer, de};

use super::values::Scalar;
use crate::config::values;

const MOST_ENTRIES: usize = 32;
const MOST_LEVELS: usize = 8;

/// It has exactly one of the two.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct TenantSettings {
    cgroup: Option<CgroupPattern>,
    preset: Option<Preset>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
enum Preset {
    Nomad,
    Docker,
    Podman,
    Systemd,
    Libvirt,
    E2b,
}

impl Preset {
    fn patterns(self) -> &'static [&'static str] {
        match self {
            Self::Nomad => &[
                // From Nomad 1.7, before it, and on cgroup v1.
                "nomad.slice/*.slice/*.scope",
                "nomad.slice/*.scope",
                "nomad/*",
                // Its Docker tasks run in Docker's own cgroups.
                "system.slice/docker-*.scope",
                "docker/*",
            ],
            Self::Docker => &["system.slice/docker-*.scope", "docker/*"],
            // Alone, in a pod, and with cgroupfs.
            Self::Podman => &[
                "machine.slice/libpod-*.scope",
                "machine.slice/machine-libpod_pod_*.slice",
                "libpod_parent/libpod-*",
            ],
            Self::Systemd => &["system.slice/*.service"],
            Self::Libvirt => &["machine.slice/machine-qemu*.scope", "machine/*.libvirt-qemu"],
            Self::E2b => &["e2b/sbx-*"],
        }
    }
}

impl TenantSettings {
    pub(crate) fn patterns(&self) -> impl Iterator<Item = CgroupPattern> {
        let ready_made = self.preset.into_iter().flat_map(Preset::patterns);
        ready_made.flat_map(|text| CgroupPattern::parse(text)).chain(self.cgroup.clone())
    }
}

/// A path below the cgroup mount. Each of its names may have one `*`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct CgroupPattern {
    pub names: Vec<NamePattern>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum NamePattern {
    Exact(String),
    Between { prefix: String, suffix: String },
}

impl NamePattern {
    pub(crate) fn matches(&self, name: &str) -> bool {
        match self {
            Self::Exact(exact) => name == exact,
            Self::Between { prefix, suffix } => {
                name.strip_prefix(prefix).is_some_and(|rest| rest.ends_with(suffix))
            }
        }
    }
}

impl CgroupPattern {
    fn parse(text: &str) -> Result<Self, String> {
        let path = text.strip_prefix("/sys/fs/cgroup/").unwrap_or(text).trim_matches('/');
        let name = |name: &str| match name.split_once('*') {
            _ if matches!(name, "" | "." | "..") => None,
            None => Some(NamePattern::Exact(name.to_owned())),
            Some((_, suffix)) if suffix.contains('*') => None,
            Some((prefix, suffix)) => {
                Some(NamePattern::Between { prefix: prefix.to_owned(), suffix: suffix.to_owned() })
            }
        };
        match path.split('/').map(name).collect::<Option<Vec<_>>>() {
            Some(names) if names.len() <= MOST_LEVELS => Ok(Self { names }),
            _ => Err(format!(
                "{text:?} is not a cgroup such as e2b/sbx-*, with up to {MOST_LEVELS} names and \
                 one * at most in each"
            )),
        }
    }

    /// The deepest cgroup that holds all that it matches. It is empty for the root.
    pub(crate) fn parent(&self) -> String {
        let above = self.names[..self.names.len() - 1].iter().map_while(|name| match name {
            NamePattern::Exact(name) => Some(name.as_str()),
            NamePattern::Between { .. } => None,
        });
        above.collect::<Vec<_>>().join("/")
    }
}

impl<'de> Deserialize<'de> for CgroupPattern {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Scalar(Self::parse))
    }
}

pub(super) fn entries<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<TenantSettings>, D::Error> {
    let entries: Vec<TenantSettings> = values::section(from)?;
    if entries.len() > MOST_ENTRIES {
        return Err(de::Error::custom(format!("there may be up to {MOST_ENTRIES} entries")));
    }
    if entries.iter().any(|entry| entry.cgroup.is_some() == entry.preset.is_some()) {
        return Err(de::Error::custom("each entry has either a cgroup or a preset"));
    }
    Ok(entries)
}

#[cfg(test)]
mod tests {
    use crate::config::Config;

    #[test]
    fn an_entry_that_cannot_be_meant_is_refused() {
        for (entry, words) in [
            ("{cgroup: 'a/*b*'}", "one * at most"),
            ("{cgroup: '../etc'}", "is not a cgroup"),
            ("{cgroup: /}", "is not a cgroup"),
            ("{preset: lxc}", "libvirt"),
            ("{preset: e2b, cgroup: a}", "either"),
            ("{}", "either"),
        ] {
            let error = format!("{:#}", Config::parse(&format!("tenants: [{entry}]")).unwrap_err());
            assert!(error.contains("tenants") && error.contains(words), "{error}");
        }
    }
}
