//! The median of each gauge among like nodes. Agents take it as one more baseline.

use std::{collections::BTreeMap, time::Duration};

use strum::IntoEnumIterator;

use crate::{
    model::{Gauge, HostFacts, Moment, PeerMedian, Peers, Report},
    rebalance::view::Node,
};

/// With the node itself.
const LEAST_NODES: usize = 5;
const LOOK_EVERY: Duration = Duration::from_secs(5);
/// Each change is a message to every agent of the group.
const RENEW_EVERY: Duration = Duration::from_mins(1);
/// A loss of packets that nodes share must reach them before they mark themselves for it.
const URGENT_CHANGE_OF_LOSS: f64 = 0.002;

/// The nodes that are peers in one way, by the names that they have in common.
type Group = (Peers, [String; 2]);

#[derive(Debug, Default)]
pub(crate) struct PeerMedians {
    by_group: BTreeMap<Group, Vec<PeerMedian>>,
    looked: Option<Moment>,
    renewed: Option<Moment>,
}

impl PeerMedians {
    /// `reports` are the recent ones.
    pub(crate) fn renew<'a>(
        &mut self,
        now: Moment,
        reports: impl Iterator<Item = (&'a Node, Option<&'a HostFacts>, &'a Report)>,
    ) {
        let is_due = |last: Option<Moment>, every| last.is_none_or(|at| now.since(at) >= every);
        if !self.by_group.is_empty() && !is_due(self.looked, LOOK_EVERY) {
            return;
        }
        self.looked = Some(now);
        let mut latest = medians(reports);
        if is_due(self.renewed, RENEW_EVERY) {
            self.renewed = Some(now);
        } else {
            for (group, medians) in &mut latest {
                if let Some(told) =
                    self.by_group.remove(group).filter(|told| !is_news(medians, told))
                {
                    *medians = told;
                }
            }
        }
        self.by_group = latest;
    }

    pub(crate) fn of(&self, node: &Node, host: Option<&HostFacts>) -> Vec<PeerMedian> {
        let groups = Peers::iter()
            .filter_map(|peers| Some((peers, names(peers, node, host)?.map(str::to_owned))));
        groups.filter_map(|group| self.by_group.get(&group)).flatten().copied().collect()
    }
}

fn names<'a>(peers: Peers, node: &'a Node, host: Option<&'a HostFacts>) -> Option<[&'a str; 2]> {
    let machine_type = node.instance_type.as_deref();
    match peers {
        Peers::MachineType => Some([machine_type?, ""]),
        // Where no type is stated, the machines of one pool are the likeliest to be alike.
        Peers::TypeAndCpuModel => Some([machine_type.unwrap_or(&node.pool), &host?.cpu_model]),
        Peers::Pool => Some([&node.pool, ""]),
    }
}

fn medians<'a>(
    reports: impl Iterator<Item = (&'a Node, Option<&'a HostFacts>, &'a Report)>,
) -> BTreeMap<Group, Vec<PeerMedian>> {
    let mut values: BTreeMap<(Gauge, [&str; 2]), Vec<f64>> = BTreeMap::new();
    for (node, host, report) in reports {
        for gauge in Gauge::known() {
            // Two disks do different work, so their readings do not compare.
            let mut readings = report.signals.readings.iter();
            let own = readings.find(|it| it.gauge == gauge && it.subject.is_none());
            if let Some(value) = own.and_then(|reading| reading.value)
                && let Some(names) = names(gauge.info().peers, node, host)
            {
                values.entry((gauge, names)).or_default().push(value);
            }
        }
    }
    let mut by_group: BTreeMap<Group, Vec<PeerMedian>> = BTreeMap::new();
    for ((gauge, names), mut values) in values.into_iter().filter(|(_, it)| it.len() >= LEAST_NODES)
    {
        values.sort_by(f64::total_cmp);
        let peers =
            PeerMedian { gauge, median: values[values.len() / 2], nodes: values.len() as u32 };
        by_group.entry((gauge.info().peers, names.map(str::to_owned))).or_default().push(peers);
    }
    by_group
}

fn is_news(latest: &[PeerMedian], told: &[PeerMedian]) -> bool {
    let differs = |(new, old): (&PeerMedian, &PeerMedian)| {
        let change = (new.median - old.median).abs();
        let is_urgent = change > URGENT_CHANGE_OF_LOSS.max(old.median / 2.0);
        new.gauge != old.gauge || new.gauge == Gauge::PacketLoss && is_urgent
    };
    latest.len() != told.len() || latest.iter().zip(told).any(differs)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Reading;

    type Member = (Node, HostFacts, Report);

    fn member(machine_type: &str, cpu_model: &str, readings: &[(Gauge, f64)]) -> Member {
        let mut report = Report::default();
        report.signals.readings = readings.iter().map(|it| Reading::of(it.0, it.1)).collect();
        let disk = Reading { subject: Some("sda".into()), ..Reading::of(Gauge::Await, 0.1) };
        report.signals.readings.push(disk);
        let node = Node { instance_type: Some(machine_type.into()), ..Node::default() };
        (node, HostFacts { cpu_model: cpu_model.into(), ..HostFacts::default() }, report)
    }

    /// What the first of them is told.
    fn told(peers: &mut PeerMedians, second: u64, members: &[Member]) -> Vec<(Gauge, f64, u32)> {
        let now = Moment::START + Duration::from_secs(second);
        peers.renew(now, members.iter().map(|(node, host, report)| (node, Some(host), report)));
        let medians = peers.of(&members[0].0, Some(&members[0].1));
        medians.iter().map(|it| (it.gauge, it.median, it.nodes)).collect()
    }

    #[test]
    fn five_nodes_of_one_type_give_a_median_that_one_bad_host_does_not_move() {
        let of_type =
            |name| [0.01, 0.02, 0.03, 0.04, 0.9].map(|it| member(name, "", &[(Gauge::Steal, it)]));
        let (large, small) = (of_type("large"), of_type("small"));
        let mut peers = PeerMedians::default();
        assert_eq!(told(&mut peers, 0, &[&large, &small[..4]].concat()), [(Gauge::Steal, 0.03, 5)]);
        assert_eq!(told(&mut peers, 5, &[&small[..4], &large].concat()), []);
        assert_eq!(told(&mut peers, 10, &large[..4]), []);
    }

    #[test]
    fn loops_compare_on_one_cpu_model_and_loss_within_a_pool() {
        let five = |machine_type, model, time| {
            vec![
                member(machine_type, model, &[(Gauge::CoreLoop, time), (Gauge::PacketLoss, 0.0)]);
                5
            ]
        };
        let all = [five("a", "old", 2.0), five("a", "new", 1.0), five("b", "old", 1.0)].concat();
        let expected = [(Gauge::CoreLoop, 2.0, 5), (Gauge::PacketLoss, 0.0, 15)];
        assert_eq!(told(&mut PeerMedians::default(), 0, &all), expected);
    }

    #[test]
    fn a_shared_loss_is_told_at_once_and_other_changes_each_minute() {
        let all_at =
            |level| vec![member("a", "", &[(Gauge::Steal, level), (Gauge::PacketLoss, level)]); 5];
        let mut peers = PeerMedians::default();
        let mut medians = |second, level| -> Vec<_> {
            told(&mut peers, second, &all_at(level)).iter().map(|it| it.1).collect()
        };
        assert_eq!(medians(0, 0.0), [0.0, 0.0]);
        assert_eq!(medians(5, 0.001), [0.0, 0.0]);
        assert_eq!(medians(10, 0.04), [0.0, 0.04]);
        assert_eq!(medians(60, 0.05), [0.05, 0.05]);
    }
}
