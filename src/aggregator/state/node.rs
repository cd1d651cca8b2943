//! One node: what its Node says, joined with what its agent says.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use super::{latest_report::LatestReport, ring::Ring};
use crate::{
    aggregator::limits::Pace,
    config::Mode,
    model::{Isolation, Moment, State},
    rebalance::view::{Evidence, Node},
    rpc::v1,
};

/// Three missed reports.
pub(crate) const SILENT_AFTER: Duration = Duration::from_secs(35);
/// One missed report. A node is not silent yet, but no pod is evicted from it.
pub(crate) const AWAY_AFTER: Duration = Duration::from_secs(15);
/// For marks and reports, which travel apart, to agree again.
const TIME_TO_AGREE: Duration = Duration::from_secs(10);
const DEEDS_KEPT: usize = 16;

#[derive(Debug, Default)]
pub(crate) struct NodeState {
    pub node: Node,
    pub host: Option<v1::Host>,
    pub pace: Pace,
    pub latest: Option<LatestReport>,
    pub ring: Ring,
    pub deeds: VecDeque<v1::Deed>,
    evidence: Arc<Evidence>,
    /// When its agent came back. `None` while it is away.
    returned: Option<Moment>,
    /// Since when its marks and its report have told of different states.
    disagreeing_since: Option<Moment>,
    /// How it last stood, and since when, for where its marks do not tell.
    seen: Option<(Isolation, Moment)>,
    /// What watchers were last told, without figures.
    told: Option<v1::Node>,
}

impl NodeState {
    /// A Node that was made again under the same name is another machine.
    pub(crate) fn update(&mut self, node: Node) {
        if node.uid != self.node.uid {
            *self = Self::default();
        }
        self.node = node;
    }

    /// A finding can rest on what was measured up to `finding_reach` ago.
    pub(crate) fn handle_report(
        &mut self,
        report: v1::Report,
        host: Option<v1::Host>,
        finding_reach: Duration,
        now: Moment,
    ) {
        // Only the first report of a stream has the host.
        if host.is_some() || self.latest.as_ref().is_none_or(|it| now.since(it.at) >= AWAY_AFTER) {
            self.returned = None;
        }
        let is_all_new = now.since(*self.returned.get_or_insert(now)) >= finding_reach;
        self.evidence = Arc::new(report.evidence());
        self.ring.add(now.unix_seconds() as u32, &report);
        self.latest = Some(LatestReport { at: now, report, is_all_new });
        self.host = host.or(self.host.take());
    }

    pub(crate) fn handle_end_of_stream(&mut self) {
        self.returned = None;
    }

    pub(crate) fn note(&mut self, deed: v1::Deed) {
        if self.deeds.len() == DEEDS_KEPT {
            self.deeds.pop_front();
        }
        self.deeds.push_back(deed);
    }

    pub(crate) fn recent(&self, now: Moment) -> Option<&LatestReport> {
        self.latest.as_ref().filter(|latest| now.since(latest.at) < SILENT_AFTER)
    }

    /// The state is read from the marks, and is fresh if a recent report confirms it. Only `observe`,
    /// which has no marks, goes by reports.
    pub(crate) fn joined(&self, mode: Mode, now: Moment) -> Node {
        let mut node = self.node.clone();
        let Some(latest) = self.recent(now) else { return node };
        let report = &latest.report;
        let reported = report.verdict();
        if mode == Mode::Observe {
            node.verdict = reported.clone();
        }
        // The marks follow the report, and no pod may be evicted in between.
        if (node.verdict.state, reported.state) == (State::Breached, State::Probation) {
            node.verdict.state = State::Probation;
        }
        node.evidence = Some(Arc::clone(&self.evidence));
        node.fresh = Isolation::from(reported.state) == Isolation::from(node.verdict.state);
        if let Some(harm) = report.harm.clone().and_then(v1::Harm::read)
            && Some(harm.cause) == node.cause()
        {
            node.harm = harm.weight();
        }
        let is_there = self.returned.is_some() && now.since(latest.at) < AWAY_AFTER;
        let has_the_finding = report.findings.iter().any(|it| it.cause().known() == node.cause());
        node.harm_goes_on =
            is_there && latest.is_all_new && has_the_finding && reported.state == State::Breached;
        node
    }

    pub(crate) fn summary(&self, mode: Mode, now: Moment) -> v1::Node {
        let mut node = self.joined(mode, now);
        // Otherwise each breach and each release would be shown as `unknown` for a moment.
        node.fresh |= self.disagreeing_since.is_some_and(|since| now.since(since) < TIME_TO_AGREE);
        let isolation = Isolation::from(node.state());
        let marked = node.marked_since.filter(|_| isolation == self.node.verdict.state.into());
        let seen = self.seen.filter(|(seen, _)| *seen == isolation).map_or(now, |(_, since)| since);
        let latest = self.recent(now);
        let since = marked.unwrap_or(seen.unix_seconds());
        let mut summary = v1::Node::of(&node, latest.map(|latest| &latest.report), since);
        if let (Some(left), Some(latest)) = (&mut summary.hold_left_seconds, latest) {
            *left = (*left - now.since(latest.at).as_secs_f64()).max(0.0);
        }
        summary
    }

    /// Cheaper than to join it.
    pub(crate) fn may_have_an_incident(&self) -> bool {
        self.node.verdict.episode.is_some()
            || !self.node.orders.is_empty()
            || self.latest.as_ref().is_some_and(|latest| latest.report.episode.is_some())
    }

    pub(crate) fn cpus(&self) -> u32 {
        let of_the_node = (self.node.capacity.get("cpu") / 1000) as u32;
        self.host.as_ref().map(|host| host.cpus).filter(|cpus| *cpus > 0).unwrap_or(of_the_node)
    }

    pub(crate) fn disagrees(&self) -> bool {
        self.disagreeing_since.is_some()
    }

    /// Its marks are those of an agent that has not reported to this replica yet.
    pub(crate) fn is_awaited(&self) -> bool {
        self.latest.is_none() && self.node.has_marks && self.node.should_report()
    }

    pub(crate) fn fell_silent(&self, now: Moment) -> bool {
        self.told.as_ref().is_some_and(|told| told.fresh) && self.recent(now).is_none()
    }

    /// The summary, if watchers have not heard its like.
    pub(crate) fn news(&mut self, mode: Mode, now: Moment) -> Option<v1::Node> {
        let disagrees = self.recent(now).is_some() && !self.joined(mode, now).fresh;
        self.disagreeing_since = disagrees.then(|| self.disagreeing_since.unwrap_or(now));
        let summary = self.summary(mode, now);
        let isolation = Isolation::from(summary.state().known().unwrap_or_default());
        self.seen = self.seen.filter(|(seen, _)| *seen == isolation).or(Some((isolation, now)));
        let comparable = summary.clone().without_figures();
        (self.told.replace(comparable) != self.told).then_some(summary)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Verdict;

    fn heard(marked: State, reported: State, at: Moment) -> NodeState {
        let verdict = Verdict { state: marked, episode: None };
        let report = v1::Report { state: reported.into(), ..v1::Report::default() };
        NodeState {
            latest: Some(LatestReport { at, report, is_all_new: true }),
            node: Node { verdict, ..Node::default() },
            ..NodeState::default()
        }
    }

    #[test]
    fn ok_takes_marks_and_a_recent_report_that_agree() {
        let now = Moment::START;
        let state = |marked, reported, age| {
            heard(marked, reported, now).joined(Mode::Taint, now + age).state()
        };
        assert_eq!(state(State::Ok, State::Ok, Duration::from_secs(34)), State::Ok);
        assert_eq!(state(State::Ok, State::Ok, SILENT_AFTER), State::Unknown);
        assert_eq!(state(State::Ok, State::Breached, Duration::ZERO), State::Unknown);
        assert_eq!(state(State::Breached, State::Breached, SILENT_AFTER), State::Breached);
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
        let (mut record, now) = (NodeState::default(), Moment::START);
        record.handle_report(
            v1::Report { signals, ..v1::Report::default() },
            None,
            Duration::ZERO,
            now,
        );
        let disks = record.joined(Mode::Taint, now).evidence.unwrap().disks.clone();
        assert_eq!(
            disks.iter().map(|disk| (&*disk.device, disk.await_seconds)).collect::<Vec<_>>(),
            [("system", 0.004)]
        );
    }

    #[test]
    fn a_breach_dates_from_its_marks_and_silence_from_when_it_was_noticed() {
        let at = |second| Moment::START + Duration::from_secs(second);
        for (state, since) in [(State::Breached, 7), (State::Ok, 140)] {
            let mut record = heard(state, state, at(100));
            record.node.marked_since = Some(7);
            assert_eq!(record.news(Mode::Taint, at(100)).unwrap().since_unix_seconds, 7);
            record.news(Mode::Taint, at(140));
            assert_eq!(record.summary(Mode::Taint, at(500)).since_unix_seconds, since);
        }
    }

    #[test]
    fn a_report_that_is_ahead_of_its_marks_is_not_shown_as_unknown_unless_they_stay_behind() {
        let now = Moment::START;
        let mut record = heard(State::Ok, State::Breached, now);
        assert_eq!(record.news(Mode::Taint, now).unwrap().state(), v1::State::Ok);
        assert_eq!(record.joined(Mode::Taint, now).state(), State::Unknown, "it is no destination");
        assert_eq!(
            record.news(Mode::Taint, now + TIME_TO_AGREE).unwrap().state(),
            v1::State::Unknown
        );
    }

    #[test]
    fn harm_goes_on_only_by_what_an_agent_has_measured_since_it_came_back() {
        let cause = v1::Cause::CpuSteal.into();
        let report = v1::Report {
            state: v1::State::Breached.into(),
            episode: Some(v1::Episode { cause, ..<_>::default() }),
            findings: vec![v1::Finding { cause, ..<_>::default() }],
            ..<_>::default()
        };
        let mut record = NodeState::default();
        record.node.verdict = report.verdict();
        let at = |second| Moment::START + Duration::from_secs(second);
        let goes_on =
            |record: &NodeState, second| record.joined(Mode::Taint, at(second)).harm_goes_on;
        let reporting = |record: &mut NodeState, second| {
            record.handle_report(report.clone(), None, Duration::from_secs(15), at(second));
            goes_on(record, second)
        };
        assert_eq!([0, 10, 20].map(|it| reporting(&mut record, it)), [false, false, true]);
        assert_eq!([34, 35].map(|it| goes_on(&record, it)), [true, false], "it is frozen");
        assert_eq!([60, 70, 80].map(|it| reporting(&mut record, it)), [false, false, true]);
        record.handle_end_of_stream();
        assert!(!goes_on(&record, 80) && !reporting(&mut record, 81), "it was killed");
    }

    #[test]
    fn observe_goes_by_reports() {
        let now = Moment::START;
        let node = heard(State::Unknown, State::Breached, now).joined(Mode::Observe, now);
        assert_eq!((node.state(), node.fresh), (State::Breached, true));
    }

    #[test]
    fn new_figures_are_no_news_and_silence_is() {
        let now = Moment::START;
        let mut record = heard(State::Ok, State::Ok, now);
        let mut report = |severity| {
            let finding = v1::Finding { severity, ..v1::Finding::default() };
            record.latest.as_mut().unwrap().report.findings = vec![finding];
            record.news(Mode::Taint, now)
        };
        assert_eq!(report(1.0).unwrap().findings[0].severity, 1.0);
        assert_eq!(report(2.0), None);
        assert!(record.fell_silent(now + SILENT_AFTER));
        assert!(!record.news(Mode::Taint, now + SILENT_AFTER).unwrap().fresh);
    }
}
