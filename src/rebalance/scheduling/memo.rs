use std::{cell::RefCell, hash::Hash, rc::Rc};

use crate::model::FastMap;

/// What takes a pass over every node, and is the same for many pods.
#[derive(smart_default::SmartDefault)]
pub(super) struct Memo<K, V>(RefCell<FastMap<K, Rc<V>>>);

impl<K: Eq + Hash, V> Memo<K, V> {
    pub(super) fn get(&self, key: K, work_out: impl FnOnce() -> V) -> Rc<V> {
        Rc::clone(self.0.borrow_mut().entry(key).or_insert_with(|| Rc::new(work_out())))
    }
}
