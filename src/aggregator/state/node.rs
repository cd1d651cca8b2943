//! One node: what its Node says, joined with what its agent says.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use super::ring::Ring;
use crate::{
    aggregator::pace::Pace,
    config::{Mode, Policy},
    history::Interval,
    model::{Guidance, HostFacts, Isolation, Moment, PeerMedian, Report, State, Verdict},
    present::{NodeSummary, PastAction},
    rebalance::view::{Evidence, Node},
};

/// Three missed reports.
pub(crate) const SILENT_AFTER: Duration = Duration::from_secs(35);
/// One missed report. A node is not silent yet, but no pod is evicted from it.
pub(crate) const AWAY_AFTER: Duration = Duration::from_secs(15);
/// For marks and reports, which travel apart, to agree again.
const TIME_TO_AGREE: Duration = Duration::from_secs(10);
const ACTIONS_KEPT: usize = 16;
/// An agent sends at most five a second.
const REPORTS_A_SECOND: u32 = 30;
const REPORTS_AT_ONCE: u32 = 200;

/// Room for a rollout's second pod, and for connections whose end has not been noticed yet.
const MOST_STREAMS: usize = 4;

#[derive(Debug, smart_default::SmartDefault)]
pub(crate) struct NodeState {
    pub node: Node,
    pub host: Option<HostFacts>,
    pub latest: Option<LatestReport>,
    pub ring: Ring,
    pub done: VecDeque<PastAction>,
    /// Its agent's streams follow this.
    guidance: watch::Sender<Guidance>,
    #[default(Semaphore::new(MOST_STREAMS).into())]
    streams: Arc<Semaphore>,
    pace: Pace,
    evidence: Arc<Evidence>,
    /// When its agent came back. `None` while it is away.
    returned: Option<Moment>,
    /// Since when its marks and its report have told of different states.
    disagreeing_since: Option<Moment>,
    /// How it last stood, and since when, for where its marks do not tell.
    seen: Option<(Isolation, Moment)>,
    /// What watchers were last told, without figures.
    last_published: Option<NodeSummary>,
}

#[derive(Debug)]
pub(crate) struct LatestReport {
    pub at: Moment,
    pub report: Report,
    /// All that it rests on was measured since its agent last came back.
    is_all_new: bool,
}

impl NodeState {
    /// A Node that was made again under the same name is another machine.
    pub(crate) fn update(&mut self, node: Node) {
        if node.uid != self.node.uid {
            *self = Self { guidance: self.guidance.clone(), ..Self::default() };
        }
        self.node = node;
    }

    pub(crate) fn open_stream(&self) -> Option<(OwnedSemaphorePermit, watch::Receiver<Guidance>)> {
        Some((Arc::clone(&self.streams).try_acquire_owned().ok()?, self.guidance.subscribe()))
    }

    pub(crate) fn may_report(&mut self, now: Moment) -> bool {
        self.pace.allows(now, REPORTS_A_SECOND, REPORTS_AT_ONCE)
    }

    /// What it has lost since its last report, with the verdict that it had. `None` after a silence.
    pub(crate) fn interval_until(
        &self,
        next: &Report,
        now: Moment,
    ) -> Option<(Interval, &Verdict)> {
        let (earlier, seconds) =
            (self.recent(now)?, now.since(self.latest.as_ref()?.at).as_secs_f64());
        let of_the_node = (self.node.capacity.get("cpu") / 1000) as u32;
        let cpus = self.host.as_ref().map(|host| host.cpus).filter(|cpus| *cpus > 0);
        Some((
            Interval::between(earlier, next, seconds, cpus.unwrap_or(of_the_node)),
            &earlier.verdict,
        ))
    }

    /// A finding can rest on what was measured up to `finding_reach` ago.
    pub(crate) fn handle_report(
        &mut self,
        report: Report,
        host: Option<HostFacts>,
        finding_reach: Duration,
        now: Moment,
    ) {
        // Only the first report of a stream has the host.
        if host.is_some() || self.latest.as_ref().is_none_or(|it| now.since(it.at) >= AWAY_AFTER) {
            self.returned = None;
        }
        let is_all_new = now.since(*self.returned.get_or_insert(now)) >= finding_reach;
        self.evidence = Arc::new(Evidence::of(&report));
        self.ring.add(now.unix_seconds() as u32, &report);
        self.latest = Some(LatestReport { at: now, report, is_all_new });
        self.host = host.or(self.host.take());
    }

    pub(crate) fn handle_end_of_stream(&mut self) {
        self.returned = None;
    }

    pub(crate) fn note(&mut self, action: PastAction) {
        if self.done.len() == ACTIONS_KEPT {
            self.done.pop_front();
        }
        self.done.push_back(action);
    }

    pub(crate) fn guide(&self, emptied_episode: Option<&String>, peer_medians: &[PeerMedian]) {
        let is_known = |it: &Guidance| {
            it.emptied_episode.as_ref() == emptied_episode && it.peer_medians == peer_medians
        };
        if !is_known(&self.guidance.borrow()) {
            self.guidance.send_replace(Guidance {
                emptied_episode: emptied_episode.cloned(),
                peer_medians: peer_medians.to_vec(),
            });
        }
    }

    pub(crate) fn recent(&self, now: Moment) -> Option<&Report> {
        let latest = self.latest.as_ref()?;
        (now.since(latest.at) < SILENT_AFTER).then_some(&latest.report)
    }

    /// The state is read from the marks, and is fresh if a recent report confirms it. Only `observe`,
    /// which has no marks, goes by reports.
    pub(crate) fn joined(&self, policy: &Policy, now: Moment) -> Node {
        let (mut node, policy) = (self.node.clone(), policy.of_pool(&self.node.pool));
        let Some((latest, report)) = self.latest.as_ref().zip(self.recent(now)) else {
            return node;
        };
        let reported = &report.verdict;
        if policy.mode == Mode::Observe {
            node.verdict = reported.clone();
        }
        // The marks follow the report, and no pod may be evicted in between.
        if (node.verdict.state, reported.state) == (State::Breached, State::Probation) {
            node.verdict.state = State::Probation;
        }
        node.evidence = Some(Arc::clone(&self.evidence));
        node.fresh = Isolation::from(reported.state) == Isolation::from(node.verdict.state);
        node.health = report.health;
        if let Some(harm) = report.harm.as_ref().filter(|harm| Some(harm.cause) == node.cause()) {
            node.harm = harm.weight();
            node.fault_age = Duration::try_from_secs_f64(harm.over_seconds).ok();
        }
        let is_there = self.returned.is_some() && now.since(latest.at) < AWAY_AFTER;
        let has_the_finding = node.cause().is_some_and(|cause| report.finds(cause));
        node.harm_goes_on =
            is_there && latest.is_all_new && has_the_finding && reported.state == State::Breached;
        node.is_still_bad = is_there
            && policy.remedies.replace_node.is_some()
            && node.platform.has_pods_and_nodes()
            && report.is_still_bad();
        node
    }

    pub(crate) fn summary(&self, policy: &Policy, now: Moment) -> NodeSummary {
        let mut node = self.joined(policy, now);
        // Otherwise each breach and each release would be shown as `unknown` for a moment.
        node.fresh |= self.disagreeing_since.is_some_and(|since| now.since(since) < TIME_TO_AGREE);
        let isolation = Isolation::from(node.state());
        let since = match (node.marked_since, self.seen) {
            (Some(marked), _) if isolation == self.node.verdict.state.into() => marked,
            (_, Some((seen, since))) if seen == isolation => since.unix_seconds(),
            _ => now.unix_seconds(),
        };
        let mut summary = NodeSummary::of(&node, self.recent(now), since);
        if let (Some(left), Some(latest)) = (&mut summary.hold_left_seconds, &self.latest) {
            *left = (*left - now.since(latest.at).as_secs_f64()).max(0.0);
        }
        summary
    }

    /// Cheaper than to join it.
    pub(crate) fn may_have_an_incident(&self) -> bool {
        self.node.verdict.episode.is_some()
            || !self.node.orders.is_empty()
            || self.latest.as_ref().is_some_and(|latest| latest.report.verdict.episode.is_some())
    }

    pub(crate) fn disagrees(&self) -> bool {
        self.disagreeing_since.is_some()
    }

    /// Its marks are those of an agent that has not reported to this replica yet.
    pub(crate) fn is_awaited(&self) -> bool {
        self.latest.is_none() && self.node.has_marks && self.node.should_report()
    }

    pub(crate) fn fell_silent(&self, now: Moment) -> bool {
        self.last_published.as_ref().is_some_and(|it| it.fresh) && self.recent(now).is_none()
    }

    /// The summary, if watchers have not heard its like.
    pub(crate) fn news(&mut self, policy: &Policy, now: Moment) -> Option<NodeSummary> {
        let disagrees = self.recent(now).is_some() && !self.joined(policy, now).fresh;
        self.disagreeing_since = disagrees.then(|| self.disagreeing_since.unwrap_or(now));
        let summary = self.summary(policy, now);
        let isolation = Isolation::from(summary.state);
        self.seen = self.seen.filter(|(seen, _)| *seen == isolation).or(Some((isolation, now)));
        let comparable = summary.clone().without_figures();
        if self.last_published.as_ref() == Some(&comparable) {
            return None;
        }
        self.last_published = Some(comparable);
        Some(summary)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        config::Config,
        model::{Cause, Episode, Finding, Health},
        rpc::{v1, wire::Twin},
    };

    #[test]
    fn a_stream_that_ends_makes_way_for_another() {
        let state = NodeState::default();
        let mut open: Vec<_> = (0..=MOST_STREAMS).filter_map(|_| state.open_stream()).collect();
        assert_eq!(open.len(), MOST_STREAMS);
        open.pop();
        assert!(state.open_stream().is_some());
    }

    fn policy(yaml: &str) -> Policy {
        Policy::resolve(&Config::parse(yaml).unwrap())
    }

    fn taint() -> Policy {
        policy("mode: taint")
    }

    fn at(second: u64) -> Moment {
        Moment::START + Duration::from_secs(second)
    }

    fn heard(marked: State, reported: State, at: Moment) -> NodeState {
        let mut state = NodeState::default();
        state.node.verdict.state = marked;
        let report =
            Report { verdict: Verdict { state: reported, episode: None }, ..<_>::default() };
        state.handle_report(report, None, Duration::ZERO, at);
        state
    }

    fn stolen(state: State) -> Report {
        let episode = Episode::new("e".into(), Cause::CpuSteal, "cpu".into(), String::new());
        Report { verdict: Verdict { state, episode: Some(episode) }, ..<_>::default() }
    }

    #[test]
    fn ok_takes_marks_and_a_recent_report_that_agree() {
        let state = |marked, reported, age| {
            heard(marked, reported, at(0)).joined(&taint(), at(age)).state()
        };
        assert_eq!(state(State::Ok, State::Ok, 34), State::Ok);
        assert_eq!(state(State::Ok, State::Ok, 35), State::Unknown);
        assert_eq!(state(State::Ok, State::Breached, 0), State::Unknown);
        assert_eq!(state(State::Breached, State::Breached, 35), State::Breached);
    }

    #[test]
    fn peers_hear_of_the_nodes_own_disks_only() {
        let disk = |role: &str, seconds| v1::Disk {
            name: role.to_owned(),
            role: role.to_owned(),
            usual_await_seconds: [("reads".to_owned(), seconds)].into(),
            ..v1::Disk::default()
        };
        let disks = vec![disk("system", 0.004), disk("volume", 0.009), disk("local-ssd", f64::NAN)];
        let signals = Some(v1::Signals { disks, ..v1::Signals::default() });
        let disks = Evidence::of(&v1::Report { signals, ..<_>::default() }.read().unwrap()).disks;
        assert_eq!(
            disks.iter().map(|disk| (&*disk.device, disk.await_seconds)).collect::<Vec<_>>(),
            [("system", 0.004)]
        );
    }

    #[test]
    fn a_breach_dates_from_its_marks_and_silence_from_when_it_was_noticed() {
        for (verdict, since) in [(State::Breached, 7), (State::Ok, 140)] {
            let mut state = heard(verdict, verdict, at(100));
            state.node.marked_since = Some(7);
            assert_eq!(state.news(&taint(), at(100)).unwrap().since, 7);
            state.news(&taint(), at(140));
            assert_eq!(state.summary(&taint(), at(500)).since, since);
        }
    }

    #[test]
    fn a_report_that_is_ahead_of_its_marks_is_not_shown_as_unknown_unless_they_stay_behind() {
        let mut state = heard(State::Ok, State::Breached, at(0));
        assert_eq!(state.news(&taint(), at(0)).unwrap().state, State::Ok);
        assert_eq!(state.joined(&taint(), at(0)).state(), State::Unknown, "it is no destination");
        assert_eq!(state.news(&taint(), at(0) + TIME_TO_AGREE).unwrap().state, State::Unknown);
    }

    #[test]
    fn harm_goes_on_only_by_what_an_agent_has_measured_since_it_came_back() {
        let findings = vec![Finding::new(Cause::CpuSteal, "cpu", 2.0, String::new())];
        let report = Report { findings, ..stolen(State::Breached) };
        let mut state = NodeState::default();
        state.node.verdict = report.verdict.clone();
        let goes_on = |state: &NodeState, second| state.joined(&taint(), at(second)).harm_goes_on;
        let reporting = |state: &mut NodeState, second| {
            state.handle_report(report.clone(), None, Duration::from_secs(15), at(second));
            goes_on(state, second)
        };
        assert_eq!([0, 10, 20].map(|it| reporting(&mut state, it)), [false, false, true]);
        assert_eq!([34, 35].map(|it| goes_on(&state, it)), [true, false], "it is frozen");
        assert_eq!([60, 70, 80].map(|it| reporting(&mut state, it)), [false, false, true]);
        state.handle_end_of_stream();
        assert!(!goes_on(&state, 80) && !reporting(&mut state, 81), "it was killed");
    }

    #[test]
    fn a_host_on_probation_is_still_bad_by_a_failed_test_or_by_a_whole_hold_without_work() {
        let replacing = policy("{mode: rebalance, remedies: {replaceNode: {}}}");
        for (health, is_emptied, hold_left, policy, is_still_bad) in [
            (Health::StillBad, false, 100.0, &replacing, true),
            (Health::StillBad, false, 100.0, &taint(), false),
            (Health::Unknown, true, 0.0, &replacing, true),
            (Health::Unknown, true, 100.0, &replacing, false),
            (Health::Unknown, false, 0.0, &replacing, false),
            (Health::Well, true, 0.0, &replacing, false),
        ] {
            let mut report =
                Report { health, hold_left_seconds: Some(hold_left), ..stolen(State::Probation) };
            report.verdict.episode.as_mut().unwrap().is_emptied = is_emptied;
            let mut state = NodeState::default();
            state.handle_report(report, None, Duration::ZERO, at(0));
            assert_eq!(
                state.joined(policy, at(1)).is_still_bad,
                is_still_bad,
                "{health:?} {hold_left}"
            );
            assert!(!state.joined(policy, at(0) + AWAY_AFTER).is_still_bad);
        }
    }

    #[test]
    fn observe_goes_by_reports() {
        let node =
            heard(State::Unknown, State::Breached, at(0)).joined(&policy("mode: observe"), at(0));
        assert_eq!((node.state(), node.fresh), (State::Breached, true));
    }

    #[test]
    fn new_figures_are_no_news_and_silence_is() {
        let mut state = heard(State::Ok, State::Ok, at(0));
        let mut report = |severity| {
            let finding = Finding::new(Cause::CpuSteal, "cpu", severity, String::new());
            state.latest.as_mut().unwrap().report.findings = vec![finding];
            state.news(&taint(), at(0))
        };
        assert_eq!(report(1.0).unwrap().findings[0].severity, 1.0);
        assert_eq!(report(2.0), None);
        assert!(state.fell_silent(at(35)));
        assert!(!state.news(&taint(), at(35)).unwrap().fresh);
    }
}
