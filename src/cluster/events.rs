//! The Events that tell of a change of marks.

use k8s_openapi::api::core::v1::Node;
use kube::runtime::events::{Event, EventType};

use super::node;
use crate::model::{Hardness, Marks, marks};

pub(super) fn of_taint(before: &Node, wanted: &Marks) -> Option<Event> {
    let (kind, reason, note) = match (node::hardness(before), wanted.taint) {
        (before, after) if before == after.map(|taint| taint.hardness) => return None,
        (_, Some(marks::Taint { hardness: Hardness::Hard, cause })) => {
            (EventType::Warning, "Quarantined", format!("Tainted NoSchedule for {cause}."))
        }
        (_, Some(marks::Taint { cause, .. })) => {
            (EventType::Normal, "SoftTainted", format!("Tainted PreferNoSchedule for {cause}."))
        }
        (_, None) => (EventType::Normal, "Untainted", "Removed the taint.".to_owned()),
    };
    Some(event(kind, reason, "Taint", &note))
}

/// A node that was never breached has no Events.
pub(super) fn of_condition(before: &Node, wanted: &Marks) -> Option<Event> {
    let wanted = wanted.condition.as_ref()?;
    let before = node::condition(before, marks::CONDITION);
    let reason_before = before.and_then(|condition| condition.reason.as_deref());
    let had_episode =
        before.is_some_and(|before| before.status == "True") || reason_before == Some("Unverified");
    let (kind, reason) = match (wanted.status, wanted.reason) {
        (_, reason) if reason_before == Some(reason) => return None,
        (_, "Probation") => (EventType::Normal, "IsolationProbation"),
        (_, "Unverified") => (EventType::Normal, "IsolationUnverified"),
        ("True", _) => (EventType::Warning, "IsolationBreached"),
        ("False", _) if had_episode => (EventType::Normal, "IsolationRestored"),
        _ => return None,
    };
    Some(event(kind, reason, "Judge", &wanted.message))
}

pub(super) fn event(type_: EventType, reason: &str, action: &str, note: &str) -> Event {
    const LONGEST_NOTE: usize = 1024;
    let note = Some(note[..note.floor_char_boundary(LONGEST_NOTE)].to_owned());
    Event { type_, reason: reason.to_owned(), note, action: action.to_owned(), secondary: None }
}
