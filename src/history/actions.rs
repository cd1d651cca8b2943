//! The executor's actions become entries.

use super::incident::{Effect, Entry, EntryKind, FollowUp, Incident, IncidentKind};
use crate::{
    model::Code,
    rebalance::{
        Action, Outcome,
        ledger::ActionRecord,
        view::{Node, Pod},
    },
};

/// A successor, or a replacement that is slow to start, can come this long after the incident's end.
const LATEST_OUTCOME: i64 = 24 * 3600;

/// `incidents` are those of the action's node, which may have gone, like its pod.
pub(super) fn note(
    incidents: &mut Vec<Incident>,
    now: i64,
    record: &ActionRecord,
    subject: Option<(&Node, &Pod)>,
) {
    let ActionRecord { outcome, step, .. } = record;
    if step.action == Action::Resize {
        return note_resize(incidents, now, record, subject);
    }
    let kind = match (outcome, step.action) {
        // No harm called for these, so there is no incident.
        _ if matches!(step.code, Code::Spread | Code::BringHome | Code::Migrate) => return,
        (Outcome::Replaced, Action::Replace) => EntryKind::Replaced,
        (Outcome::Replaced, _) => EntryKind::Moved,
        (Outcome::Requested, _) => EntryKind::Requested,
        (Outcome::Superseded, _) => EntryKind::Superseded,
        (Outcome::Undone, _) => EntryKind::Undone,
        (Outcome::Stopped, _) => EntryKind::Stopped,
        // The marks tell of these, or the outcome that follows does.
        (
            Outcome::Done
            | Outcome::Evicted
            | Outcome::Surged
            | Outcome::Deferred
            | Outcome::Resized
            | Outcome::Helped,
            _,
        ) => return,
    };
    let is_recent = |it: &&mut Incident| it.ended.is_none_or(|at| now < at + LATEST_OUTCOME);
    let recent =
        incidents.iter_mut().filter(|it| it.kind != IncidentKind::Resize).filter(is_recent);
    let Some(incident) = recent.max_by_key(|it| (it.is_open(), it.began)) else { return };
    // To move a noisy pod is to help those that stay.
    let helped_node = if step.code == Code::NoisyPod { &step.node } else { &step.to };
    let follow_up = helped_node.as_deref().map(|node| incident.follow_up_on(node));
    let follow_up = if *outcome == Outcome::Replaced { follow_up } else { None };
    incident.add(Entry { follow_up, ..entry(now, kind, record) });
}

/// A starved pod has no episode, so its resize is an incident of its own.
fn note_resize(
    incidents: &mut Vec<Incident>,
    now: i64,
    record: &ActionRecord,
    subject: Option<(&Node, &Pod)>,
) {
    let stall =
        subject.and_then(|(node, pod)| node.evidence.as_ref()?.cpu_stall_of(pod.cgroup_uid()));
    let id = format!("resize-{}", record.serial);
    if let (Outcome::Resized, Some((node, pod))) = (record.outcome, subject) {
        if incidents.iter().all(|incident| incident.id != id) {
            let mut incident =
                Incident { kind: IncidentKind::Resize, ..Incident::on(node, id, now) };
            let follow_up = FollowUp { before: stall, ..incident.follow_up_on(&node.name) };
            incident.add(Entry {
                follow_up: Some(follow_up),
                ..entry(now, EntryKind::Resized, record)
            });
            incident.hurt.name(pod);
            incidents.push(incident);
        }
        return;
    }
    let is_its_own = |it: &&mut Incident| {
        it.is_open()
            && it.entries_of(EntryKind::Resized).any(|it| it.uid.as_ref() == Some(&record.uid))
    };
    let Some(incident) = incidents.iter_mut().find(is_its_own) else { return };
    let (kind, effect) = match record.outcome {
        Outcome::Helped => (EntryKind::Ended, Effect::Helped),
        Outcome::Undone => (EntryKind::Undone, Effect::NoHelp),
        _ => (EntryKind::Ended, Effect::Unknown),
    };
    for follow_up in incident.entries.iter_mut().filter_map(|entry| entry.follow_up.as_mut()) {
        (follow_up.after, follow_up.effect) = (stall, effect);
    }
    incident.add(entry(now, kind, record));
    incident.ended = Some(now);
}

fn entry(
    now: i64,
    kind: EntryKind,
    ActionRecord { serial, uid, step, .. }: &ActionRecord,
) -> Entry {
    Entry {
        code: Some(step.code.clone()),
        serial: Some(*serial),
        uid: Some(uid.clone()),
        pod: step.pod.clone(),
        ..Entry::new(format!("deed-{serial}"), now, kind, &step.reason)
    }
}
