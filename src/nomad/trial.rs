//! The jobs that Nomad's planner is asked about before a drain, and what its answer means.
//!
//! Jobs stay JSON, since they go back to Nomad with every field that this release does not know.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::node::NomadNode;

/// What one job would need elsewhere.
#[derive(Debug)]
pub(super) struct Demand {
    pub namespace: String,
    pub id: String,
    pub job: Value,
    /// How many allocations of each task group.
    pub groups: BTreeMap<String, u64>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct TrialResult {
    #[serde(rename = "FailedTGAllocs")]
    failures: Option<BTreeMap<String, Failure>>,
    annotations: Option<Annotations>,
}

/// Each says why nodes were ruled out, and how many.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Failure {
    constraint_filtered: Option<BTreeMap<String, u64>>,
    dimension_exhausted: Option<BTreeMap<String, u64>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Annotations {
    #[serde(rename = "DesiredTGUpdates")]
    updates: Option<BTreeMap<String, Updates>>,
    preempted_allocs: Option<Vec<Value>>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Updates {
    place: u64,
}

impl Demand {
    fn moving_groups(&self) -> impl Iterator<Item = (&Value, u64)> {
        let count = |group: &Value| self.groups.get(group["Name"].as_str()?).copied();
        list(&self.job["TaskGroups"]).filter_map(move |group| Some((group, count(group)?)))
    }

    /// Another node may have a volume of that name, but not its data.
    pub(super) fn local_data(&self) -> Option<String> {
        let volumes = self.moving_groups().filter_map(|(group, _)| group["Volumes"].as_object());
        let is_local = |it: &&Value| it["Type"] != "csi" && it["ReadOnly"] != true;
        let source = volumes.flat_map(Map::values).find(is_local)?["Source"].as_str()?;
        Some(format!("Job {} writes to the host volume {source}, whose data would stay.", self.id))
    }

    /// The job, with one more allocation for each that would be stopped.
    pub(super) fn with_replacements(&self) -> Value {
        let mut job = self.job.clone();
        for group in job["TaskGroups"].as_array_mut().into_iter().flatten() {
            if let Some(more) = group["Name"].as_str().and_then(|name| self.groups.get(name)) {
                group["Count"] = (group["Count"].as_u64().unwrap_or(0) + more).into();
                // Its maximum would refuse the new count.
                group["Scaling"] = Value::Null;
            }
        }
        job
    }
}

/// One made-up job with all of their allocations, since each trial by itself may count on the same room.
pub(super) fn all_at_once(demands: &[Demand], node: &NomadNode) -> Value {
    let mut groups = Vec::new();
    for demand in demands {
        for (group, count) in demand.moving_groups() {
            let constraints = list(&demand.job["Constraints"]).chain(list(&group["Constraints"]));
            let task =
                |task| only(task, &["Name", "Driver", "Resources", "Constraints", "Lifecycle"]);
            let mut copy = only(group, &["Networks", "EphemeralDisk"]);
            copy["Name"] = format!("group-{}", groups.len()).into();
            copy["Count"] = count.into();
            copy["Constraints"] = constraints.cloned().collect();
            copy["Tasks"] = list(&group["Tasks"]).map(task).collect();
            groups.push(copy);
        }
    }
    // Where the jobs differ, the node's own is one in which each may run.
    let shared = |key: &str, of_the_node: Value| {
        let first = &demands[0].job[key];
        if demands.iter().all(|it| it.job[key] == *first) { first.clone() } else { of_the_node }
    };
    json!({
        "ID": "partywall-trial",
        "Type": "service",
        "Namespace": demands[0].namespace,
        "Datacenters": shared("Datacenters", json!([node.datacenter])),
        "NodePool": shared("NodePool", json!(node.node_pool)),
        "TaskGroups": groups,
    })
}

pub(super) fn wanted_of(job: &Value, group: &str) -> u64 {
    let group = list(&job["TaskGroups"]).find(|it| it["Name"] == group && job["Stop"] != true);
    group.and_then(|group| group["Count"].as_u64()).unwrap_or(0)
}

impl TrialResult {
    /// To preempt is to stop something else.
    pub(super) fn lacks_room(&self) -> bool {
        let preempted = self.annotations.iter().flat_map(|it| it.preempted_allocs.iter().flatten());
        self.failures.iter().flatten().count() + preempted.count() > 0
    }

    /// A sentence, unless every replacement was placed.
    pub(super) fn obstacle_to(&self, Demand { id, groups, .. }: &Demand) -> Option<String> {
        if let Some((group, failure)) = self.failures.iter().flatten().next() {
            let why = failure.in_words();
            return Some(format!(
                "Nomad finds no other node for group {group} of job {id}: {why}."
            ));
        }
        if self.lacks_room() {
            return Some(format!("Job {id} fits elsewhere only by preempting other work."));
        }
        let placed = |group| Some(self.annotations.as_ref()?.updates.as_ref()?.get(group)?.place);
        let is_short = groups.iter().any(|(group, count)| placed(group) < Some(*count));
        is_short.then(|| format!("Nomad would not place job {id} now, as during a deployment."))
    }
}

impl Failure {
    fn in_words(&self) -> String {
        let short =
            self.dimension_exhausted.iter().flatten().map(|(it, _)| format!("no free {it}"));
        let unmet =
            self.constraint_filtered.iter().flatten().map(|(it, _)| format!("none meets {it}"));
        let all: Vec<_> = short.chain(unmet).collect();
        if all.is_empty() { "none is eligible".to_owned() } else { all.join(", ") }
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn only(object: &Value, keys: &[&str]) -> Value {
    keys.iter().map(|key| (*key, object[key].clone())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn demand(volume: &Value) -> Demand {
        let job =
            json!({ "TaskGroups": [{ "Name": "g", "Count": 3, "Volumes": { "v": volume } }] });
        Demand {
            namespace: "default".into(),
            id: "db".into(),
            job,
            groups: [("g".into(), 2)].into(),
        }
    }

    #[test]
    fn only_a_host_volume_that_is_written_to_pins_a_job() {
        let pins = |kind, is_read_only| {
            let volume = json!({ "Type": kind, "Source": "data", "ReadOnly": is_read_only });
            demand(&volume).local_data().is_some()
        };
        assert_eq!(
            [pins("host", false), pins("host", true), pins("csi", false)],
            [true, false, false]
        );
    }

    #[test]
    fn a_plan_that_preempts_or_places_too_few_is_no_room() {
        let obstacle = |place: u64, preempted: Value| {
            let annotations = json!({ "DesiredTGUpdates": { "g": { "Place": place } }, "PreemptedAllocs": preempted });
            let result: TrialResult =
                serde_json::from_value(json!({ "Annotations": annotations })).unwrap();
            result.obstacle_to(&demand(&Value::Null))
        };
        assert_eq!(obstacle(2, Value::Null), None);
        assert!(obstacle(1, Value::Null).unwrap().contains("deployment"));
        assert!(obstacle(2, json!([{}])).unwrap().contains("preempting"));
    }
}
