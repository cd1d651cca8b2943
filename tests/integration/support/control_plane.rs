//! Control planes, which go from one test to the next. A test has one to itself, and finds it as new.

use std::{
    collections::BTreeMap,
    fs,
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::Mutex,
    thread::sleep,
    time::Duration,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{in_repository, process::Finish, prometheus::http, text};

static UNUSED: Mutex<Vec<ControlPlane>> = Mutex::new(Vec::new());

/// The API server and its controllers keep rewriting these.
const THEIR_OWN: [&str; 4] =
    ["compact_rev_key", "/leases/kube-system/", "/ranges/", "/flowschemas/"];

pub(super) struct ControlPlane {
    /// What `scripts/control-plane` has made.
    pub directory: PathBuf,
    /// The revision of each key in etcd, before any test.
    at_first: BTreeMap<String, Value>,
    /// Takes it down once its input closes, which it does however this process ends.
    undertaker: Child,
}

impl ControlPlane {
    pub(super) fn take() -> Self {
        let unused = UNUSED.lock().unwrap().pop();
        unused.unwrap_or_else(Self::start)
    }

    /// One that cannot be made as new is taken down.
    pub(super) fn give_back(self) {
        if self.delete_all_that_is_new() {
            UNUSED.lock().unwrap().push(self);
        }
    }

    /// A verb of `scripts/control-plane`.
    pub(super) fn control(&self, verb: &str) {
        Command::new(in_repository("scripts/control-plane"))
            .arg(verb)
            .arg(&self.directory)
            .succeeds();
    }

    fn start() -> Self {
        let parent = TempDir::new().unwrap().keep();
        let mut undertaker = Command::new("sh");
        undertaker.args(["-c", r#"read -r _; "$0" down "$1/state"; rmdir "$1""#]);
        undertaker.arg(in_repository("scripts/control-plane")).arg(&parent).stdin(Stdio::piped());
        let undertaker = undertaker.spawn().unwrap();
        let mut plane =
            Self { directory: parent.join("state"), at_first: BTreeMap::new(), undertaker };
        plane.control("up");
        // The controllers are still making their first objects.
        while plane.at_first != plane.keys() {
            plane.at_first = plane.keys();
            sleep(Duration::from_millis(500));
        }
        plane
    }

    /// In etcd, where no finalizer or policy stands in the way. The API server's watches follow it.
    fn delete_all_that_is_new(&self) -> bool {
        // A controller that has yet to hear of a deletion makes its objects again.
        for _ in 0..10 {
            let mut keys = self.keys();
            if !self
                .at_first
                .iter()
                .all(|(key, revision)| keys.remove(key).as_ref() == Some(revision))
            {
                return false;
            }
            if keys.is_empty() {
                return true;
            }
            let delete =
                |key: &String| json!({ "requestDeleteRange": { "key": STANDARD.encode(key) } });
            let deletions: Vec<_> = keys.keys().map(delete).collect();
            for batch in deletions.chunks(100) {
                self.ask_etcd("txn", &json!({ "success": batch }));
            }
            sleep(Duration::from_millis(500));
        }
        false
    }

    fn keys(&self) -> BTreeMap<String, Value> {
        let all = json!({ "key": "AA==", "range_end": "AA==", "keys_only": true });
        let entry = |it: &Value| {
            let key = String::from_utf8(STANDARD.decode(text(&it["key"])).unwrap()).unwrap();
            (key, it["mod_revision"].clone())
        };
        let answer = self.ask_etcd("range", &all);
        let entries = answer["kvs"].as_array().unwrap().iter().map(entry);
        entries.filter(|(key, _)| !THEIR_OWN.iter().any(|part| key.contains(part))).collect()
    }

    fn ask_etcd(&self, method: &str, request: &Value) -> Value {
        let addresses = fs::read_to_string(self.directory.join("addresses")).unwrap();
        let url = format!("{}/v3/kv/{method}", addresses.split_whitespace().last().unwrap());
        let mut answer = http().post(url).send(request.to_string()).unwrap();
        assert!(answer.status().is_success());
        serde_json::from_reader(answer.body_mut().as_reader()).unwrap()
    }
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        let _ = self.undertaker.wait();
    }
}
