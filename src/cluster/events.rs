//! Events: on a Node for a change of marks, and the aggregator's notices.

use k8s_openapi::api::core::v1::{Node, ObjectReference};
use kube::runtime::events::{Event, EventType, Recorder, Reporter};

use super::{Cluster, WriteError, call::call, node};
use crate::model::{Hardness, Marks, marks};

/// An Event from the aggregator, about a pod or else about its node.
#[derive(Debug)]
pub(crate) struct Notice {
    pub node: String,
    /// As `namespace/name`.
    pub pod: Option<String>,
    pub uid: String,
    pub is_warning: bool,
    pub action: &'static str,
    pub reason: &'static str,
    pub note: String,
}

impl Cluster {
    /// Returns whether the Event was written.
    pub(crate) async fn give_notice(&self, notice: &Notice) -> bool {
        let pod = notice.pod.as_ref().and_then(|pod| pod.split_once('/'));
        let about = ObjectReference {
            api_version: Some("v1".to_owned()),
            kind: Some(if pod.is_some() { "Pod" } else { "Node" }.to_owned()),
            namespace: pod.map(|(namespace, _)| namespace.to_owned()),
            name: Some(pod.map_or(&*notice.node, |(_, name)| name).to_owned()),
            uid: Some(notice.uid.clone()),
            ..ObjectReference::default()
        };
        let kind = if notice.is_warning { EventType::Warning } else { EventType::Normal };
        let event = event(kind, notice.reason, notice.action, &notice.note);
        self.tell("aggregator", &notice.node, &about, &event).await
    }

    /// An Event is a courtesy, so a failure is only logged.
    pub(super) async fn tell(
        &self,
        role: &str,
        node: &str,
        about: &ObjectReference,
        event: &Event,
    ) -> bool {
        let instance = Some(node[..node.floor_char_boundary(128)].to_owned());
        let reporter = Reporter { controller: format!("partywall.io/{role}"), instance };
        // A recorder folds Events of one reason into the first, whose note would then be wrong.
        let result = call(Recorder::new(self.client.clone(), reporter).publish(event, about)).await;
        if let Err(WriteError::Failed(error)) = &result {
            tracing::warn!(reason = event.reason, "cannot write an Event: {error:#}");
        }
        result.is_ok()
    }
}

pub(super) fn of_taint(before: &Node, wanted: &Marks) -> Option<Event> {
    let (kind, reason, note) = match (node::hardness(before), wanted.taint) {
        (before, after) if before == after.map(|taint| taint.hardness) => return None,
        (_, Some(taint)) => {
            let note = format!("Tainted {} for {}.", taint.hardness.effect(), taint.value());
            match taint.hardness {
                Hardness::Hard => (EventType::Warning, "Quarantined", note),
                Hardness::Soft => (EventType::Normal, "SoftTainted", note),
            }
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

fn event(type_: EventType, reason: &str, action: &str, note: &str) -> Event {
    const LONGEST_NOTE: usize = 1024;
    let note = Some(note[..note.floor_char_boundary(LONGEST_NOTE)].to_owned());
    Event { type_, reason: reason.to_owned(), note, action: action.to_owned(), secondary: None }
}
