//! An order lasts for as long as was asked, whatever the clocks do.

use serde::{Deserialize, Serialize};

use crate::model::{Freezes, Order};

/// A longer pause between two runs may be a wrong clock, so it is not taken off any order.
const LONGEST_RESTART: i64 = 300;
/// Between an operator's machine and this one.
const TOLERATED_SKEW: i64 = 10;

/// The minute in which a file was written, if it holds an order with an end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct WrittenAt(Option<i64>);

impl WrittenAt {
    pub(super) fn of<'a>(mut orders: impl Iterator<Item = &'a Order>, now: i64) -> Self {
        Self(orders.any(|order| order.until.is_some()).then_some(now - now % 60))
    }

    /// The seconds by which its orders' ends must be moved.
    pub(super) fn step_until(self, now: i64) -> i64 {
        self.0.map(|then| now - then).filter(|step| step.abs() > LONGEST_RESTART).unwrap_or(0)
    }
}

/// One with a start is for a date, and not for a length.
pub(super) fn move_the_end(order: &mut Order, step: i64) {
    if order.from.is_none() {
        order.until = order.until.map(|until| until + step);
    }
}

/// It comes dated by its sender's clock. `None` if it would be over at once.
pub(super) fn dated_here(mut order: Order, now: i64) -> Option<Order> {
    let skew = order.since.map_or(0, |since| now - since);
    if skew.abs() > TOLERATED_SKEW || order.is_over(now) {
        order.since = Some(now);
        move_the_end(&mut order, skew);
    }
    (!order.is_over(now)).then_some(order)
}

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
        self.orders = self.orders.not_over_at(now);
        self.written_at = WrittenAt::of(self.orders.iter().map(|(_, order)| order), now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::OrderKind;

    fn order(since: Option<i64>, until: i64) -> Order {
        Order { since, until: Some(until), ..Order::bare(OrderKind::Freeze) }
    }

    #[test]
    fn an_hour_by_a_slow_or_fast_clock_is_an_hour_here() {
        for since in [2800, 17_200] {
            let dated = dated_here(order(Some(since), since + 3600), 10_000);
            assert_eq!(dated, Some(order(Some(10_000), 13_600)));
        }
        assert_eq!(dated_here(order(None, 9000), 10_000), None);
    }

    #[test]
    fn a_restart_counts_against_an_order_and_a_jump_does_not() {
        let written = WrittenAt::of([order(None, 9000)].iter(), 6010);
        assert_eq!([6100, 92_400, 0].map(|now| written.step_until(now)), [0, 86_400, -6000]);
    }
}
