//! What is told, and how it is written for each kind of receiver.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    config::NoticeFormat,
    history::{Entry, EntryKind, Incident},
    model::text::{clock, printable},
    rebalance::view::Scope,
};

/// Characters. Slack shows no more, and it keeps an event far below its limit of 64 KiB.
const LONGEST_MESSAGE: usize = 3000;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Notice {
    /// The same on every attempt. Those of incidents are the same from every replica.
    pub(super) id: String,
    /// After `io.partywall.`.
    kind: String,
    unix_seconds: i64,
    subject: String,
    message: String,
    data: Value,
}

impl Notice {
    /// `None` for an entry that is only for the history.
    pub(crate) fn of_entry(incident: &Incident, entry: &Entry) -> Option<Self> {
        let Incident { id, node, pool, zone, provider_id, cause, harm, hurt, .. } = incident;
        let (kind, what) = match entry.kind {
            EntryKind::Breached => ("node.breached", "is breached"),
            EntryKind::Quarantined => ("node.quarantined", "is quarantined"),
            EntryKind::Released => ("node.released", "is released"),
            EntryKind::Recovered => ("node.recovered", "has recovered"),
            EntryKind::Deleted => ("node.deleted", "has gone"),
            EntryKind::Ordered => ("node.overruled", "is overruled"),
            EntryKind::Blocked => ("node.blocked", "is held up"),
            EntryKind::Stopped => ("node.stopped", "had a remedy fail"),
            EntryKind::Requested => ("node.handed-over", "is to be replaced"),
            EntryKind::Moved => ("pod.moved", "had a pod moved"),
            EntryKind::Drained => ("node.drained", "is drained"),
            EntryKind::Resized => ("pod.resized", "had a pod resized"),
            EntryKind::Recovering
            | EntryKind::Relapsed
            | EntryKind::OrderEnded
            | EntryKind::Replaced
            | EntryKind::Superseded
            | EntryKind::Undone
            | EntryKind::Ended => return None,
        };
        let mut sentences = vec![format!("Node {node} of pool {pool} {what}."), entry.sentence()];
        if matches!(entry.kind, EntryKind::Breached | EntryKind::Quarantined) {
            sentences.extend(harm.as_ref().map(ToString::to_string));
            sentences.extend(
                (!hurt.workloads.is_empty()).then(|| format!("It runs {}.", hurt.some_workloads())),
            );
        }
        let data = json!({
            "incident": id, "node": node, "pool": pool, "zone": zone, "providerId": provider_id,
            "cause": cause, "harm": harm, "hurt": hurt, "code": entry.code, "pod": entry.pod,
        });
        Some(Self {
            // The signature puts dots between its parts, so an id has none.
            id: format!("{node}_{id}_{}", entry.id).replace(is_unfit_for_an_id, "_"),
            kind: kind.to_owned(),
            unix_seconds: entry.t,
            subject: node.clone(),
            message: sentences.join(" "),
            data,
        })
    }

    pub(crate) fn of_wide_event(scope: &Scope, has_begun: bool, unix_seconds: i64) -> Self {
        let (kind, message) = if has_begun {
            (
                "wide-event.began",
                format!("Many hosts are bad at once in {scope}, so no pod is moved there."),
            )
        } else {
            ("wide-event.ended", format!("The wide event in {scope} is over."))
        };
        let (scope, name) = scope.kind_and_name();
        Self {
            id: format!("{kind}_{scope}_{name}_{unix_seconds}").replace(is_unfit_for_an_id, "_"),
            kind: kind.to_owned(),
            unix_seconds,
            subject: if name.is_empty() { scope } else { name }.to_owned(),
            message,
            data: json!({ "scope": scope, "name": name }),
        }
    }

    /// With its media type.
    pub(super) fn body(&self, format: NoticeFormat) -> (&'static str, String) {
        let message: String = printable(&self.message).chars().take(LONGEST_MESSAGE).collect();
        match format {
            NoticeFormat::CloudEvents => {
                let mut data = self.data.clone();
                data["message"] = message.into();
                let event = json!({
                    "specversion": "1.0",
                    "id": self.id,
                    "source": "/partywall",
                    "type": format!("io.partywall.{}", self.kind),
                    "subject": self.subject,
                    "time": clock(self.unix_seconds, "%Y-%m-%dT%H:%M:%SZ"),
                    "datacontenttype": "application/json",
                    "data": data,
                });
                ("application/cloudevents+json", event.to_string())
            }
            NoticeFormat::Slack => {
                // These three are all that Slack takes for links and mentions.
                let text = message.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
                let post = json!({ "text": text, "mrkdwn": false, "parse": "none", "unfurl_links": false });
                ("application/json", post.to_string())
            }
        }
    }
}

fn is_unfit_for_an_id(c: char) -> bool {
    !c.is_ascii_alphanumeric() && c != '-'
}
