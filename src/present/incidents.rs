//! Incidents in words, for screens and notices alike.

use std::collections::BTreeSet;

use crate::{
    history::{
        AffectedWorkloads, Effect, Entry, EntryKind, Excerpt, FollowUp, Incident, Period, Query,
        Reach,
    },
    model::{
        Cause, Code, Harm, State,
        marks::BY_HAND,
        text::{age, clock, count, percent, some_of, spelled_out, utc},
    },
    present::Link,
};

impl Reach {
    /// Such as `in the last 12h`. It names no more time than was watched.
    pub(crate) fn time_in_words(self, period: Period, now: i64) -> String {
        /// A round, and the clocks of two machines.
        const SLACK_SECONDS: i64 = 60;
        let watched = format!("in the {} that partywall has watched", age(self.watched_seconds));
        let Some(since) = period.since.filter(|since| *since > 0) else { return watched };
        let end = period.end(now);
        let is_whole = self.watched_seconds + SLACK_SECONDS.min((end - since) / 10) >= end - since;
        let [from, to] = [since, end].map(|it| clock(it, "%Y-%m-%d %H:%M"));
        match (period.until, is_whole) {
            (None, true) => format!("in the last {}", age(end - since)),
            (None, false) => format!("{watched} of the last {}", age(end - since)),
            (Some(_), true) => format!("from {from} to {to} UTC"),
            (Some(_), false) => format!("{watched} from {from} to {to} UTC"),
        }
    }
}

impl Excerpt {
    /// For an excerpt with no incident.
    pub(crate) fn absence_in_words(&self, query: &Query, now: i64) -> String {
        let on_node = query.node.as_ref().map(|node| format!(" on {node}"));
        let in_pool = query.pool.as_ref().map(|pool| format!(" in pool {pool}"));
        let (place, reach) = (on_node.or(in_pool).unwrap_or_default(), self.reach);
        let mut words = match self.dropped_in_words() {
            Some(dropped) => format!("{dropped} None{place} is on record since."),
            None => format!("No incident{place} {}.", reach.time_in_words(query.period, now)),
        };
        if reach.node_state == Some(State::Unknown) {
            words += " Its state is unknown now, so one could go unseen.";
        }
        words
    }

    pub(crate) fn dropped_in_words(&self) -> Option<String> {
        let until = self.reach.dropped_until?;
        Some(format!("Incidents that ended by {} are no longer kept.", utc(until)))
    }

    /// It is no node now, and has no incident on record.
    pub(crate) fn is_of_an_unknown_name(&self) -> bool {
        self.incidents.is_empty() && self.reach.node_state.is_none()
    }
}

impl Incident {
    pub(crate) fn link(&self) -> Link {
        Link::Incident { node: self.node.clone(), id: self.id.clone() }
    }

    pub(crate) fn cause_in_words(&self) -> String {
        self.cause().map_or(BY_HAND.to_owned(), |cause| cause.to_string())
    }

    /// Such as `pool games, zone a, m7i.large, aws:///a/i-0123`.
    pub(crate) fn machine(&self) -> String {
        let (pool, zone) =
            (format!("pool {}", self.pool), self.zone.as_ref().map(|it| format!("zone {it}")));
        let facts = [Some(pool), zone, self.machine_type.clone(), self.provider_id.clone()];
        facts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    /// Such as `12m`, or `3m so far`.
    pub(crate) fn length(&self, now: i64) -> String {
        match self.ended {
            Some(ended) => age(ended - self.began),
            None => format!("{} so far", age(now - self.began)),
        }
    }

    pub(crate) fn lost_cpu_hours(&self) -> Option<f64> {
        let is_of_cpus = |it: &&Harm| matches!(it.cause, Cause::CpuSteal | Cause::HostPauses);
        Some(self.harm.as_ref().filter(is_of_cpus)?.lost_seconds? * f64::from(self.cpus?) / 3600.0)
    }

    /// Such as `35% for 6 minutes`.
    pub(crate) fn harm_in_brief(&self) -> Option<String> {
        let harm = self.harm.as_ref()?;
        Some(format!("{} for {}", percent(Harm::lost_ratio(harm)?), spelled_out(harm.over_seconds)))
    }

    /// Such as `quarantined, 3 pods moved`.
    pub(crate) fn what_was_done(&self) -> String {
        let has = |kind| self.entries_of(kind).next().is_some();
        let moved = format!("{} moved", count(self.hurt.moved as usize, "pod"));
        let is_held_up_by =
            |code| self.entries_of(EntryKind::Blocked).any(|it| it.code.as_ref() == Some(&code));
        let held_up = if is_held_up_by(Code::WideEvent) {
            "held up by a wide event"
        } else if is_held_up_by(Code::Frozen) {
            "held up by a freeze"
        } else {
            "held up"
        };
        let actions = [
            (EntryKind::Ordered, "overruled"),
            (EntryKind::Quarantined, "quarantined"),
            (EntryKind::Moved, &moved),
            (EntryKind::Drained, "drained"),
            (EntryKind::Resized, "resized"),
            (EntryKind::Undone, "undone"),
            (EntryKind::Stopped, "stopped"),
            (EntryKind::Blocked, held_up),
            (EntryKind::Requested, "handed over"),
            (EntryKind::Deleted, "node deleted"),
        ];
        let done: Vec<_> =
            actions.into_iter().filter(|(kind, _)| has(*kind)).map(|it| it.1).collect();
        if done.is_empty() { "nothing".to_owned() } else { done.join(", ") }
    }

    /// Such as `yes: 35% → 0.4%`. `None` if nothing was done that could have.
    pub(crate) fn whether_it_helped(&self) -> Option<String> {
        let follow_ups = |kinds: &[EntryKind]| -> Vec<&FollowUp> {
            let entries = self.entries.iter().filter(|entry| kinds.contains(&entry.kind));
            entries.filter_map(|entry| entry.follow_up.as_ref()).collect()
        };
        let remedies = follow_ups(&[EntryKind::Moved, EntryKind::Resized, EntryKind::Replaced]);
        let is_judged = |it: &&&FollowUp| matches!(it.effect, Effect::Helped | Effect::NoHelp);
        let judged: Vec<_> = remedies.iter().filter(is_judged).collect();
        let mean = |of: fn(&FollowUp) -> Option<f64>| {
            let sum: Option<f64> = judged.iter().map(|it| of(it)).sum();
            sum.map(|sum| sum / judged.len() as f64)
        };
        let helped = judged.iter().filter(|it| it.effect == Effect::Helped).count();
        let left = (self.hurt.blocked + self.hurt.staying) as usize;
        let figures = figures(mean(|it| it.before), mean(|it| it.after));
        Some(match helped {
            _ if judged.is_empty() => {
                let quarantines = follow_ups(&[EntryKind::Quarantined]);
                return remedies.first().or(quarantines.last()).map(|it| self.effect_in_words(it));
            }
            0 => format!("no{figures}"),
            _ if helped < judged.len() => format!("{helped} of {} times{figures}", judged.len()),
            _ if left > 0 => format!("partly{figures}, {} left behind", count(left, "pod")),
            _ => format!("yes{figures}"),
        })
    }
}

fn figures(before: Option<f64>, after: Option<f64>) -> String {
    match (before.map(percent), after.map(percent)) {
        (Some(before), Some(after)) => format!(": {before} → {after}"),
        (Some(before), None) => format!(": {before} before"),
        (None, _) => String::new(),
    }
}

impl Incident {
    /// Answers "Did it help?".
    pub(crate) fn effect_in_words(&self, follow_up: &FollowUp) -> String {
        let figures = figures(follow_up.before, follow_up.after);
        match follow_up.effect {
            Effect::Pending if follow_up.after.is_some() => {
                format!("not yet, pods are still there{figures}")
            }
            Effect::Pending => format!("too early to say{figures}"),
            Effect::Helped => format!("yes{figures}"),
            Effect::NoHelp => format!("no{figures}"),
            Effect::PodsStayed => format!("no, since pods stayed{figures}"),
            Effect::NoHarm if self.cause().is_some() => "it had no pod to help".to_owned(),
            Effect::NoHarm => "there was no harm".to_owned(),
            Effect::Unknown => format!("unknown{figures}"),
        }
    }
}

impl Entry {
    /// With the pod that it is about.
    pub(crate) fn sentence(&self) -> String {
        self.pod.as_ref().map_or(self.text.clone(), |pod| format!("{pod}: {}", self.text))
    }
}

impl AffectedWorkloads {
    pub(crate) fn some_workloads(&self) -> String {
        Self::some_of(&self.workloads)
    }

    pub(crate) fn some_namespaces(&self) -> String {
        Self::some_of(&self.namespaces)
    }

    fn some_of(names: &BTreeSet<String>) -> String {
        let some = some_of(&Vec::from_iter(names));
        if names.len() < Self::MOST_NAMES { some } else { format!("{some} at least") }
    }
}

impl Incident {
    /// Such as `2 moved, 1 blocked`. Empty if no pod is concerned.
    pub(crate) fn pods_in_words(&self) -> String {
        let AffectedWorkloads { moved, to_move, blocked, staying, .. } = self.hurt;
        let all = if self.is_open() {
            vec![
                (moved, "moved"),
                (to_move, "to move"),
                (blocked, "blocked"),
                (staying, "must stay"),
            ]
        } else {
            vec![(moved, "moved"), (to_move + blocked + staying, "stayed")]
        };
        let some = all.into_iter().filter(|(pods, _)| *pods > 0);
        some.map(|(pods, what)| format!("{pods} {what}")).collect::<Vec<_>>().join(", ")
    }
}
