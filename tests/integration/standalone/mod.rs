//! Hosts without Kubernetes. Their host roots are synthetic.

mod certificates;
mod nomad;
mod nomad_cluster;
mod shipped;
mod state;
mod webhook;

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering::Relaxed},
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

    /// Such as `+a` for a quarantine, and `-a` for a release.
    fn changes(&self) -> Vec<String> {
        let change = |event: &Value| match event["type"].as_str()? {
            "io.partywall.node.quarantined" => Some(format!("+{}", text(&event["subject"]))),
            "io.partywall.node.released" => Some(format!("-{}", text(&event["subject"]))),
            _ => None,
        };
        self.events.lock().unwrap().iter().filter_map(change).collect()
    }
}
