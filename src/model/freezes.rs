use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize, Serializer};

use super::{Code, Moment, Order, Refusal};

/// The orders to begin nothing new.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Freezes {
    pub all: Option<Order>,
    pub pools: BTreeMap<String, Order>,
    /// There may be one, so nothing is begun.
    #[serde(skip)]
    pub is_unread: bool,
}

/// Each with its pool. `None` stands for all.
impl FromIterator<(Option<String>, Order)> for Freezes {
    fn from_iter<I: IntoIterator<Item = (Option<String>, Order)>>(orders: I) -> Self {
        let mut freezes = Self::default();
        for (pool, order) in orders {
            match pool {
                Some(pool) => _ = freezes.pools.insert(pool, order),
                None => freezes.all = Some(order),
            }
        }
        freezes
    }
}

impl Freezes {
    /// Without those that have ended.
    pub(crate) fn at(&self, unix_seconds: i64) -> Self {
        let mut in_force = self.clone();
        in_force.all.take_if(|order| order.is_over(unix_seconds));
        in_force.pools.retain(|_, order| !order.is_over(unix_seconds));
        in_force
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Option<&str>, &Order)> {
        let of_pools = self.pools.iter().map(|(pool, order)| (Some(&**pool), order));
        self.all.iter().map(|order| (None, order)).chain(of_pools)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    /// The one that ends last.
    pub(crate) fn of_pool(&self, pool: &str) -> Option<&Order> {
        let own = self.all.iter().chain(self.pools.get(pool));
        own.max_by_key(|order| order.until.unwrap_or(i64::MAX))
    }

    /// Why nothing new is begun in that pool.
    pub(crate) fn refusal_in(&self, pool: &str) -> Option<Refusal> {
        if self.is_unread {
            let reason = "ConfigMap partywall-freeze has not been read, so nothing is begun.";
            return Some(Refusal::new(Code::FreezeUnread, reason));
        }
        self.of_pool(pool).map(|freeze| Refusal::new(Code::Frozen, freeze.to_string()))
    }

    /// The same, with when it ends.
    pub(crate) fn wait_in(&self, pool: &str, now: Moment) -> Option<Refusal> {
        let why = self.refusal_in(pool)?;
        let until = self.of_pool(pool).and_then(|freeze| freeze.until);
        let seconds = until.and_then(|it| u64::try_from(it.checked_sub(now.unix_seconds())?).ok());
        Some(Refusal { ends_in: seconds.map(Duration::from_secs), ..why })
    }

    /// As the commands print them.
    pub(crate) fn serialize_as_a_list<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Freeze<'a> {
            pool: Option<&'a str>,
            #[serde(flatten)]
            order: &'a Order,
        }
        to.collect_seq(self.iter().map(|(pool, order)| Freeze { pool, order }))
    }
}
