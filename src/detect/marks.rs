//! A verdict becomes the marks that its Node should carry.

use std::time::Duration;

use super::Status;
use crate::{
    config::Mode,
    model::{
        Directive, Episode, Harm, Marks, Moment, State, Verdict,
        marks::{Condition, Hardness, Taint},
    },
};

/// What others have written on the Node that bears on its marks.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub(crate) struct NodeOverrides {
    pub paused: bool,
    pub is_quarantined_by_hand: bool,
    pub directive: Option<Directive>,
    /// Karpenter treats a soft taint as hard, so on its nodes one would escape the budget.
    pub soft_taint_is_hard: bool,
    pub has_hard_taint: bool,
}

pub(crate) fn wanted_marks(status: &Status, steering: &NodeOverrides, mode: Mode) -> Marks {
    if mode == Mode::Observe {
        return Marks::default();
    }
    let verdict = &status.report.verdict;
    let cause = verdict.episode.as_ref().map(|episode| episode.cause);
    Marks {
        isolation: Some(verdict.state.into()),
        cause: if verdict.state.is_breached() { cause } else { None },
        local_ssd: status.report.has_local_ssd(),
        verdict_annotation: Some(status.saved.annotation()),
        baselines_annotation: status.baselines.annotation(),
        condition: Some(condition(verdict, status.saved.harm.as_ref().map(|saved| &saved.harm))),
        taint: hardness(verdict, steering).map(|hardness| Taint { cause, hardness }),
    }
}

pub(crate) fn hardness(verdict: &Verdict, steering: &NodeOverrides) -> Option<Hardness> {
    let episode = verdict.episode.as_ref();
    let of_host = episode.filter(|episode| verdict.state.is_breached() && episode.cause.is_host());
    match &steering.directive {
        _ if steering.paused => None,
        _ if steering.is_quarantined_by_hand => Some(Hardness::Hard),
        Some(Directive::Withhold) => None,
        Some(Directive::Repel { .. }) => Some(Hardness::Soft),
        Some(grant) if of_host.is_some_and(|open| grant.quarantines(&open.id)) => {
            Some(Hardness::Hard)
        }
        // A later release may mean a quarantine by it, so the one that is there stays.
        Some(Directive::Unknown) if steering.has_hard_taint && of_host.is_some() => {
            Some(Hardness::Hard)
        }
        _ if steering.soft_taint_is_hard => None,
        _ => episode.map(|_| Hardness::Soft),
    }
}

/// `harm` is as it was last saved, so that the message stays still.
fn condition(verdict: &Verdict, harm: Option<&Harm>) -> Condition {
    let cost = harm.map(|harm| format!(" {harm}")).unwrap_or_default();
    let (status, reason, message) = match (verdict.state, &verdict.episode) {
        (State::Ok, _) => {
            ("False", "NoBreach", "The signals that this node offers show no breach.".to_owned())
        }
        (_, None) => match harm {
            Some(Harm { cause, .. }) => {
                ("Unknown", "Weighing", format!("A new agent sees {cause}, which may last."))
            }
            None => ("Unknown", "NoSignal", "There is no signal to judge by.".to_owned()),
        },
        (State::Breached, Some(episode)) => {
            let chronic = " It keeps coming back: replace the node.";
            let advice = if episode.is_chronic() { chronic } else { "" };
            (
                "True",
                episode.cause.reason().unwrap_or("Breached"),
                format!("{}{cost}{advice}", episode.evidence),
            )
        }
        (State::Probation, Some(Episode { evidence, is_emptied: true, .. })) => (
            "True",
            "Probation",
            format!(
                "It is emptied; the marks stay until it is shown well. At the breach: {evidence}{cost}"
            ),
        ),
        (State::Probation, Some(Episode { cause, evidence, .. })) => (
            "True",
            "Probation",
            format!(
                "{cause} is no longer seen; the marks stay for the hold. At the breach: {evidence}{cost}"
            ),
        ),
        (State::Unknown, Some(Episode { cause, .. })) => (
            "Unknown",
            "Unverified",
            format!("The hold ended with no evidence that {cause} is over, or that it goes on."),
        ),
    };
    Condition { status, reason, message }
}

const LONGEST: Duration = Duration::from_mins(15);

#[derive(Debug, Default)]
pub(crate) struct RepelTimer(Option<(String, Moment)>);

impl RepelTimer {
    /// Takes out a `repel` whose time is up.
    pub(crate) fn apply(&mut self, now: Moment, mut steering: NodeOverrides) -> NodeOverrides {
        let Some(Directive::Repel { id, seconds }) = &steering.directive else { return steering };
        if self.0.as_ref().is_none_or(|(seen, _)| seen != id) {
            self.0 = Some((id.clone(), now + Duration::from_secs(*seconds).min(LONGEST)));
        }
        if self.left(now).is_none() {
            steering.directive = None;
        }
        steering
    }

    pub(crate) fn left(&self, now: Moment) -> Option<Duration> {
        self.0.as_ref().map(|(_, end)| end.since(now)).filter(|left| !left.is_zero())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        detect::SavedVerdict,
        model::{Cause, Isolation, Report},
    };

    fn status(state: State, cause: Cause) -> Status {
        let episode = Episode {
            id: "e1".into(),
            cause,
            subject: "cpu".into(),
            evidence: "Half is stolen.".into(),
            relapses: 0,
            hold_seconds: 300.0,
            is_emptied: false,
        };
        let verdict = Verdict { state, episode: Some(episode) };
        let report = Report { verdict: verdict.clone(), ..Report::default() };
        Status { report, saved: SavedVerdict::of(verdict), ..Status::default() }
    }

    fn taint(state: State, cause: Cause, steering: &NodeOverrides) -> Option<Hardness> {
        wanted_marks(&status(state, cause), steering, Mode::Taint).taint.map(|taint| taint.hardness)
    }

    fn granted(episode: &str) -> NodeOverrides {
        let directive = Some(Directive::Quarantine { episode: episode.into() });
        NodeOverrides { directive, ..NodeOverrides::default() }
    }

    #[test]
    fn the_hard_taint_needs_a_directive_for_this_episode_and_a_host_cause() {
        use crate::model::{Cause::*, State::*, marks::Hardness::*};
        assert_eq!(taint(Breached, CpuSteal, &NodeOverrides::default()), Some(Soft));
        assert_eq!(taint(Breached, CpuSteal, &granted("e1")), Some(Hard));
        assert_eq!(taint(Probation, CpuSteal, &granted("e1")), Some(Hard));
        assert_eq!(taint(Breached, CpuSteal, &granted("e0")), Some(Soft));
        assert_eq!(taint(Breached, NoisyPod, &granted("e1")), Some(Soft));
        assert_eq!(taint(Unknown, CpuSteal, &granted("e1")), Some(Soft));
    }

    #[test]
    fn pause_and_withhold_keep_the_labels_and_drop_the_taint() {
        let paused = NodeOverrides { paused: true, ..granted("e1") };
        let withheld =
            NodeOverrides { directive: Some(Directive::Withhold), ..NodeOverrides::default() };
        for steering in [paused, withheld] {
            let marks =
                wanted_marks(&status(State::Probation, Cause::CpuSteal), &steering, Mode::Taint);
            assert_eq!(marks.taint, None);
            assert_eq!(marks.isolation, Some(Isolation::Breached));
            assert_eq!(marks.cause, Some(Cause::CpuSteal));
        }
    }

    #[test]
    fn a_persons_quarantine_outranks_every_directive_but_not_a_pause() {
        for directive in [None, Some(Directive::Withhold)] {
            let by_hand =
                NodeOverrides { is_quarantined_by_hand: true, directive, ..<_>::default() };
            let taint = wanted_marks(&Status::default(), &by_hand, Mode::Taint).taint.unwrap();
            assert_eq!((taint.value(), taint.hardness), ("by-hand", Hardness::Hard));
            assert_eq!(
                hardness(&Verdict::default(), &NodeOverrides { paused: true, ..by_hand }),
                None
            );
        }
    }

    #[test]
    fn a_karpenter_node_gets_no_taint_without_a_directive() {
        let waiting = NodeOverrides { soft_taint_is_hard: true, ..NodeOverrides::default() };
        assert_eq!(taint(State::Breached, Cause::SlowDisk, &waiting), None);
        let granted = NodeOverrides { soft_taint_is_hard: true, ..granted("e1") };
        assert_eq!(taint(State::Breached, Cause::SlowDisk, &granted), Some(Hardness::Hard));
    }

    #[test]
    fn a_later_releases_directive_neither_sets_a_hard_taint_nor_lifts_one() {
        let taint = |state, has_hard_taint| {
            let directive = Some(Directive::Unknown);
            taint(
                state,
                Cause::CpuSteal,
                &NodeOverrides { directive, has_hard_taint, ..<_>::default() },
            )
        };
        assert_eq!(taint(State::Breached, true), Some(Hardness::Hard));
        assert_eq!(taint(State::Breached, false), Some(Hardness::Soft));
        assert_eq!(taint(State::Unknown, true), Some(Hardness::Soft));
    }

    #[test]
    fn observe_wants_no_mark() {
        let status = status(State::Breached, Cause::CpuSteal);
        assert_eq!(wanted_marks(&status, &granted("e1"), Mode::Observe), Marks::default());
    }

    #[test]
    fn a_repel_runs_from_when_its_id_is_first_seen_and_no_longer_than_the_cap() {
        let mut timer = RepelTimer::default();
        let mut holds = |second, id: &str, seconds| {
            let directive = Some(Directive::Repel { id: id.to_owned(), seconds });
            let now = Moment::START + Duration::from_secs(second);
            timer
                .apply(now, NodeOverrides { directive, ..NodeOverrides::default() })
                .directive
                .is_some()
        };
        assert_eq!([100, 159, 160].map(|second| holds(second, "a", 60)), [true, true, false]);
        assert_eq!(
            [200, 1099, 1100].map(|second| holds(second, "b", u64::MAX)),
            [true, true, false]
        );
    }
}
