//! Judges the network whenever it has been read.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::json;
use strum::VariantArray;

use super::{
    cadence::{Cadence, Interest},
    contention::{Contention, Link},
    datagrams, limits,
    load::{Carried, Load, Measure},
    lossy,
    rates::{Flow, NetworkRates, PodFlow, Sight},
    talkers::{self, Habits, LEAST_LOSS, Talker},
};
use crate::{
    detect::{
        Assessment, Status, Window,
        assessment::Loss,
        detector::{Detector, Extras, Glance, Sample},
        window::Confirmations,
    },
    model::{Cause, Finding, Gauge, Health, Moment, Reading, Signal},
};

/// What was lost on a full link is still being sent again for a while.
const AFTER_SATURATION: Duration = Duration::from_secs(30);
/// A hog may come in bursts, and nothing is learned between them.
const LULL: Duration = Duration::from_mins(2);
/// The peers must have had time to report a loss that they share.
const PEERS_LAG: Duration = Duration::from_secs(30);
/// Over less, a pod that sends little would not count as a talker.
const LEAST_SECONDS: f64 = 4.5;

/// What the link has carried, as the verdict annotation has it while a fault of the network stands.
#[derive(Serialize, Deserialize)]
#[serde(tag = "of", rename_all = "camelCase")]
enum Reference {
    Network { carried: Carried },
}

#[derive(Debug, Default)]
pub(crate) struct NetworkDetector {
    cadence: Cadence,
    habits: Habits,
    carried: Carried,
    /// The node's traffic when last nothing was lost.
    usual: Option<Flow>,
    /// Learned only if the next reading is clean too, since a loss trails the load that causes it.
    on_hold: Option<Flow>,
    /// The intervals that have every pod.
    window: Window<(Flow, BTreeMap<Arc<str>, PodFlow>), 8>,
    host: Window<Flow, 60>,
    confirmations: Confirmations,
    last_saturated: Option<Moment>,
    lossy_since: Option<Moment>,
    sight: Sight,
    has_pods: bool,
    /// Stands until the next reading.
    latest: Outcome,
}

#[derive(Debug, Default)]
struct Outcome {
    findings: Vec<Finding>,
    /// TCP's counters do not tell how much time a lost packet has cost.
    harmful: Option<Finding>,
    readings: Vec<Reading>,
    /// Enough was sent, and it arrived.
    is_clean: bool,
}

impl Detector for NetworkDetector {
    fn ask(&mut self, glance: &Glance, extras: &mut Extras) {
        extras.network = self.cadence.wanted(glance.after.at);
    }

    fn observe(&mut self, sample: &Sample, seen: &mut Assessment) {
        let rates = sample.rates.network.as_ref();
        if let Some(rates) = rates {
            let of_pods = seen.findings.iter().map(|finding| &*finding.subject);
            let stalled = seen.signals.stalled_pods.iter().map(|pod| &*pod.uid);
            self.cadence.note_pods_short_of_cpu(of_pods.chain(stalled));
            self.handle_reading(sample, rates, seen.masks.has_steal);
        }
        let Outcome { findings, harmful, readings, is_clean } = &self.latest;
        findings.iter().for_each(|finding| datagrams::add(&mut seen.findings, finding));
        seen.losses.extend(harmful.clone().map(|finding| Loss { finding, ratio: None }));
        seen.signals.readings.extend(readings.iter().cloned());

        seen.note_signal(Signal::Network, self.sight.node);
        if self.sight.node && self.has_pods {
            seen.note_signal(Signal::PodNetwork, self.sight.some_pod);
        }
        if let Some(is_offered) = self.sight.allowances {
            seen.note_signal(Signal::NetworkAllowances, is_offered);
        }

        if sample.episode_of(Cause::NoisyPod).is_some()
            && self.confirmations.suspects(Cause::NoisyPod)
        {
            seen.health = Health::Unknown;
        }
        if sample.episode_of(Cause::LossyNetwork).is_some() && rates.is_some() && *is_clean {
            seen.health = Health::Well;
        }
    }

    /// It is taken once, so that the Node stays still.
    fn save(&mut self, Status { saved, .. }: &mut Status) {
        let is_its_own =
            self.latest.harmful.as_ref().is_some_and(|it| saved.cause() == Some(it.cause));
        if is_its_own && saved.reference.is_none() {
            saved.reference = Some(json!(Reference::Network { carried: self.carried }));
        }
    }

    fn adopt(&mut self, status: &mut Status) {
        if let Some(Ok(Reference::Network { carried })) =
            status.saved.reference.as_ref().map(Reference::deserialize)
        {
            self.carried = carried;
        }
    }

    fn rebaseline(&mut self) -> &'static [Cause] {
        self.carried = Carried::default();
        &[]
    }
}

impl NetworkDetector {
    fn handle_reading(&mut self, sample: &Sample, rates: &NetworkRates, has_steal: bool) {
        let now = sample.now;
        self.note_sight(rates);
        self.host.advance(now, rates.node);
        let link = self.whole_link(now, rates);
        let talkers = match &link {
            Some(link) => link.talkers.clone(),
            None => self.habits.talkers(rates.node, &rates.pods),
        };
        self.cadence.note_reading(rates, &talkers);
        self.habits.keep_only(self.cadence.uids());
        let on_hold = self.on_hold.take();

        let is_widespread = talkers::is_widespread(&talkers);
        let is_far_away = talkers::lose_further_away(&talkers, self.host.sum());
        // A pod that gets no CPU takes late answers for lost ones.
        let is_losing = is_widespread && !is_far_away && !has_steal;
        let is_looking_closely = is_losing || self.cadence.interest != Interest::Calm;
        let link = link.filter(|link| link.node.span >= LEAST_SECONDS);
        if is_looking_closely && link.is_none() && rates.sight.node {
            self.cadence.interest = Interest::Suspicious;
            self.latest.readings = readings(rates, &talkers);
            return;
        }

        let limit = limits::exceeded(rates);
        let (mut suspicions, harmful) = match link.filter(|_| is_losing) {
            Some(link) => self.judge(sample, &link, rates, limit.is_some()),
            None => (Vec::new(), None),
        };
        let needs_all_pods = !suspicions.is_empty();
        if suspicions.iter().all(|it| it.cause != Cause::LossyNetwork) {
            self.lossy_since = None;
        }
        // What a limit has counted is better evidence than a loss.
        suspicions.splice(..0, limit);
        if suspicions.is_empty() && !has_steal && !self.was_saturated_within(now, LULL) {
            let peers = sample.peer_median(Gauge::PacketLoss);
            let is_shared =
                talkers::median_loss(&talkers).is_some_and(|it| lossy::is_shared(it, peers));
            self.habits.learn(&talkers, rates.span, is_far_away || is_shared);
            self.learn_the_link(on_hold, rates.node, &talkers);
        }
        if !has_steal {
            suspicions
                .extend(rates.pods.iter().filter_map(|(uid, pod)| datagrams::finding(uid, pod)));
        }

        let findings = self.confirmations.observe(now, now, suspicions);
        let awaits = |cause| self.confirmations.due(cause).is_some();
        self.cadence.interest = match needs_all_pods {
            true if findings.is_empty() || awaits(Cause::NoisyPod) => Interest::Suspicious,
            true => Interest::Confirmed,
            false => Interest::Calm,
        };
        let is_clean = !is_widespread && talkers::are_clean(&talkers, self.host.sum());
        self.latest = Outcome { findings, harmful, readings: readings(rates, &talkers), is_clean };
    }

    fn was_saturated_within(&self, now: Moment, span: Duration) -> bool {
        self.last_saturated.is_some_and(|then| now.since(then) < span)
    }

    /// The pods that are read in turn may all have just ended.
    fn note_sight(&mut self, rates: &NetworkRates) {
        let saw_some = self.sight.some_pod && !self.cadence.has_all_pods();
        self.sight = Sight { some_pod: rates.sight.some_pod || saw_some, ..rates.sight };
        self.has_pods = !rates.uids.is_empty() || rates.pods_on_host_network > 0;
    }

    /// The last seconds, if every pod was read.
    fn whole_link(&mut self, now: Moment, rates: &NetworkRates) -> Option<Link> {
        let Some(node) = rates.node.filter(|_| self.cadence.has_all_pods()) else {
            self.window = Window::default();
            return None;
        };
        self.window.advance(now, Some((node, rates.pods.clone())));
        let node = self.window.iter().map(|(node, _)| *node).sum();
        let mut pods = BTreeMap::new();
        for (uid, pod) in self.window.iter().flat_map(|(_, pods)| pods) {
            let sum: &mut PodFlow = pods.entry(Arc::clone(uid)).or_default();
            *sum = PodFlow { flow: sum.flow + pod.flow, ..*pod };
        }
        let talkers = self.habits.talkers(Some(node), &pods);
        Some(Link { node, pods, talkers, pods_on_host_network: rates.pods_on_host_network })
    }

    /// For a link on which many lose packets. Returns the suspicions, and the one that does harm.
    fn judge(
        &mut self,
        sample: &Sample,
        link: &Link,
        rates: &NetworkRates,
        has_met_a_limit: bool,
    ) -> (Vec<Finding>, Option<Finding>) {
        let (now, loads) = (sample.now, self.carried.loads(&link.node, sample));
        let has_a_hog = |load: &Load| link.hog(load.measure).is_some();
        let is_within_allowances =
            !rates.allowances.is_empty() && rates.allowances.values().all(|packets| *packets == 0);
        let is_too_much = |load: &&Load| {
            load.may_be_at_a_limit(has_a_hog(load)) || load.is_heavy() && !is_within_allowances
        };
        let mut too_much = loads.iter().filter(is_too_much);
        let full = too_much.clone().find(|load| has_a_hog(load)).or_else(|| too_much.next());
        let contention = full.and_then(|load| Contention::of(link, *load));
        if contention.is_some() || has_met_a_limit {
            self.last_saturated = Some(now);
        }
        if let Some(contention) = contention {
            let noisy = contention.noisy_pod(self.usual.as_ref());
            let all = [contention.saturation()]
                .into_iter()
                .chain(noisy.clone())
                .chain(contention.starved_pods());
            return (all.collect(), noisy.filter(|_| contention.is_proven()));
        }
        if full.is_some() || self.was_saturated_within(now, AFTER_SATURATION) {
            return (Vec::new(), None);
        }
        let Some(lossy) = lossy::judge(link, sample.peer_median(Gauge::PacketLoss)) else {
            return (Vec::new(), None);
        };
        let has_lasted = now.since(*self.lossy_since.get_or_insert(now)) >= PEERS_LAG
            || sample.episode_of(Cause::LossyNetwork).is_some();
        let is_harmful =
            lossy.is_the_hosts_fault && has_lasted && loads.iter().all(Load::is_clearly_light);
        (vec![lossy.finding.clone()], is_harmful.then_some(lossy.finding))
    }

    fn learn_the_link(&mut self, on_hold: Option<Flow>, latest: Option<Flow>, talkers: &[Talker]) {
        let beyond_usual = talkers::median(talkers.iter().map(|it| it.flow.loss() - it.usual_loss));
        if beyond_usual.is_some_and(|loss| loss < LEAST_LOSS / 4.0) {
            on_hold.inspect(|node| self.carried.learn(node));
            (self.usual, self.on_hold) = (on_hold.or(self.usual), latest);
        }
    }
}

fn readings(rates: &NetworkRates, talkers: &[Talker]) -> Vec<Reading> {
    let loss = talkers::median_loss(talkers).map(|loss| Reading::of(Gauge::PacketLoss, loss));
    let loss = loss.map(|reading| Reading { limit: Some(LEAST_LOSS), ..reading });
    let of_traffic =
        |measure: &Measure| Some(Reading::of(measure.gauge(), measure.rate(&rates.node?)));
    loss.into_iter().chain(Measure::VARIANTS.iter().filter_map(of_traffic)).collect()
}
