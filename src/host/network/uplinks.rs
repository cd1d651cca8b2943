//! Which interfaces lead out of the node.

use super::files;
use crate::{host::source::Source, model::FastMap};

#[derive(Debug, Default)]
pub(super) struct Uplinks {
    /// Every interface of the node, as of the last reading.
    kinds: FastMap<String, Kind>,
    pub names: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    /// Such as a pod's veth, a bridge, a bond or a tunnel. A device carries what it sends.
    Virtual,
    Device,
    Ena,
}

impl Uplinks {
    /// `dev` is the node's list of interfaces.
    pub(super) fn update(&mut self, source: &mut impl Source, dev: &str) {
        let mut earlier = std::mem::take(&mut self.kinds);
        self.names.clear();
        for (name, _) in files::interfaces(dev) {
            let (name, kind) =
                earlier.remove_entry(name).unwrap_or_else(|| (name.to_owned(), kind(source, name)));
            if kind != Kind::Virtual {
                self.names.push(name.clone());
            }
            self.kinds.insert(name, kind);
        }
        // A node that is itself a container has no device.
        if self.names.is_empty() {
            let routes = source.read("proc/1/net/route").unwrap_or_default();
            self.names.extend(files::default_interface(&routes).map(str::to_owned));
        }
    }

    pub(super) fn of_ena(&self) -> impl Iterator<Item = &String> {
        self.names.iter().filter(|name| self.kinds.get(*name) == Some(&Kind::Ena))
    }

    /// A few may have come or gone since the node's list was read.
    pub(super) fn are_all_in(&self, dev: &str) -> bool {
        let shared = files::interfaces(dev).filter(|(name, _)| self.kinds.contains_key(*name));
        10 * shared.count() >= 9 * self.kinds.len()
    }
}

fn kind(source: &mut impl Source, name: &str) -> Kind {
    let Some(device) = source.attribute(&format!("sys/class/net/{name}/device/uevent")) else {
        return Kind::Virtual;
    };
    // Azure's synthetic interface also counts what its virtual function carries.
    if source.attribute(&format!("sys/class/net/{name}/master/device/uevent")).is_some() {
        return Kind::Virtual;
    }
    if device.lines().any(|line| line == "DRIVER=ena") { Kind::Ena } else { Kind::Device }
}
