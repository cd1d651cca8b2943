//! The domains of a node label, numbered, so that rules over thousands of nodes compare no text.

use super::node_info::NodeInfo;
use crate::model::FastMap;

pub(super) struct Topology<'a> {
    /// The label's values.
    pub domains: Vec<&'a str>,
    by_host: Vec<Option<u32>>,
}

impl<'a> Topology<'a> {
    pub(super) fn of(key: &str, hosts: &[NodeInfo<'a>]) -> Self {
        let (mut domains, mut numbers) = (Vec::new(), FastMap::default());
        let number = |host: &NodeInfo<'a>| {
            let value = host.node.labels.get(key)?;
            Some(*numbers.entry(value).or_insert_with(|| {
                domains.push(value);
                domains.len() as u32 - 1
            }))
        };
        Self { by_host: hosts.iter().map(number).collect(), domains }
    }

    /// `None` for a host without the label.
    pub(super) fn domain(&self, host: usize) -> Option<usize> {
        self.by_host[host].map(|domain| domain as usize)
    }
}
