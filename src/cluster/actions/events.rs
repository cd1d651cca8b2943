//! Events: on a Node for a change of marks, and the aggregator's notices.

use k8s_openapi::{
    api::{
        core::v1::{Node, ObjectReference},
        events::v1 as k8s,
    },
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{Api, api::ObjectMeta};
use ring::digest::{SHA256, digest};

use crate::{
    cluster::{
        Cluster, WriteError,
        objects::{node, patch},
    },
    model::{
        Marks,
        marks::{self, Hardness},
    },
};

/// An Event from the aggregator, about a pod or else about its node.
#[derive(Debug)]
pub(crate) struct Event {
    pub node: String,
    /// As `namespace/name`.
    pub pod: Option<String>,
    pub uid: String,
    pub is_warning: bool,
    pub action: &'static str,
    pub reason: &'static str,
    pub note: String,
    /// Its object gets only one such Event in this episode, whichever replica writes it.
    pub once_in: Option<String>,
}

pub(crate) struct Content {
    kind: EventType,
    reason: &'static str,
    action: &'static str,
    note: String,
    /// Of its name, after that of its object.
    suffix: String,
}

#[derive(Clone, Copy, strum::Display)]
enum EventType {
    Normal,
    Warning,
}

impl Cluster {
    /// Returns whether the Event was written.
    pub(crate) async fn write_event(&self, notice: &Event) -> bool {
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
        let mut event = event(kind, notice.reason, notice.action, &notice.note);
        if let Some(episode) = &notice.once_in {
            let identity = [&notice.uid, notice.reason, episode].concat();
            event.suffix = hex::encode(&digest(&SHA256, identity.as_bytes()).as_ref()[..8]);
        }
        self.tell("aggregator", &notice.node, &about, &event).await
    }

    /// An Event is a courtesy, so a failure is only logged.
    pub(crate) async fn tell(
        &self,
        role: &str,
        node: &str,
        about: &ObjectReference,
        event: &Content,
    ) -> bool {
        const LONGEST_PREFIX: usize = 230;
        let name = about.name.as_deref().unwrap_or_default();
        let prefix = name[..name.floor_char_boundary(LONGEST_PREFIX)].trim_end_matches(['.', '-']);
        let name = Some(format!("{prefix}.{}", event.suffix));
        let object = k8s::Event {
            metadata: ObjectMeta { name, ..ObjectMeta::default() },
            event_time: Some(MicroTime(jiff::Timestamp::now())),
            regarding: Some(about.clone()),
            type_: Some(event.kind.to_string()),
            reason: Some(event.reason.to_owned()),
            action: Some(event.action.to_owned()),
            note: Some(event.note.clone()),
            reporting_controller: Some(format!("partywall.io/{role}")),
            reporting_instance: Some(node[..node.floor_char_boundary(128)].to_owned()),
            ..k8s::Event::default()
        };
        let namespace = about.namespace.as_deref().unwrap_or("default");
        let result = Self::swap(&Api::namespaced(self.client.clone(), namespace), &object).await;
        if let Err(WriteError::Failed(error)) = &result {
            tracing::warn!(reason = event.reason, "cannot write an Event: {error:#}");
        }
        result.is_ok()
    }
}

pub(crate) fn of_taint(before: &Node, wanted: &Marks) -> Option<Content> {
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
pub(crate) fn of_condition(before: &Node, wanted: &Marks) -> Option<Content> {
    let wanted = wanted.condition.as_ref()?;
    let before = patch::condition(before, marks::CONDITION);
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

fn event(kind: EventType, reason: &'static str, action: &'static str, note: &str) -> Content {
    const LONGEST_NOTE: usize = 1024;
    let note = note[..note.floor_char_boundary(LONGEST_NOTE)].to_owned();
    // As the kubelet names them, so that a list is in the order of time.
    let suffix = format!("{:x}", jiff::Timestamp::now().as_nanosecond());
    Content { kind, reason, action, note, suffix }
}
