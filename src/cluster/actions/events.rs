//! Events: on a Node for a change of marks, and the aggregator's notices.

use std::{cmp::Reverse, collections::BTreeSet};

use anyhow::Result;
use k8s_openapi::{
    api::{
        core::v1::{self as core, Node, ObjectReference},
        events::v1 as k8s,
    },
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{
    Api, ResourceExt,
    api::{ListParams, ObjectMeta},
};
use ring::digest::{SHA256, digest};

use crate::{
    cluster::{
        Cluster, WriteError,
        api::list_all,
        objects::{node, patch},
    },
    history::Exposure,
    model::{
        Marks,
        marks::{self, Hardness},
        name, versioned,
    },
    rebalance::view::ObjectRef,
};

const LONGEST_PREFIX: usize = 230;
const LONGEST_NOTE: usize = 1024;
const LONGEST_INSTANCE: usize = 128;

/// On an Event of reason `TIME_LOST`: its figures, for programs.
const EXPOSURE_ANNOTATION: &str = "partywall.io/exposure";
const EXPOSURE_VERSION: u32 = 1;

/// About the owner of a pod, or else about the pod, or else about its node.
#[derive(Debug, Default)]
pub(crate) struct Event {
    pub node: String,
    /// As `namespace/name`.
    pub pod: Option<String>,
    pub uid: String,
    pub owner: Option<ObjectRef>,
    pub exposure: Option<Box<Exposure>>,
    pub is_warning: bool,
    pub action: &'static str,
    pub reason: &'static str,
    pub note: String,
    /// Its object gets only one such Event in this episode, whichever replica writes it.
    pub once_in: Option<String>,
}

impl Event {
    pub(crate) const TIME_LOST: &str = "TimeLost";
}

impl Cluster {
    /// The fullest account of each.
    pub(crate) async fn exposures_in_events(&self, namespace: &str) -> Result<Vec<Exposure>> {
        let events = Api::<core::Event>::namespaced(self.client.clone(), namespace);
        let ours = ListParams::default().fields("reportingComponent=partywall.io/aggregator");
        let mut actions = BTreeSet::new();
        let read = |event: core::Event| {
            let action = match event.reason.as_deref()? {
                "Evicted" | "Surged" => "moved",
                "Resized" => "resized",
                _ => {
                    return versioned::parse(
                        event.annotations().get(EXPOSURE_ANNOTATION)?,
                        EXPOSURE_VERSION,
                    );
                }
            };
            let pod = format!("{namespace}/{}", event.involved_object.name?);
            actions.insert((pod, event.reporting_instance?, action));
            None
        };
        let mut all: Vec<Exposure> = list_all(&events, ours, read).await?;
        all.sort_by_cached_key(|it| (it.pod.clone(), it.cause, Reverse((it.until, it.pod_left))));
        all.dedup_by(|earlier, later| earlier.pod == later.pod && earlier.overlaps(later));
        // An action can end after the last Event of the harm.
        for (pod, node, action) in actions {
            let latest = all.iter_mut().find(|it| it.pod == pod && it.node == node);
            if let Some(it) = latest.filter(|it| !it.done.iter().any(|it| it.starts_with(action))) {
                it.done.push(action.to_owned());
            }
        }
        Ok(all)
    }

    /// Returns whether it was written. An Event is a courtesy, so a failure is only logged.
    pub(crate) async fn write_event(&self, role: &str, event: &Event) -> bool {
        let Event { node, reason, .. } = event;
        let (namespace, pod) = event.pod.as_ref().and_then(|pod| pod.split_once('/')).unzip();
        let ObjectRef { api_version, kind, name, uid } =
            &event.owner.clone().unwrap_or(ObjectRef {
                api_version: "v1".to_owned(),
                kind: if pod.is_some() { "Pod" } else { "Node" }.to_owned(),
                name: pod.unwrap_or(node).to_owned(),
                uid: event.uid.clone(),
            });
        let note =
            namespace.map_or(event.note.clone(), |it| without_other_namespaces(&event.note, it));
        let annotations = event.exposure.as_ref().map(|exposure| {
            [(EXPOSURE_ANNOTATION.to_owned(), versioned::to_json(exposure, EXPOSURE_VERSION))]
                .into()
        });
        let now = jiff::Timestamp::now();
        // A pod that is known only from the store has no UID.
        let identity = if event.exposure.is_some() { name } else { uid };
        let suffix = match &event.once_in {
            Some(episode) => hex::encode(
                &digest(&SHA256, [identity, *reason, episode].concat().as_bytes()).as_ref()[..8],
            ),
            // As the kubelet names them, so that a list is in the order of time.
            None => format!("{:x}", now.as_nanosecond()),
        };
        let prefix = cut(name, LONGEST_PREFIX).trim_end_matches(['.', '-']);
        let object = k8s::Event {
            metadata: ObjectMeta {
                name: Some(format!("{prefix}.{suffix}")),
                annotations,
                ..<_>::default()
            },
            event_time: Some(MicroTime(now)),
            regarding: Some(ObjectReference {
                api_version: Some(api_version.clone()),
                kind: Some(kind.clone()),
                namespace: namespace.map(str::to_owned),
                name: Some(name.clone()),
                uid: Some(uid.clone()).filter(|uid| !uid.is_empty()),
                ..ObjectReference::default()
            }),
            type_: Some(if event.is_warning { "Warning" } else { "Normal" }.to_owned()),
            reason: Some((*reason).to_owned()),
            action: Some(event.action.to_owned()),
            note: Some(cut(&note, LONGEST_NOTE).to_owned()),
            reporting_controller: Some(format!("partywall.io/{role}")),
            reporting_instance: Some(cut(node, LONGEST_INSTANCE).to_owned()),
            ..k8s::Event::default()
        };
        let events = Api::namespaced(self.client.clone(), namespace.unwrap_or("default"));
        let result = Self::swap(&events, &object).await;
        if let Err(WriteError::Failed(error)) = &result {
            tracing::warn!(reason, "cannot write an Event: {error:#}");
        }
        result.is_ok()
    }
}

pub(crate) fn of_taint(before: &Node, wanted: &Marks) -> Option<Event> {
    let hardness = wanted.taint.map(|taint| taint.hardness);
    let reason = match hardness {
        _ if hardness == node::hardness(before) => return None,
        Some(Hardness::Hard) => "Quarantined",
        Some(Hardness::Soft) => "SoftTainted",
        None => "Untainted",
    };
    let note = wanted.taint.map(|it| format!("Tainted {} for {}.", it.hardness, it.value()));
    let note = note.unwrap_or_else(|| "Removed the taint.".to_owned());
    let is_warning = hardness == Some(Hardness::Hard);
    Some(Event { is_warning, action: "Taint", reason, note, ..about(before) })
}

/// A node that was never breached has no Events.
pub(super) fn of_condition(before: &Node, wanted: &Marks) -> Option<Event> {
    let (wanted, present) =
        (wanted.condition.as_ref()?, patch::condition(before, marks::CONDITION));
    let reason_before = present.and_then(|condition| condition.reason.as_deref());
    let had_episode =
        present.is_some_and(|it| it.status == "True") || reason_before == Some("Unverified");
    let (reason, is_warning) = match (wanted.status, wanted.reason) {
        (_, reason) if reason_before == Some(reason) => return None,
        (_, "Probation") => ("IsolationProbation", false),
        (_, "Unverified") => ("IsolationUnverified", false),
        ("True", _) => ("IsolationBreached", true),
        ("False", _) if had_episode => ("IsolationRestored", false),
        _ => return None,
    };
    Some(Event {
        is_warning,
        action: "Judge",
        reason,
        note: wanted.message.clone(),
        ..about(before)
    })
}

pub(super) fn of_pause(node: &Node, seconds: f64) -> Event {
    let note = format!("The whole machine stood still for about {seconds:.1} s.");
    Event { is_warning: true, action: "Judge", reason: "HostPaused", note, ..about(node) }
}

fn about(node: &Node) -> Event {
    Event { node: node.name_any(), uid: node.uid().unwrap_or_default(), ..Event::default() }
}

fn cut(text: &str, most_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(most_bytes)]
}

/// Whoever may read one namespace's Events is not to learn the names in another.
fn without_other_namespaces(note: &str, own: &str) -> String {
    let is_foreign = |word: &str| {
        word.split_once('/').is_some_and(|(namespace, object)| {
            // Neither the key of an annotation, nor a unit such as `kbit/s`.
            let is_a_namespace = name::of_object(namespace).is_ok() && !namespace.contains('.');
            is_a_namespace && namespace != own && name::of_object(object).is_ok() && object != "s"
        })
    };
    let hide = |word: &str| {
        let bare = word.trim_matches(|c: char| !c.is_ascii_alphanumeric() && c != '/');
        if is_foreign(bare) {
            word.replace(bare, "(in another namespace)")
        } else {
            word.to_owned()
        }
    };
    note.split(' ').map(hide).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_names_nothing_in_another_namespace() {
        let kept = "Pod shop/web sends 9 kbit/s of I/O to /mnt/a; see partywall.io/move.";
        assert_eq!(without_other_namespaces(kept, "shop"), kept);
        assert_eq!(
            without_other_namespaces("Stalled: bank/db-0, shop/web (by ci/a.b).", "shop"),
            "Stalled: (in another namespace), shop/web (by (in another namespace))."
        );
    }
}
