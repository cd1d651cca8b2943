//! The node's own traffic fills its link: who fills it, and who loses by that.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    counters::Traffic,
    load::{Load, Measure},
    rates::{Flow, PodFlow, SUBJECT},
    talkers::{self, LEAST_LOSS, Talker},
};
use crate::model::{
    Advice, Cause, Direction, Finding, Occupant, Resource, ResourceUser, Victim,
    text::{count, percent, short_name},
};

/// Of the node's traffic.
const HOGS_SHARE: f64 = 0.5;
/// An advised limit leaves the rest of the link free, for bursts and for growth.
const FILL_TO: f64 = 0.75;
const MOST_USERS: usize = 3;

/// The last seconds, with every pod that could be read.
#[derive(Debug)]
pub(super) struct Link {
    pub node: Flow,
    pub pods: BTreeMap<Arc<str>, PodFlow>,
    pub talkers: Vec<Talker>,
    pub pods_on_host_network: usize,
}

/// Who has most of the node's traffic, in one measure.
#[derive(Clone, Copy, Debug)]
pub(super) enum Hog<'a> {
    Pod(&'a Arc<str>, &'a PodFlow),
    /// The pods on the host's network cannot be told from each other, or from the node's daemons.
    HostNetwork,
}

impl Link {
    /// What pods have sent or received beyond the node's own traffic has stayed within the node.
    fn within_the_node(&self, measure: Measure) -> f64 {
        let excess = |of: fn(&Traffic) -> f64| {
            let rate = |flow: &Flow| of(&flow.traffic) / flow.span;
            self.pods.values().map(|pod| rate(&pod.flow)).sum::<f64>() - rate(&self.node)
        };
        let (sent, received) = match measure {
            Measure::Sent | Measure::Received => {
                (excess(|it| it.sent_bytes), excess(|it| it.received_bytes))
            }
            Measure::Packets => (excess(|it| it.sent_packets), excess(|it| it.received_packets)),
        };
        sent.max(received).max(0.0)
    }

    /// The least that is this pod's, for all that has stayed within the node may be its own.
    fn share_of(&self, pod: &PodFlow, measure: Measure) -> f64 {
        let leaving = measure.rate(&pod.flow) - self.within_the_node(measure);
        (leaving / measure.rate(&self.node).max(1.0)).clamp(0.0, 1.0)
    }

    fn share_outside_pods(&self, measure: Measure) -> f64 {
        // A packet between two pods is counted by both.
        let ends = if measure == Measure::Packets { 2.0 } else { 1.0 };
        let of_pods: f64 = self.pods.values().map(|pod| measure.rate(&pod.flow)).sum();
        let leaving = of_pods - ends * self.within_the_node(measure);
        (1.0 - leaving / measure.rate(&self.node).max(1.0)).clamp(0.0, 1.0)
    }

    /// The greatest first.
    fn users(&self, measure: Measure) -> Vec<(&Arc<str>, &PodFlow)> {
        let mut users: Vec<_> = self.pods.iter().collect();
        users.sort_by(|a, b| measure.rate(&b.1.flow).total_cmp(&measure.rate(&a.1.flow)));
        users.truncate(MOST_USERS);
        users
    }

    pub(super) fn hog(&self, measure: Measure) -> Option<Hog<'_>> {
        match self.users(measure).first() {
            Some((uid, pod)) if self.share_of(pod, measure) > HOGS_SHARE => {
                Some(Hog::Pod(uid, pod))
            }
            _ => (self.share_outside_pods(measure) > HOGS_SHARE).then_some(Hog::HostNetwork),
        }
    }

    pub(super) fn occupant(&self) -> Occupant {
        self.pods.values().next().map(|pod| pod.occupant).unwrap_or_default()
    }
}

pub(super) struct Contention<'a> {
    link: &'a Link,
    load: Load,
    hog: Option<Hog<'a>>,
    /// The worst first.
    losers: Vec<Talker>,
}

impl<'a> Contention<'a> {
    /// `None` if too few lose beside the hog. Its own loss may be that of its own remote end.
    pub(super) fn of(link: &'a Link, load: Load) -> Option<Self> {
        let hog = link.hog(load.measure);
        let is_the_hog = |talker: &Talker| match hog {
            Some(Hog::Pod(uid, _)) => talker.uid.as_ref() == Some(uid),
            Some(Hog::HostNetwork) => talker.uid.is_none(),
            None => false,
        };
        let others: Vec<_> = link.talkers.iter().filter(|it| !is_the_hog(it)).cloned().collect();
        let mut losers: Vec<_> = talkers::losers(&others).cloned().collect();
        losers.sort_by(|a, b| b.flow.loss().total_cmp(&a.flow.loss()));
        let are_enough = talkers::is_widespread(&others) && (hog.is_some() || losers.len() > 1);
        are_enough.then_some(Self { link, load, hog, losers })
    }

    /// Enough to mark the node. One pod's loss may be its remote end's, and a link of which nothing is
    /// known may be faulty.
    pub(super) fn is_proven(&self) -> bool {
        self.losers.len() > 1 && self.load.carried.is_some()
    }

    fn worst_loss(&self) -> f64 {
        self.losers.first().map_or(0.0, |talker| talker.flow.loss())
    }

    fn victims(&self) -> impl Iterator<Item = Victim> {
        let victim = |talker: &Talker| {
            let (uid, stall_ratio) = (talker.uid.as_ref()?.to_string(), talker.flow.loss());
            Some(Victim { uid, pod: None, resource: Resource::Network, stall_ratio })
        };
        self.losers.iter().filter_map(victim)
    }

    /// Such as `3 other pods and the host's network`.
    fn losers_in_words(&self, kind: &str) -> String {
        let pods = self.losers.iter().filter(|talker| talker.uid.is_some()).count();
        let in_words = count(pods, &format!("{kind}{}", self.link.occupant()));
        match (pods, self.losers.len() > pods) {
            (0, _) => "the host's network".to_owned(),
            (_, true) => format!("{in_words} and the host's network"),
            (_, false) => in_words,
        }
    }

    pub(super) fn saturation(&self) -> Finding {
        let Load { measure, rate, carried } = self.load;
        let before = match carried {
            Some(carried) if carried < rate => {
                format!(" It is known to carry {} with no loss.", measure.show(carried))
            }
            Some(_) => " It has carried as much with no loss, so its burst allowance may be spent, or its link may be faulty.".to_owned(),
            None => " It has not been seen without loss, so its link may be faulty instead.".to_owned(),
        };
        let outside = match self.hog {
            Some(Hog::HostNetwork) => format!(
                " {} of that is on the host's network, where the node's own processes and {} cannot be told apart.",
                percent(self.link.share_outside_pods(measure)),
                count(self.link.pods_on_host_network, self.link.occupant().into()),
            ),
            Some(Hog::Pod(..)) | None => String::new(),
        };
        let message = format!(
            "The node {} {}, and up to {} of the packets of {} are lost.{before}{outside}",
            measure.verb(),
            measure.show(rate),
            percent(self.worst_loss()),
            self.losers_in_words(""),
        );
        let finding =
            Finding::new(Cause::NetworkSaturated, SUBJECT, self.worst_loss() / LEAST_LOSS, message)
                .figure("loss_ratio", self.worst_loss())
                .figure("sent_bytes_per_second", Measure::Sent.rate(&self.link.node))
                .figure("received_bytes_per_second", Measure::Received.rate(&self.link.node))
                .figure("packets_per_second", Measure::Packets.rate(&self.link.node));
        match self.hog {
            Some(_) => {
                finding.advising(Advice::RestrainUser(self.link.occupant(), Resource::Network))
            }
            None => finding.advising(Advice::ShareBandwidth),
        }
    }

    /// `usual` is the node's traffic when nothing was lost.
    pub(super) fn noisy_pod(&self, usual: Option<&Flow>) -> Option<Finding> {
        let Hog::Pod(uid, pod) = self.hog? else { return None };
        let (measure, worst) = (self.load.measure, self.worst_loss());
        let share = self.link.share_of(pod, measure);
        let message = format!(
            "{} {} {} {}, {} of the node's traffic, and up to {} of the packets of {} are lost.",
            pod.occupant.capitalised(),
            short_name(uid),
            measure.verb(),
            measure.show(measure.rate(&pod.flow)),
            percent(share),
            percent(worst),
            self.losers_in_words("other "),
        );
        let direction = measure.direction(&pod.flow);
        let limit = self.limit_for(&pod.flow, direction, usual);
        let finding = Finding::new(Cause::NoisyPod, uid, 1.0 + 4.0 * worst, message)
            .figure("victim_loss_ratio", worst)
            .figure("network_ratio", share)
            .figure("advised_bits_per_second", 8.0 * limit)
            .advising(Advice::LimitBandwidth(pod.occupant, direction, limit));
        Some(Finding { victims: self.victims().collect(), ..finding })
    }

    /// The bytes a second at which the hog would leave the others room.
    fn limit_for(&self, hog: &Flow, direction: Direction, usual: Option<&Flow>) -> f64 {
        let Load { measure, rate, carried } = self.load;
        let backs_off = 2.0 * hog.segments() >= hog.traffic.sent_packets;
        let is_dropped_on_the_node = measure.rate(hog) > rate;
        let capacity = match direction {
            // What is sent is counted before it is dropped, so the limit lies somewhere in between.
            Direction::Egress if !backs_off && !is_dropped_on_the_node => {
                carried.map_or(rate / 3.0, |carried| (rate * carried.min(rate)).sqrt())
            }
            Direction::Egress | Direction::Ingress => rate,
        };
        let (bytes, overshoot) = match direction {
            Direction::Egress => (Measure::Sent.rate(hog), 1.0),
            // The link has carried what this limit drops, and a sender may go well beyond it.
            Direction::Ingress => (Measure::Received.rate(hog), 2.0),
        };
        // Those that lose packets ask for less than they would.
        let others = (rate - measure.rate(hog)).max(usual.map_or(0.0, |it| measure.rate(it)));
        let left = (FILL_TO * capacity - others).max(capacity / 10.0) / overshoot;
        let bits = (8.0 * bytes * left / measure.rate(hog)).max(1e4);
        let second_digit = 10_f64.powf(bits.log10().floor() - 1.0);
        (bits / second_digit).floor() * second_digit / 8.0
    }

    /// Those that lose while another pod uses a quarter more.
    pub(super) fn starved_pods(&self) -> impl Iterator<Item = Finding> {
        let (measure, users) = (self.load.measure, self.link.users(self.load.measure));
        self.victims().filter_map(move |victim| {
            let own = self.link.pods.get(&*victim.uid)?;
            let is_greater =
                |pod: &PodFlow| measure.rate(&pod.flow) > 1.25 * measure.rate(&own.flow);
            let greater: Vec<_> = users.iter().filter(|(_, pod)| is_greater(pod)).collect();
            let (uid, greatest) =
                greater.first().filter(|_| !matches!(self.hog, Some(Hog::HostNetwork)))?;
            let message = format!(
                "{} {} loses {} of its packets on a full link, while {} {} {} {}.",
                own.occupant.capitalised(),
                short_name(&victim.uid),
                percent(victim.stall_ratio),
                own.occupant,
                short_name(uid),
                measure.verb(),
                measure.show(measure.rate(&greatest.flow)),
            );
            let advice = match self.hog {
                Some(_) => Advice::RestrainUser(own.occupant, Resource::Network),
                None => Advice::ShareBandwidth,
            };
            let listed = |(uid, pod): &&(&Arc<str>, &PodFlow)| ResourceUser {
                uid: uid.to_string(),
                pod: None,
                used: self.link.share_of(pod, measure),
                request: None,
            };
            let finding = Finding::new(
                Cause::StarvedPod,
                &victim.uid,
                victim.stall_ratio / LEAST_LOSS,
                message,
            )
            .figure("loss_ratio", victim.stall_ratio)
            .advising(advice);
            Some(Finding {
                users: greater.iter().map(listed).collect(),
                victims: vec![victim],
                ..finding
            })
        })
    }
}
