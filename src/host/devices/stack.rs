//! Which devices rest on which: partitions, md, dm and NVMe multipath.

use std::collections::{BTreeMap, BTreeSet};

use super::names::{has_driver, is_virtual, multipath_head, sys_block, whole_disk};
use crate::host::source::Source;

/// Each device, with those directly below it.
#[derive(Debug)]
pub(super) struct Stack(BTreeMap<String, Vec<String>>);

impl Stack {
    pub(super) fn read(source: &mut impl Source, names: &BTreeSet<&str>) -> Self {
        let mut below: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for &name in names {
            let lower = match whole_disk(name).filter(|whole| names.contains(whole)) {
                Some(whole) => vec![whole.to_owned()],
                None if name.starts_with("loop") => Vec::new(),
                None => source.list(&format!("{}/slaves", sys_block(name)), |_| true),
            };
            below.entry(name.to_owned()).or_default().extend(lower);
            if let Some(head) = multipath_head(name)
                && !is_partition(name, names)
            {
                below.entry(head).or_default().push(name.to_owned());
            }
        }
        Self(below)
    }

    pub(super) fn is_leaf(&self, name: &str) -> bool {
        !is_virtual(name) && self.0.get(name).is_none_or(Vec::is_empty)
    }

    /// The only disk, or the only one with partitions. A volume is formatted whole.
    pub(super) fn boot_disk(&self) -> Option<&str> {
        let names = || self.0.keys().map(String::as_str);
        let is_disk = |name: &&str| self.is_leaf(name) && !has_driver(name, &["nbd", "rbd"]);
        let disks: BTreeSet<_> = names().filter(is_disk).collect();
        let partitioned: BTreeSet<_> =
            names().filter_map(whole_disk).filter(|whole| disks.contains(whole)).collect();
        [disks, partitioned].into_iter().find(|set| set.len() == 1)?.pop_first()
    }

    /// `name` and everything that it rests on.
    pub(super) fn down_from<'a>(&'a self, name: &'a str) -> BTreeSet<&'a str> {
        let (mut reached, mut next) = (BTreeSet::new(), vec![name]);
        while let Some(name) = next.pop() {
            if reached.insert(name) {
                next.extend(self.0.get(name).into_iter().flatten().map(String::as_str));
            }
        }
        reached
    }
}

pub(super) fn is_partition(name: &str, names: &BTreeSet<&str>) -> bool {
    whole_disk(name).is_some_and(|whole| names.contains(whole))
}
