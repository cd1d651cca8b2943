//! The services on a node: whether they could run elsewhere, and whether they then do.
//!
//! A drain stops an allocation whether or not its replacement can be placed, so Nomad's planner is
//! asked first.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    client::{CallError, Nomad, encoded},
    hold::Service,
    node::NomadNode,
    trial::{self, Demand, TrialResult},
};
use crate::model::text::count;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum DrainResult {
    Underway,
    /// Each runs elsewhere.
    Moved,
    /// With a sentence that says which does not.
    Stranded(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Allocation {
    namespace: String,
    #[serde(rename = "JobID")]
    job_id: String,
    #[serde(rename = "NodeID")]
    node_id: String,
    task_group: String,
    desired_status: String,
    client_status: String,
    deployment_status: Option<Health>,
    /// As it was when the allocation was last updated. Only a node's list has it.
    job: Option<JobOfAnAllocation>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Health {
    healthy: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct JobOfAnAllocation {
    #[serde(rename = "Type")]
    kind: String,
    version: u64,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct GroupSummary {
    queued: u64,
    running: u64,
    failed: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct JobSummary {
    summary: BTreeMap<String, GroupSummary>,
}

/// By namespace and job.
type ByJob = BTreeMap<(String, String), Vec<Allocation>>;

impl Nomad {
    /// Returns the services that a drain of that ineligible node would move, or else why one would
    /// not start again. `draining` are the other nodes whose allocations are about to take room.
    pub(crate) async fn try_a_drain(
        &self,
        node: &NomadNode,
        draining: &[String],
    ) -> Result<Result<Vec<Service>, String>> {
        // Nomad leaves out, in silence, the allocations that a token may not read.
        match self.get::<Value>(job_path("partywall-trial", "partywall-trial", "")).await {
            Ok(_) | Err(CallError::NotFound) => {}
            Err(error) => return Err(error.into()),
        }
        let mut demands = self.demands_of(&node.id).await?;
        let mut services = Vec::new();
        for demand in &demands {
            if let Some(why) = demand.loss() {
                return Ok(Err(why));
            }
            if let Some(why) = self.plan(demand.with_replacements()).await?.obstacle_to(demand) {
                return Ok(Err(why));
            }
            let Demand { namespace, id, groups, .. } = demand;
            let summary: JobSummary = self.get(job_path(namespace, id, "/summary")).await?;
            for group in groups.keys() {
                let GroupSummary { running, failed, .. } = summary.of(group);
                let healthy = self.count_the_healthy(namespace, id, group).await?;
                let (namespace, job, group) = (namespace.clone(), id.clone(), group.clone());
                services.push(Service { namespace, job, group, running, healthy, failed });
            }
        }
        if !services.is_empty() {
            for other in draining {
                demands.extend(self.demands_of(other).await?);
            }
        }
        if demands.len() > 1 && self.plan(trial::all_at_once(&demands, node)).await?.lacks_room() {
            let jobs = count(demands.len(), "job");
            return Ok(Err(format!(
                "The other nodes have no room for all of the {jobs} that would move."
            )));
        }
        Ok(Ok(services))
    }

    pub(crate) async fn result_of_a_drain(
        &self,
        node_id: &str,
        services: &[Service],
    ) -> Result<DrainResult> {
        let mut is_underway = !self.services_on(node_id).await?.is_empty();
        for Service { namespace, job: id, group, running, healthy, failed } in services {
            let job: Value = match self.get(job_path(namespace, id, "")).await {
                Err(CallError::NotFound) => continue,
                read => read?,
            };
            let summary: JobSummary = self.get(job_path(namespace, id, "/summary")).await?;
            let now = summary.of(group);
            let wanted = trial::wanted_of(&job, group);
            // One that has only started may yet crash.
            if now.running >= wanted.min(*running)
                && self.count_the_healthy(namespace, id, group).await? >= wanted.min(*healthy)
            {
                continue;
            }
            if now.queued > 0 || now.failed > *failed {
                return Ok(DrainResult::Stranded(format!(
                    "Job {id} ran {} of group {group} before the drain, and now runs {}.",
                    count(*running as usize, "allocation"),
                    now.running
                )));
            }
            is_underway = true;
        }
        Ok(if is_underway { DrainResult::Underway } else { DrainResult::Moved })
    }

    /// A drain leaves system jobs, and waits for batch jobs.
    async fn services_on(&self, node_id: &str) -> Result<ByJob> {
        let path = format!("node/{}/allocations", encoded(node_id));
        let mut by_job = ByJob::new();
        for allocation in self.get::<Vec<Allocation>>(path).await? {
            if allocation.is_live()
                && allocation.job.as_ref().is_some_and(|it| it.kind == "service")
            {
                let job = (allocation.namespace.clone(), allocation.job_id.clone());
                by_job.entry(job).or_default().push(allocation);
            }
        }
        Ok(by_job)
    }

    async fn demands_of(&self, node_id: &str) -> Result<Vec<Demand>> {
        let mut demands = Vec::new();
        for ((namespace, id), allocations) in self.services_on(node_id).await? {
            let job: Value = self.get(job_path(&namespace, &id, "")).await?;
            let mut versions = allocations.iter().flat_map(|it| &it.job).map(|it| it.version);
            let is_outdated = versions.any(|version| job["Version"] != version);
            let mut groups = BTreeMap::new();
            for allocation in allocations {
                *groups.entry(allocation.task_group).or_default() += 1;
            }
            let mut demand = Demand { namespace, id, job, groups, is_outdated, peers: Vec::new() };
            if demand.keeps_allocations_apart() {
                let peers = self.live_allocations(&demand.namespace, &demand.id).await?;
                for peer in peers.into_iter().filter(|peer| peer.node_id != node_id) {
                    let node = self.get(format!("node/{}", encoded(&peer.node_id))).await?;
                    demand.peers.push((peer.task_group, node));
                }
            }
            demands.push(demand);
        }
        Ok(demands)
    }

    async fn live_allocations(&self, namespace: &str, job: &str) -> Result<Vec<Allocation>> {
        let all: Vec<Allocation> = self.get(job_path(namespace, job, "/allocations")).await?;
        Ok(all.into_iter().filter(Allocation::is_live).collect())
    }

    async fn count_the_healthy(&self, namespace: &str, job: &str, group: &str) -> Result<u64> {
        let live = self.live_allocations(namespace, job).await?;
        let of_the_group = live.iter().filter(|it| it.task_group == group);
        let health = of_the_group.flat_map(|it| &it.deployment_status);
        Ok(health.filter(|it| it.healthy == Some(true)).count() as u64)
    }

    /// A dry run, which changes nothing.
    async fn plan(&self, job: Value) -> Result<TrialResult> {
        let [namespace, id] = ["Namespace", "ID"].map(|key| job[key].as_str().unwrap_or_default());
        let body = json!({ "Job": job, "Diff": false });
        Ok(self.request(job_path(namespace, id, "/plan"), Some(body)).await?)
    }
}

impl Allocation {
    fn is_live(&self) -> bool {
        self.desired_status == "run" && matches!(&*self.client_status, "pending" | "running")
    }
}

impl JobSummary {
    fn of(&self, group: &str) -> GroupSummary {
        self.summary.get(group).copied().unwrap_or_default()
    }
}

fn job_path(namespace: &str, id: &str, rest: &str) -> String {
    format!("job/{}{rest}?namespace={}", encoded(id), encoded(namespace))
}
