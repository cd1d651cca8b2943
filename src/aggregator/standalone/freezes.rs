//! The freezes, as they are stored.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::order_clock::{WrittenAt, move_the_end};
use crate::{model::Order, rebalance::view::Freezes};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StoredFreezes {
    pub all: Option<Order>,
    pub pools: BTreeMap<String, Order>,
    #[serde(default)]
    pub written_at: WrittenAt,
}

impl StoredFreezes {
    pub(super) fn view(&self) -> Freezes {
        let of_pools = self.pools.iter().map(|(pool, order)| (Some(pool.clone()), order.clone()));
        Freezes::Read(
            self.all.clone().map(|order| (None, order)).into_iter().chain(of_pools).collect(),
        )
    }

    pub(super) fn move_the_ends(&mut self, step: i64) {
        self.all.iter_mut().chain(self.pools.values_mut()).for_each(|it| move_the_end(it, step));
    }

    pub(super) fn keep_time(&mut self, now: i64) {
        self.all.take_if(|order| order.is_over(now));
        self.pools.retain(|_, order| !order.is_over(now));
        self.written_at = WrittenAt::of(self.all.iter().chain(self.pools.values()), now);
    }
}
