//! One node: what its Node says, joined with what its agent says.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use super::{heard::Heard, limits::Pace, ring::Ring};
use crate::{
    config::Mode,
    model::{Isolation, Moment, State},
    rebalance::view::{Evidence, Node},
    rpc::v1,
};

/// Three missed reports.
const SILENT_AFTER: Duration = Duration::from_secs(35);
const DEEDS_KEPT: usize = 16;

#[derive(Debug, Default)]
pub(super) struct Record {
    pub node: Node,
    pub host: Option<v1::Host>,
    pub pace: Pace,
    pub latest: Option<Heard>,
    pub ring: Ring,
    pub deeds: VecDeque<v1::Deed>,
    evidence: Arc<Evidence>,
    /// How it last stood, and since when, for where its marks do not tell.
    seen: Option<(Isolation, Moment)>,
    /// What watchers were last told, without figures.
    told: Option<v1::Node>,
}

impl Record {
    /// A Node that was made again under the same name is another machine.
    pub(super) fn update(&mut self, node: Node) {
        if node.uid != self.node.uid {
            *self = Self::default();
        }
        self.node = node;
    }

    pub(super) fn hear(&mut self, report: v1::Report, host: Option<v1::Host>, now: Moment) {
        self.evidence = Arc::new(report.evidence());
        self.ring.add(now.whole_seconds() as u32, &report);
        self.latest = Some(Heard::new(now, report));
        self.host = host.or(self.host.take());
    }

    pub(super) fn note(&mut self, deed: v1::Deed) {
        if self.deeds.len() == DEEDS_KEPT {
            self.deeds.pop_front();
        }
        self.deeds.push_back(deed);
    }

    pub(super) fn recent(&self, now: Moment) -> Option<&Heard> {
        self.latest.as_ref().filter(|heard| now.since(heard.at) < SILENT_AFTER)
    }

    /// Marks decide, and reports prove freshness. Only `observe`, which has no marks, goes by reports.
    pub(super) fn joined(&self, mode: Mode, now: Moment) -> Node {
        let mut node = self.node.clone();
        let Some(Heard { gist: report, .. }) = self.recent(now) else { return node };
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
        let of_cause = report.findings.iter().filter(|found| found.cause().known() == node.cause());
        node.severity = of_cause.map(|finding| finding.severity).fold(0.0, f64::max);
        node
    }

    pub(super) fn summary(&self, mode: Mode, now: Moment) -> v1::Node {
        let node = self.joined(mode, now);
        let isolation = Isolation::from(node.state());
        let marked = node.marked_since.filter(|_| isolation == self.node.verdict.state.into());
        let seen = self.seen.filter(|(seen, _)| *seen == isolation).map_or(now, |(_, since)| since);
        let report = self.recent(now).map(|heard| &heard.gist);
        v1::Node::of(&node, report, marked.unwrap_or(seen.whole_seconds()))
    }

    pub(super) fn fell_silent(&self, now: Moment) -> bool {
        self.told.as_ref().is_some_and(|told| told.fresh) && self.recent(now).is_none()
    }

    /// The summary, if watchers have not heard its like.
    pub(super) fn news(&mut self, mode: Mode, now: Moment) -> Option<v1::Node> {
        let summary = self.summary(mode, now);
        let isolation = Isolation::from(summary.state().known().unwrap_or_default());
        self.seen = self.seen.filter(|(seen, _)| *seen == isolation).or(Some((isolation, now)));
        let gist = summary.clone().without_figures();
        (self.told.replace(gist) != self.told).then_some(summary)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Verdict;

    fn heard(marked: State, reported: State, at: Moment) -> Record {
        let verdict = Verdict { state: marked, episode: None };
        let report = v1::Report { state: reported.into(), ..v1::Report::default() };
        Record {
            latest: Some(Heard::new(at, report)),
            node: Node { verdict, ..Node::default() },
            ..Record::default()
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
        let (mut record, now) = (Record::default(), Moment::START);
        record.hear(v1::Report { signals, ..v1::Report::default() }, None, now);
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
            record.latest.as_mut().unwrap().gist.findings = vec![finding];
            record.news(Mode::Taint, now)
        };
        assert_eq!(report(1.0).unwrap().findings[0].severity, 1.0);
        assert_eq!(report(2.0), None);
        assert!(record.fell_silent(now + SILENT_AFTER));
        assert!(!record.news(Mode::Taint, now + SILENT_AFTER).unwrap().fresh);
    }
}
