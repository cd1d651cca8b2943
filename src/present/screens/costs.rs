//! What neighbours have cost and what the moves have saved, in time and in money.

use std::{collections::BTreeMap, str::FromStr};

use crate::{
    history::{Cost, Excerpt, Saving},
    model::{
        name,
        text::{age, clock, count, percent},
    },
    present::{
        document::{Block, Row},
        text::or_dash,
    },
};

const MOST_ROWS: usize = 1000;

/// Of one node for one hour, in any currency. With no pool, it holds for those that have none.
#[derive(Clone, Debug)]
pub(crate) struct Price {
    pool: Option<String>,
    amount: f64,
}

impl FromStr for Price {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (pool, amount) = text.split_once('=').map_or((None, text), |(a, b)| (Some(a), b));
        let amount = amount.parse().ok().filter(|it| (0.0..1e9).contains(it));
        Ok(Self {
            pool: pool.map(name::of_pool).transpose()?,
            amount: amount.ok_or("write a price as a plain number, such as 0.35 or games=0.35")?,
        })
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Prices(BTreeMap<Option<String>, f64>);

impl Prices {
    pub(crate) fn of(prices: &[Price]) -> Self {
        Self(prices.iter().map(|it| (it.pool.clone(), it.amount)).collect())
    }

    pub(crate) fn pools(&self) -> impl Iterator<Item = &String> {
        self.0.keys().flatten()
    }

    pub(crate) fn worth(&self, pool: &str, node_seconds: f64) -> Option<f64> {
        let price = self.0.get(&Some(pool.to_owned())).or(self.0.get(&None))?;
        Some(price * node_seconds / 3600.0)
    }

    /// Of the pools that have a price. `None` if none has.
    pub(crate) fn lost_in(&self, costs: &[Cost]) -> Option<f64> {
        let each = costs.iter().filter_map(|it| self.worth(&it.place.pool, it.lost_node_seconds()));
        each.reduce(|sum, more| sum + more)
    }

    pub(crate) fn saved_by(&self, savings: &[Saving]) -> Option<f64> {
        let each = savings.iter().filter_map(|it| self.worth(&it.pool, it.node_seconds));
        each.reduce(|sum, more| sum + more)
    }
}

pub(crate) fn cost_summary(excerpt: &Excerpt, prices: &Prices) -> [Block; 2] {
    let Excerpt { costs, savings, .. } = excerpt;
    let days = excerpt.costs_since.zip(excerpt.costs_until).map(|(since, until)| {
        let [first, last] = [since, until - 1].map(|it| clock(it, "%Y-%m-%d"));
        if first == last { format!(" on {first}") } else { format!(" from {first} to {last}") }
    });
    let note = format!("in the node time that was watched{}", days.unwrap_or_default());
    let row = |cost: &Cost| cost_row(cost, prices.lost_in(std::slice::from_ref(cost)), prices);
    let mut rows: Vec<_> = costs.iter().map(row).collect();
    if costs.len() > 1 {
        let mut total = Cost::sum(costs);
        "(total)".clone_into(&mut total.place.pool);
        rows.push(cost_row(&total, prices.lost_in(costs), prices));
    }
    if costs.iter().all(|cost| cost.day.is_none()) {
        rows.iter_mut().for_each(|row| drop(row.cells.remove(0)));
    }
    let saved = Block::Section {
        title: "What moves off bad hosts have saved".to_owned(),
        note: String::new(),
        blocks: savings_in_words(savings, prices).map(Block::Paragraph).collect(),
    };
    [
        Block::section(
            "What neighbours on the hosts have cost",
            note,
            Block::table(MOST_ROWS, rows),
        ),
        saved,
    ]
}

/// What was not measured is a dash, and never zero.
fn cost_row(cost: &Cost, money: Option<f64>, prices: &Prices) -> Row {
    let has_steal = cost.cpu_seconds > 0.0;
    let has_disks = cost.disk_observed_seconds > 0.0 || cost.lost_disk_seconds > 0.0;
    let when = |is_measured: bool, text: String| or_dash(is_measured.then_some(text));
    let others = cost
        .other_lost_seconds
        .iter()
        .map(|(cause, lost)| format!("{cause} {}", age(*lost as i64)));
    let cells = [
        ("Day", cost.day.map(|day| clock(day, "%Y-%m-%d")).unwrap_or_default()),
        ("Pool", cost.place.pool.clone()),
        ("Zone", cost.place.zone.clone().unwrap_or_default()),
        ("Machine type", cost.place.machine_type.clone().unwrap_or_default()),
        ("Node time", age(cost.node_seconds as i64)),
        ("CPU-hours stolen", when(has_steal, format!("{:.2}", cost.stolen_cpu_seconds / 3600.0))),
        ("Of all CPU", when(has_steal, percent(cost.stolen_cpu_seconds / cost.cpu_seconds))),
        ("Disk time lost", when(has_disks, age(cost.lost_disk_seconds as i64))),
        ("Other time lost", others.collect::<Vec<_>>().join(", ")),
        ("Money lost", money.map(|it| format!("{it:.2}")).unwrap_or_default()),
    ];
    let mut row = Row::new(format!("{:?} {:?}", cost.day, cost.place), cells);
    if prices.0.is_empty() {
        row.cells.pop();
    }
    row
}

fn savings_in_words(savings: &[Saving], prices: &Prices) -> impl Iterator<Item = String> {
    let line = |whose: &str, all: &[Saving]| {
        let moves: u32 = all.iter().map(|it| it.moves).sum();
        let unmeasured = moves - all.iter().map(|it| it.measured_moves).sum::<u32>();
        let pod_seconds: f64 = all.iter().map(|it| it.pod_seconds).sum();
        let node_seconds: f64 = all.iter().map(|it| it.node_seconds).sum();
        let [of_pods, of_nodes] =
            [pod_seconds, node_seconds].map(|it| age(it.abs().round() as i64));
        let verb = if pod_seconds < 0.0 { "cost" } else { "saved" };
        let money = prices.saved_by(all).map(|it| format!(", worth {:.2}", it.abs()));
        let caveat =
            (unmeasured > 0).then(|| format!(" Not measured, and left out: {unmeasured}."));
        format!(
            "{whose}: {} {verb} about {of_pods} of pod time, or {of_nodes} of node time{}.{}",
            count(moves as usize, "move"),
            money.unwrap_or_default(),
            caveat.unwrap_or_default()
        )
    };
    let mut lines: Vec<_> =
        savings.iter().map(|it| line(&it.pool, std::slice::from_ref(it))).collect();
    lines.extend((savings.len() > 1).then(|| line("In all", savings)));
    lines.extend((!savings.is_empty()).then(|| Saving::ASSUMPTION.to_owned()));
    lines.into_iter()
}
