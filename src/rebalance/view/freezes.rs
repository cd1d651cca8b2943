use std::collections::BTreeMap;

use crate::model::{Code, Order, Refusal};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Freezes {
    /// There may be one, so nothing is begun.
    Unread,
    /// By pool. `None` stands for all.
    Read(BTreeMap<Option<String>, Order>),
}

impl Default for Freezes {
    fn default() -> Self {
        Self::Read(BTreeMap::new())
    }
}

impl Freezes {
    /// Without those that have ended.
    pub(crate) fn at(&self, unix_seconds: i64) -> Self {
        let mut in_force = self.clone();
        if let Self::Read(all) = &mut in_force {
            all.retain(|_, freeze| !freeze.is_over(unix_seconds));
        }
        in_force
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Option<&str>, &Order)> {
        let all = if let Self::Read(all) = self { Some(all) } else { None };
        all.into_iter().flatten().map(|(pool, freeze)| (pool.as_deref(), freeze))
    }

    /// The one that ends last.
    pub(crate) fn of_pool(&self, pool: &str) -> Option<&Order> {
        let own = self.iter().filter(|(its, _)| its.is_none_or(|its| its == pool));
        own.map(|(_, freeze)| freeze).max_by_key(|freeze| freeze.until.unwrap_or(i64::MAX))
    }

    /// Why nothing new is begun in that pool.
    pub(crate) fn refusal_in(&self, pool: &str) -> Option<Refusal> {
        if *self == Self::Unread {
            let reason = "ConfigMap partywall-freeze has not been read, so nothing is begun.";
            return Some(Refusal::new(Code::FreezeUnread, reason));
        }
        self.of_pool(pool).map(|freeze| Refusal::new(Code::Frozen, freeze.to_string()))
    }
}
