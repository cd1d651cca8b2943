//! The freezes, as they are stored.

use serde::{Deserialize, Serialize};

use super::order_clock::{WrittenAt, move_the_end};
use crate::model::Freezes;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StoredFreezes {
    #[serde(flatten)]
    pub orders: Freezes,
    #[serde(default)]
    pub written_at: WrittenAt,
}

impl StoredFreezes {
    pub(super) fn move_the_ends(&mut self, step: i64) {
        let Freezes { all, pools, .. } = &mut self.orders;
        all.iter_mut().chain(pools.values_mut()).for_each(|it| move_the_end(it, step));
    }

    pub(super) fn keep_time(&mut self, now: i64) {
        self.orders = self.orders.at(now);
        self.written_at = WrittenAt::of(self.orders.iter().map(|(_, order)| order), now);
    }
}
