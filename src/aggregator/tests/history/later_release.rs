//! What a replica of a later release leaves behind in a rollout. It must be kept and respected.

use serde_json::{Value, json};

use super::History;
use crate::{
    aggregator::tests::invariants::{Checked, Rule, require},
    model::{Directive, marks::DIRECTIVE_ANNOTATION},
    rebalance::{Command, view::Pod},
};

#[derive(Default)]
pub(super) struct LaterRelease {
    /// A field, and an operation that has a claim on the workload `w0`.
    pub has_added_to_the_ledger: bool,
    directed_nodes: Vec<String>,
}

impl LaterRelease {
    pub(super) fn check_ledger(&self, text: &str) -> Checked {
        let is_whole = || text.contains("\"teleport\"") && text.contains("\"licences\"");
        require(Rule::Versions, !self.has_added_to_the_ledger || is_whole(), || text.to_owned())
    }

    pub(super) fn check_eviction(&self, pod: &Pod) -> Checked {
        let is_claimed = self.has_added_to_the_ledger && pod.name.starts_with("w0-");
        require(Rule::Versions, !is_claimed, || {
            format!("{} is claimed by a later release", pod.name)
        })
    }
}

impl History {
    pub(super) fn begin_as_a_later_release(&mut self) {
        let Some(mut ledger) = self.ledger_in_version_2() else { return };
        let workload = self.workloads.by_name["w0"].controller("w0", 0);
        let claim = json!({
            "on": "workload", "owner": workload.owner, "controllerUid": workload.uid, "mostAtOnce": 1,
        });
        let operations = ledger["operations"].as_array_mut().unwrap();
        if operations.is_empty() {
            operations.push(json!({ "remedy": { "kind": "teleport" }, "claims": [claim] }));
            ledger["licences"] = json!([]);
            self.api.put_ledger(0, ledger.to_string());
            self.later_release.has_added_to_the_ledger = true;
        }
    }

    pub(super) fn direct_as_a_later_release(&mut self, node: &str) {
        if self.api.node(node).is_some_and(|node| node.directive.is_none() && node.taint.is_none())
        {
            self.set_directive(node, Some(r#"{"version":2,"action":"replace"}"#));
            self.later_release.directed_nodes.push(node.to_owned());
        }
    }

    pub(super) fn finish_as_a_later_release(&mut self) {
        self.later_release.has_added_to_the_ledger = false;
        if let Some(mut ledger) = self.ledger_in_version_2() {
            let operations = ledger["operations"].as_array_mut().unwrap();
            operations.retain(|operation| operation["remedy"]["kind"] != "teleport");
            self.api.put_ledger(0, ledger.to_string());
        }
        for node in std::mem::take(&mut self.later_release.directed_nodes) {
            if self.api.node(&node).is_some_and(|it| it.directive == Some(Directive::Unknown)) {
                self.set_directive(&node, None);
            }
        }
    }

    /// After a write by replica `at` has succeeded.
    pub(super) fn check_versions(&self, at: usize, command: &Command) -> Checked {
        let Command::SetDirective { node, .. } = command else { return Ok(()) };
        if self.replicas[at].only_observes() {
            let has_a_leader = self.replicas.iter().any(|it| it.holds_the_lease(self.now));
            return require(Rule::Versions, !has_a_leader, || {
                format!("a fight over {}", node.name)
            });
        }
        let mut versions = self.api.node_log.iter().rev().filter_map(|(_, it)| it.as_ref());
        let before = versions.find(|it| it.version == node.version).unwrap();
        let was_to_be_kept = before.directive == Some(Directive::Unknown) && !before.paused;
        require(Rule::Versions, !was_to_be_kept, || format!("{} lost its directive", node.name))
    }

    fn ledger_in_version_2(&self) -> Option<Value> {
        let ledger: Value = serde_json::from_str(&self.api.ledger(0)?.text).unwrap();
        (ledger["version"] == 2).then_some(ledger)
    }

    fn set_directive(&mut self, node: &str, text: Option<&str>) {
        let patch = json!({ "metadata": { "annotations": { DIRECTIVE_ANNOTATION: text } } });
        self.api.patch_node(node, None, &patch);
    }
}
