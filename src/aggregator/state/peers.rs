//! The median of each gauge on the nodes of one machine type. Agents take it as one more baseline.

use std::{collections::BTreeMap, time::Duration};

use crate::model::{Gauge, Moment, PeerMedian, Report};

/// With the node itself.
const LEAST_NODES: usize = 5;
/// Each change is a message to every agent of the type.
const RENEW_EVERY: Duration = Duration::from_mins(1);

#[derive(Debug, Default)]
pub(crate) struct Peers {
    by_machine_type: BTreeMap<String, Vec<PeerMedian>>,
    renewed: Option<Moment>,
}

impl Peers {
    /// `reports` are the recent ones, each with its node's machine type.
    pub(crate) fn renew<'a>(
        &mut self,
        now: Moment,
        reports: impl Iterator<Item = (&'a str, &'a Report)>,
    ) {
        if !self.by_machine_type.is_empty()
            && self.renewed.is_some_and(|at| now.since(at) < RENEW_EVERY)
        {
            return;
        }
        let mut values: BTreeMap<(&str, Gauge), Vec<f64>> = BTreeMap::new();
        for (machine_type, report) in reports {
            // Two disks do different work, so their readings do not compare.
            let of_the_node = report
                .signals
                .readings
                .iter()
                .filter(|it| it.subject.is_none() && it.gauge.is_known());
            // One voice for each node.
            let own: BTreeMap<_, _> =
                of_the_node.filter_map(|it| Some((it.gauge, it.value?))).collect();
            own.into_iter().for_each(|(gauge, value)| {
                values.entry((machine_type, gauge)).or_default().push(value);
            });
        }
        *self = Self { renewed: Some(now), ..Self::default() };
        for ((machine_type, gauge), mut values) in
            values.into_iter().filter(|(_, it)| it.len() >= LEAST_NODES)
        {
            values.sort_by(f64::total_cmp);
            let peers =
                PeerMedian { gauge, median: values[values.len() / 2], nodes: values.len() as u32 };
            self.by_machine_type.entry(machine_type.to_owned()).or_default().push(peers);
        }
    }

    pub(crate) fn of(&self, machine_type: Option<&str>) -> &[PeerMedian] {
        machine_type.and_then(|it| self.by_machine_type.get(it)).map_or(&[], Vec::as_slice)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Reading;

    #[test]
    fn five_nodes_of_one_type_give_a_median_that_one_bad_host_does_not_move() {
        let reports = [0.01, 0.02, 0.03, 0.04, 0.9].map(|steal| {
            let disk = Reading { subject: Some("sda".into()), ..Reading::of(Gauge::Await, 0.1) };
            let mut report = Report::default();
            report.signals.readings = vec![Reading::of(Gauge::Steal, steal), disk];
            report
        });
        let mut peers = Peers::default();
        let of_type = |name, nodes: usize| reports[..nodes].iter().map(move |it| (name, it));
        peers.renew(Moment::START, of_type("large", 5).chain(of_type("small", 4)));
        assert_eq!(
            peers.of(Some("large")),
            [PeerMedian { gauge: Gauge::Steal, median: 0.03, nodes: 5 }]
        );
        assert_eq!([peers.of(Some("small")), peers.of(None)], [[], []]);
        peers.renew(Moment::START + RENEW_EVERY, of_type("large", 4));
        assert_eq!(peers.of(Some("large")), []);
    }
}
