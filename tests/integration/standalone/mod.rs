//! Hosts without Kubernetes. Their host roots are synthetic.

mod certificates;
mod nomad;
mod nomad_cluster;
mod record;
mod shipped;
mod state;
mod webhook;

use std::{
    collections::BTreeSet,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use serde_json::Value;

use crate::support::{text, web_server::serve};

const QUICK: &str = "verdict: {breachAfter: 3s, hold: 4s}";

/// Stands for a scheduler that does as its notices say.
struct Webhook {
    url: String,
    events: Arc<Mutex<Vec<Value>>>,
    is_down: Arc<AtomicBool>,
}

impl Webhook {
    fn start() -> Self {
        let (events, is_down): (Arc<Mutex<Vec<Value>>>, Arc<AtomicBool>) = <_>::default();
        let (heard, refuses) = (Arc::clone(&events), Arc::clone(&is_down));
        let url = serve(move |_, body| {
            if refuses.load(Relaxed) {
                return (503, String::new());
            }
            // A sender that is killed can leave half a body.
            let (mut heard, event) =
                (heard.lock().unwrap(), body.parse::<Value>().unwrap_or_default());
            if heard.iter().all(|earlier| earlier["id"] != event["id"]) {
                heard.push(event);
            }
            (200, String::new())
        });
        Self { url, events, is_down }
    }

    fn config(&self, more: &str) -> String {
        format!("{QUICK}\nnotify: [{{url: '{}'}}]\n{more}", self.url)
    }

    /// Such as `+a` for a quarantine, and `-a` for a release. What it knew already is no change.
    fn changes(&self) -> Vec<String> {
        self.follow().0
    }

    fn closed(&self) -> Vec<String> {
        self.follow().1.into_iter().collect()
    }

    fn follow(&self) -> (Vec<String>, BTreeSet<String>) {
        let (mut changes, mut closed) = (Vec::new(), BTreeSet::new());
        for event in self.events.lock().unwrap().iter() {
            let host = text(&event["subject"]);
            match &*text(&event["type"]) {
                "io.partywall.node.quarantined" if closed.insert(host.clone()) => {
                    changes.push(format!("+{host}"));
                }
                "io.partywall.node.released" if closed.remove(&host) => {
                    changes.push(format!("-{host}"));
                }
                _ => {}
            }
        }
        (changes, closed)
    }

    fn count(&self, kind: &str) -> usize {
        let events = self.events.lock().unwrap();
        events.iter().filter(|event| event["type"] == format!("io.partywall.{kind}")).count()
    }
}
