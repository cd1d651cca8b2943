//! The domains of a node label, numbered, so that rules over thousands of nodes compare no text.

use std::{cell::RefCell, hash::Hash, rc::Rc};

use super::{FastMap, census::Host};

pub(super) struct Topology<'a> {
    /// The label's values.
    pub domains: Vec<&'a str>,
    by_host: Vec<Option<u32>>,
}

impl<'a> Topology<'a> {
    pub(super) fn of(key: &str, hosts: &[Host<'a>]) -> Self {
        let (mut domains, mut numbers) = (Vec::new(), FastMap::default());
        let number = |host: &Host<'a>| {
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

/// What takes a pass over every node, and is the same for many pods.
pub(super) struct Memo<K, V>(RefCell<FastMap<K, Rc<V>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<K: Eq + Hash, V> Memo<K, V> {
    pub(super) fn get(&self, key: K, work_out: impl FnOnce() -> V) -> Rc<V> {
        Rc::clone(self.0.borrow_mut().entry(key).or_insert_with(|| Rc::new(work_out())))
    }
}
