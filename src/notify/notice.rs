//! What is told, and how it is written for each kind of receiver.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    subscription::Subscription,
    told::{NodeNotice, Stamp},
};
use crate::{
    config::{NoticeFormat, NoticeType},
    history::{Entry, EntryKind, Incident},
    model::{
        Code, Moment, Order,
        text::{clock, printable},
    },
    rebalance::view::{Node, Scope},
};

/// Characters. Slack shows no more, and it keeps an event far below its limit of 64 KiB.
const LONGEST_MESSAGE: usize = 3000;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Notice {
    /// The same on every attempt, and from every replica.
    pub(super) id: String,
    /// A [`NoticeType`], perhaps of a later release.
    pub(super) kind: String,
    unix_seconds: i64,
    pub(super) subject: String,
    message: String,
    data: Value,
}

impl Notice {
    /// `None` for an entry that is only for the history.
    pub(crate) fn of_entry(incident: &Incident, entry: &Entry) -> Option<Self> {
        let Incident { id, node, pool, .. } = incident;
        let (kind, what) = match entry.kind {
            EntryKind::Breached => (NoticeType::Breached, "is breached"),
            EntryKind::Recovered => (NoticeType::Recovered, "has recovered"),
            EntryKind::Deleted => (NoticeType::Deleted, "has gone"),
            EntryKind::Ordered => (NoticeType::Overruled, "is overruled"),
            EntryKind::Blocked => (NoticeType::Blocked, "is held up"),
            EntryKind::Stopped => (NoticeType::Stopped, "had a remedy fail"),
            EntryKind::Requested => (NoticeType::HandedOver, "is to be replaced"),
            EntryKind::Undone if entry.code == Some(Code::Withdrawn) => {
                (NoticeType::TakenBack, "is no longer to be replaced")
            }
            EntryKind::Moved => (NoticeType::PodMoved, "had a pod moved"),
            EntryKind::Drained => (NoticeType::Drained, "is drained"),
            EntryKind::Resized => (NoticeType::PodResized, "had a pod resized"),
            // The first two are told from the taints, since the history is bounded.
            EntryKind::Quarantined
            | EntryKind::Released
            | EntryKind::Recovering
            | EntryKind::Relapsed
            | EntryKind::Emptied
            | EntryKind::Later(_)
            | EntryKind::OrderEnded
            | EntryKind::Replaced
            | EntryKind::Superseded
            | EntryKind::Undone
            | EntryKind::Ended => return None,
        };
        let mut sentences = vec![format!("Node {node} of pool {pool} {what}."), entry.sentence()];
        if kind == NoticeType::Breached {
            sentences.extend(harm_in_words(incident));
        }
        let mut data = data_of(incident);
        (data["code"], data["pod"]) = (json!(entry.code), json!(entry.pod));
        Some(Self {
            id: fit_for_an_id(&format!("{node}_{id}_{}", entry.id)),
            kind: kind.to_string(),
            unix_seconds: entry.t,
            subject: node.clone(),
            message: sentences.join(" "),
            data,
        })
    }

    /// `node` is `None` once it has gone. `incident` is its latest.
    pub(crate) fn of_node(
        name: &str,
        told: &NodeNotice,
        node: Option<&Node>,
        incident: Option<&Incident>,
    ) -> Self {
        let NodeNotice { pool, is_closed, is_a_repeat, stamp, .. } = told;
        let incident = incident.filter(|incident| incident.is_open() || !is_a_repeat);
        let state = match node {
            None if !is_closed => "is released, since it has gone.".to_owned(),
            _ if *is_closed => {
                let occupant = node.map(|node| node.platform).unwrap_or_default().occupant();
                format!("is quarantined. New {occupant}s are kept off.")
            }
            _ if *is_a_repeat => "is not quarantined.".to_owned(),
            Some(node) if node.is_bad_host() => "is released, though it is still breached.".into(),
            _ => "is released, and takes work again.".to_owned(),
        };
        let mut sentences = vec![format!("Node {name} of pool {pool} {state}")];
        if *is_closed {
            sentences.extend(incident.into_iter().flat_map(harm_in_words));
        }
        let mut data = incident.map_or_else(|| json!({}), data_of);
        for key in ["incident", "zone", "providerId", "cause", "harm", "hurt", "code", "pod"] {
            data[key] = data[key].take();
        }
        (data["node"], data["pool"], data["repeat"]) =
            (json!(name), json!(pool), json!(is_a_repeat));
        if let Some(Node { zone, provider_id, .. }) = node {
            (data["zone"], data["providerId"]) = (json!(zone), json!(provider_id));
        }
        Self::stamped(NoticeType::of_node(*is_closed), name, stamp, sentences.join(" "), data)
    }

    pub(super) fn of_wide_event(scope: &Scope, has_begun: bool, stamp: &Stamp) -> Self {
        let (kind, message) = if has_begun {
            let message =
                format!("Many hosts are bad at once in {scope}, so no pod is moved there.");
            (NoticeType::WideEventBegan, message)
        } else {
            (NoticeType::WideEventEnded, format!("The wide event in {scope} is over."))
        };
        Self::of_scope(kind, scope, stamp, message)
    }

    /// The empty name stands for all pools. With no order, it tells of the thaw.
    pub(super) fn of_freeze(pool: &str, freeze: Option<&Order>, stamp: &Stamp) -> Self {
        let scope = if pool.is_empty() { Scope::Cluster } else { Scope::Pool(pool.to_owned()) };
        let (kind, message) = match freeze {
            Some(order) => (NoticeType::Frozen, format!("A freeze holds in {scope}. {order}")),
            None => (NoticeType::Thawed, format!("The freeze of {scope} is over: it is thawed.")),
        };
        let mut notice = Self::of_scope(kind, &scope, stamp, message);
        notice.data["order"] = json!(freeze);
        notice
    }

    pub(super) fn test(now: Moment) -> Self {
        Self {
            id: format!("test_{}", now.unix_seconds()),
            kind: "test".to_owned(),
            unix_seconds: now.unix_seconds(),
            subject: "cluster".to_owned(),
            message: "This is a test, which partywall doctor was asked for. Nothing has happened."
                .to_owned(),
            data: json!({}),
        }
    }

    fn of_scope(kind: NoticeType, scope: &Scope, stamp: &Stamp, message: String) -> Self {
        let (word, name) = scope.kind_and_name();
        let mut data = json!({ "scope": word, "name": name });
        if let Scope::Pool(pool) = scope {
            data["pool"] = json!(pool);
        }
        Self::stamped(kind, if name.is_empty() { word } else { name }, stamp, message, data)
    }

    fn stamped(
        kind: NoticeType,
        subject: &str,
        stamp: &Stamp,
        message: String,
        data: Value,
    ) -> Self {
        Self {
            id: fit_for_an_id(&format!("{}_{kind}_{}", subject, stamp.id)),
            kind: kind.to_string(),
            unix_seconds: stamp.unix_seconds,
            subject: subject.to_owned(),
            message,
            data,
        }
    }

    /// `None` for one that concerns all pools.
    pub(super) fn pool(&self) -> Option<&str> {
        self.data["pool"].as_str()
    }

    pub(super) fn is_for(&self, wishes: &Subscription) -> bool {
        self.kind.parse().ok().is_none_or(|kind| wishes.wants_type(kind))
            && self.pool().is_none_or(|pool| wishes.wants_pool(pool))
    }

    /// With its media type.
    pub(super) fn body(
        &self,
        format: NoticeFormat,
        cluster: Option<&str>,
    ) -> (&'static str, String) {
        let message: String = printable(&self.message).chars().take(LONGEST_MESSAGE).collect();
        match format {
            NoticeFormat::CloudEvents => {
                let mut data = self.data.clone();
                data["message"] = message.into();
                let mut source = "/partywall".to_owned();
                if let Some(name) = cluster {
                    source.push('/');
                    source.extend(form_urlencoded::byte_serialize(name.as_bytes()));
                }
                let event = json!({
                    "specversion": "1.0",
                    "id": self.id,
                    "source": source,
                    "type": format!("{}{}", NoticeType::PREFIX, self.kind),
                    "subject": self.subject,
                    "time": clock(self.unix_seconds, "%Y-%m-%dT%H:%M:%SZ"),
                    "datacontenttype": "application/json",
                    "data": data,
                });
                ("application/cloudevents+json", event.to_string())
            }
            NoticeFormat::Slack => {
                let text = match cluster {
                    Some(name) => format!("[{}] {message}", printable(name)),
                    None => message,
                };
                // These three are all that Slack takes for links and mentions.
                let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
                let post = json!({ "text": text, "mrkdwn": false, "parse": "none", "unfurl_links": false });
                ("application/json", post.to_string())
            }
        }
    }
}

fn data_of(incident: &Incident) -> Value {
    let Incident { id, node, pool, zone, provider_id, kind: cause, harm, hurt, .. } = incident;
    json!({
        "incident": id, "node": node, "pool": pool, "zone": zone, "providerId": provider_id,
        "cause": cause, "harm": harm, "hurt": hurt,
    })
}

fn harm_in_words(Incident { harm, hurt, .. }: &Incident) -> impl Iterator<Item = String> {
    let runs = (!hurt.workloads.is_empty()).then(|| format!("It runs {}.", hurt.some_workloads()));
    harm.as_ref().map(ToString::to_string).into_iter().chain(runs)
}

/// The signature puts dots between its parts, so an id has none.
fn fit_for_an_id(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}
