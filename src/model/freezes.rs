use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize, Serializer};

use super::{Code, Moment, Order, Refusal};

/// The orders to begin nothing new.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Freezes {
    pub all: Option<Order>,
    pub pools: BTreeMap<String, Order>,
    /// Those with a start, each after its pool. They are apart, so that a freeze for now cancels none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scheduled: Vec<(Option<String>, Order)>,
    /// There may be one, so nothing is begun.
    #[serde(skip)]
    pub is_unread: bool,
}

/// Each with its pool. `None` stands for all.
impl FromIterator<(Option<String>, Order)> for Freezes {
    fn from_iter<I: IntoIterator<Item = (Option<String>, Order)>>(orders: I) -> Self {
        let mut freezes = Self::default();
        orders.into_iter().for_each(|(pool, order)| freezes.set(pool, order));
        freezes
    }
}

/// Which freezes to end.
#[derive(Clone, Debug)]
pub(crate) struct Thaw {
    /// Empty for those of any pool, and of all.
    pub pools: Vec<String>,
    /// Those that are still to begin, and not those that have.
    pub later: bool,
}

impl Thaw {
    pub(crate) fn ends(&self, pool: Option<&str>, order: &Order, unix_seconds: i64) -> bool {
        let is_named = self.pools.iter().any(|named| Some(&**named) == pool);
        (self.pools.is_empty() || is_named) && order.has_begun(unix_seconds) != self.later
    }
}

impl Freezes {
    /// In place of the one of that pool which likewise has a start, or has none.
    pub(crate) fn set(&mut self, pool: Option<String>, order: Order) {
        match pool {
            _ if order.from.is_some() => {
                self.scheduled.retain(|(other, _)| *other != pool);
                self.scheduled.push((pool, order));
            }
            Some(pool) => _ = self.pools.insert(pool, order),
            None => self.all = Some(order),
        }
    }

    pub(crate) fn retain(&mut self, is_kept: impl Fn(Option<&str>, &Order) -> bool) {
        self.all.take_if(|order| !is_kept(None, order));
        self.pools.retain(|pool, order| is_kept(Some(pool), order));
        self.scheduled.retain(|(pool, order)| is_kept(pool.as_deref(), order));
    }

    /// Those in force.
    pub(crate) fn at(&self, unix_seconds: i64) -> Self {
        self.only(|order| order.has_begun(unix_seconds) && !order.is_over(unix_seconds))
    }

    /// Those that are still to begin.
    pub(crate) fn after(&self, unix_seconds: i64) -> Self {
        self.only(|order| !order.has_begun(unix_seconds))
    }

    pub(crate) fn not_over_at(&self, unix_seconds: i64) -> Self {
        self.only(|order| !order.is_over(unix_seconds))
    }

    /// Those that also stop quarantines.
    pub(crate) fn whole(&self) -> Self {
        self.only(|order| !order.only_moves)
    }

    fn only(&self, is_kept: impl Fn(&Order) -> bool) -> Self {
        let mut kept = self.clone();
        kept.retain(|_, order| is_kept(order));
        kept
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Option<&str>, &Order)> {
        let of_pools = self.pools.iter().map(|(pool, order)| (Some(&**pool), order));
        let scheduled = self.scheduled.iter().map(|(pool, order)| (pool.as_deref(), order));
        self.all.iter().map(|order| (None, order)).chain(of_pools).chain(scheduled)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    /// The one that ends last.
    pub(crate) fn of_pool(&self, pool: &str) -> Option<&Order> {
        let own = self
            .iter()
            .filter(|(its, _)| its.is_none_or(|its| its == pool))
            .map(|(_, order)| order);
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
