//! The jobs that Nomad's planner is asked about before a drain, and what its answer means.
//!
//! Jobs stay JSON, since they go back to Nomad with every field that this release does not know.

use std::{collections::BTreeMap, path::Path};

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
    /// One of them is of another version than `job`.
    pub is_outdated: bool,
    /// The task group and the node of each that stays elsewhere, if the job keeps them apart.
    pub peers: Vec<(String, Value)>,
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

/// A constraint that keeps allocations apart.
struct Distinction<'a> {
    property: &'a str,
    /// How many may share one value of it.
    most: usize,
    /// `None` where those of every task group count.
    group: Option<&'a str>,
}

impl Demand {
    fn moving_groups(&self) -> impl Iterator<Item = (&Value, u64)> {
        let count = |group: &Value| self.groups.get(group["Name"].as_str()?).copied();
        list(&self.job["TaskGroups"]).filter_map(move |group| Some((group, count(group)?)))
    }

    /// A sentence, if a replacement would not be what it replaces. Nomad's planner does not mind that.
    pub(super) fn loss(&self) -> Option<String> {
        let id = &self.id;
        if self.is_outdated {
            return Some(format!(
                "Job {id} runs another version here than its latest, as during a deployment or after \
                 one has failed. Finish that, or revert the job."
            ));
        }
        let data = self.moving_groups().find_map(|(group, _)| local_data_of(group))?;
        Some(format!("Job {id} writes to {data}, whose data would stay."))
    }

    pub(super) fn keeps_allocations_apart(&self) -> bool {
        let mut groups = self.moving_groups();
        groups.any(|(group, _)| self.distinctions(group).next().is_some())
    }

    fn distinctions<'a>(&'a self, group: &'a Value) -> impl Iterator<Item = Distinction<'a>> {
        let of_the_job = list(&self.job["Constraints"]).map(|it| (it, None));
        let of_the_group = list(&group["Constraints"]).map(|it| (it, group["Name"].as_str()));
        of_the_job.chain(of_the_group).filter_map(|(constraint, group)| {
            let value = constraint["RTarget"].as_str().unwrap_or_default();
            let (property, most) = match constraint["Operand"].as_str()? {
                "distinct_hosts" if value != "false" => ("${node.unique.id}", 1),
                "distinct_property" => {
                    (constraint["LTarget"].as_str()?, value.parse().unwrap_or(1))
                }
                _ => return None,
            };
            Some(Distinction { property, most, group })
        })
    }

    /// A made-up job has no allocations yet, so these constraints stand for the real one's.
    fn exclusions(&self, group: &Value) -> Vec<Value> {
        let mut constraints = Vec::new();
        for Distinction { property, most, group } in self.distinctions(group) {
            let mut uses = BTreeMap::<_, usize>::new();
            let peers = self.peers.iter().filter(|(of, _)| group.is_none_or(|group| group == of));
            for value in peers.filter_map(|(_, node)| property_of(node, property)) {
                *uses.entry(value).or_default() += 1;
            }
            for (value, _) in uses.into_iter().filter(|(_, uses)| *uses >= most) {
                constraints.push(json!({ "LTarget": property, "Operand": "!=", "RTarget": value }));
            }
        }
        constraints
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
            copy["Constraints"] = constraints.cloned().chain(demand.exclusions(group)).collect();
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

/// Another node may have a volume or a directory of that name, but not its data.
fn local_data_of(group: &Value) -> Option<String> {
    let mut volumes = group["Volumes"].as_object().into_iter().flat_map(Map::values);
    if let Some(volume) = volumes.find(|it| it["Type"] != "csi" && it["ReadOnly"] != true) {
        return Some(format!("the host volume {}", volume["Source"].as_str()?));
    }
    if group["EphemeralDisk"]["Sticky"] == true && group["EphemeralDisk"]["Migrate"] != true {
        return Some("a sticky disk that does not migrate".to_owned());
    }
    let mut binds = list(&group["Tasks"]).flat_map(|task| writable_binds(&task["Config"]));
    let holds_data =
        |path: &&str| path.starts_with('/') && Path::new(path).extension() != Some("sock".as_ref());
    binds.find(holds_data).map(|path| format!("the host's {path}"))
}

/// The sources, as the drivers for Docker and Podman take them.
fn writable_binds(config: &Value) -> impl Iterator<Item = &str> {
    let is_read_only = |volume: &str| volume.split([':', ',']).skip(2).any(|flag| flag == "ro");
    let volumes =
        list(&config["volumes"]).filter_map(Value::as_str).filter(move |it| !is_read_only(it));
    let mounts = list(&config["mount"]).chain(list(&config["mounts"]));
    let mounts = mounts.filter(|it| it["type"] == "bind" && it["readonly"] != true);
    volumes
        .filter_map(|it| it.split(':').next())
        .chain(mounts.filter_map(|it| it["source"].as_str()))
}

/// `property` is such as `${meta.rack}`.
fn property_of<'a>(node: &'a Value, property: &str) -> Option<&'a str> {
    let value = match property.strip_prefix("${")?.strip_suffix('}')?.split_once('.')? {
        ("attr", key) => &node["Attributes"][key],
        ("meta", key) => &node["Meta"][key],
        ("node", "unique.id") => &node["ID"],
        ("node", "unique.name") => &node["Name"],
        ("node", "datacenter") => &node["Datacenter"],
        ("node", "class") => &node["NodeClass"],
        ("node", "pool") => &node["NodePool"],
        _ => return None,
    };
    value.as_str()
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

    fn demand(mut group: Value) -> Demand {
        group["Name"] = "g".into();
        Demand {
            namespace: "default".into(),
            id: "db".into(),
            job: json!({ "TaskGroups": [group] }),
            groups: [("g".into(), 2)].into(),
            is_outdated: false,
            peers: Vec::new(),
        }
    }

    #[test]
    fn only_data_that_is_written_on_the_host_pins_a_job() {
        let volume = |kind, is_read_only| json!({ "Volumes": { "v": { "Type": kind, "Source": "data", "ReadOnly": is_read_only } } });
        let docker = |config: Value| json!({ "Tasks": [{ "Config": config }] });
        for (group, pins) in [
            (volume("host", false), true),
            (volume("host", true), false),
            (volume("csi", false), false),
            (json!({ "EphemeralDisk": { "Sticky": true } }), true),
            (json!({ "EphemeralDisk": { "Sticky": true, "Migrate": true } }), false),
            (docker(json!({ "volumes": ["/srv/db:/data"] })), true),
            (
                docker(
                    json!({ "volumes": ["/etc/ssl:/ssl:ro,z", "local/a:/a", "/run/d.sock:/d"] }),
                ),
                false,
            ),
            (docker(json!({ "mount": [{ "type": "bind", "source": "/srv/db" }] })), true),
        ] {
            assert_eq!(demand(group.clone()).loss().is_some(), pins, "{group}");
        }
    }

    #[test]
    fn a_value_is_ruled_out_once_as_many_allocations_have_it_as_may() {
        let rule =
            json!({ "Operand": "distinct_property", "LTarget": "${meta.rack}", "RTarget": "2" });
        let mut demand = demand(json!({ "Constraints": [rule] }));
        let peers = [("g", "full"), ("g", "full"), ("g", "half"), ("other", "half")];
        demand.peers =
            peers.map(|(group, rack)| (group.into(), json!({ "Meta": { "rack": rack } }))).into();
        assert_eq!(
            demand.exclusions(&demand.job["TaskGroups"][0]),
            [json!({ "LTarget": "${meta.rack}", "Operand": "!=", "RTarget": "full" })]
        );
    }

    #[test]
    fn a_plan_that_preempts_or_places_too_few_is_no_room() {
        let obstacle = |place: u64, preempted: Value| {
            let annotations = json!({ "DesiredTGUpdates": { "g": { "Place": place } }, "PreemptedAllocs": preempted });
            let result: TrialResult =
                serde_json::from_value(json!({ "Annotations": annotations })).unwrap();
            result.obstacle_to(&demand(Value::Null))
        };
        assert_eq!(obstacle(2, Value::Null), None);
        assert!(obstacle(1, Value::Null).unwrap().contains("deployment"));
        assert!(obstacle(2, json!([{}])).unwrap().contains("preempting"));
    }
}
