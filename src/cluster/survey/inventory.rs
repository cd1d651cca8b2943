//! What `doctor` reads.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use k8s_openapi::api::{
    apps::v1::{DaemonSet, Deployment, StatefulSet},
    core::v1::{self as k8s, ConfigMap},
};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, ObjectMeta},
};
use serde_json::json;

use crate::{
    cluster::{
        Cluster,
        api::{UNFINISHED, call, list_all, list_few},
        objects::{node, pod},
    },
    present::checkup::{Autoscaler, selects_by_verdict},
    rebalance::view::{Node, Pod},
};

const AGENTS: &str = "app.kubernetes.io/name=partywall,app.kubernetes.io/component=agent";

pub(crate) struct Daemons {
    /// Under the DaemonSet's name.
    pub template: Pod,
    /// For the agents' DaemonSet.
    pub release: Option<Release>,
}

#[derive(Clone, Debug)]
pub(crate) struct Release {
    pub namespace: String,
    /// What the names of its objects start with.
    pub name: String,
    pub is_plaintext: bool,
    pub agent_account: String,
    /// The ConfigMap from which agents get the certificate.
    pub certificate: Option<String>,
    /// Its DaemonSet has fewer pods than nodes to put them on.
    pub lacks_pods: bool,
    config_map: Option<String>,
}

#[derive(Debug, Default)]
pub(crate) struct PodSurvey {
    pub nodes_with_an_agent: BTreeSet<String>,
    /// Those that no node has taken.
    pub pending_agents: Vec<String>,
    pub autoscalers: BTreeSet<Autoscaler>,
    pub selecting_by_verdict: Vec<String>,
}

/// Each returns `None` for a pod that has finished, or cannot be read.
impl PodSurvey {
    fn note_agent(&mut self, whole: &k8s::Pod) -> Option<()> {
        let pod = pod::project(whole).ok()??;
        if pod.ready {
            self.nodes_with_an_agent.extend(pod.node_name());
        }
        if is_unschedulable(whole) {
            self.pending_agents.push(pod.name);
        }
        Some(())
    }

    fn note_traps(&mut self, whole: k8s::Pod) -> Option<()> {
        let pod = pod::project(&whole).ok()??;
        if selects_by_verdict(&pod) {
            self.selecting_by_verdict.push(pod.full_name());
        }
        self.autoscalers.extend(whole.spec?.containers.into_iter().filter_map(|it| {
            let image = it.image.filter(|image| image.contains("cluster-autoscaler"))?;
            let words = it.command.into_iter().chain(it.args).flatten().collect();
            Some(Autoscaler { image, words })
        }));
        Some(())
    }
}

/// As `kubectl auth can-i` takes it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Right<'a> {
    pub verb: &'a str,
    /// Such as `leases.coordination.k8s.io` or `nodes/status`.
    pub resource: &'a str,
    pub namespace: Option<&'a str>,
    pub name: Option<&'a str>,
}

impl Cluster {
    pub(crate) async fn list_nodes(&self, pool_label: Option<&str>) -> Result<Vec<Node>> {
        let project = |node| node::project(&node, pool_label).ok();
        Ok(list_all(&self.nodes(), ListParams::default(), project).await?)
    }

    /// Of one namespace, or else of all.
    pub(crate) async fn list_daemon_sets(&self, namespace: Option<&str>) -> Result<Vec<Daemons>> {
        let sets = match namespace {
            Some(namespace) => Api::namespaced(self.client.clone(), namespace),
            None => Api::all(self.client.clone()),
        };
        let project = |set: DaemonSet| {
            let lacks_pods =
                set.status.is_none_or(|it| it.number_ready < it.desired_number_scheduled);
            let pod = pod_of(set.metadata, set.spec?.template);
            let template = pod::project(&pod).ok()??;
            Some(Daemons {
                release: if template.is_an_agent() { release(&pod, lacks_pods) } else { None },
                template,
            })
        };
        Ok(list_all(&sets, ListParams::default(), project).await?)
    }

    /// To list every pod of a large cluster takes a third of a minute. So this reads the agents, the pods
    /// that wait for a node, and the pod templates of workloads.
    pub(crate) async fn survey_pods(&self) -> Result<PodSurvey> {
        let mut survey = PodSurvey::default();
        let (pods, all) = (Api::<k8s::Pod>::all(self.client.clone()), ListParams::default);
        for agent in list_few(&pods, all().labels(AGENTS)).await? {
            survey.note_agent(&agent);
        }
        let waiting = all().fields(&format!("spec.nodeName=,{UNFINISHED}"));
        for pod in list_few(&pods, waiting).await? {
            survey.note_traps(pod);
        }
        let of_deployment =
            |it: Deployment| survey.note_traps(pod_of(it.metadata, it.spec?.template));
        list_all(&Api::all(self.client.clone()), all(), of_deployment).await?;
        let of_set = |it: StatefulSet| survey.note_traps(pod_of(it.metadata, it.spec?.template));
        list_all(&Api::all(self.client.clone()), all(), of_set).await?;
        Ok(survey)
    }

    /// The text of its config file.
    pub(crate) async fn config_of(&self, release: &Release) -> Result<String> {
        let name = release.config_map.as_ref().context("the agents mount no ConfigMap")?;
        let maps = Api::<ConfigMap>::namespaced(self.client.clone(), &release.namespace);
        let text = call(maps.get(name)).await?.data.and_then(|mut data| data.remove("config.yaml"));
        text.with_context(|| format!("ConfigMap {name} has no config.yaml"))
    }

    pub(crate) async fn priority_of(&self, class: &str) -> Result<Option<i32>> {
        let kind = GroupVersionKind::gvk("scheduling.k8s.io", "v1", "PriorityClass");
        let api =
            Api::<DynamicObject>::all_with(self.client.clone(), &ApiResource::from_gvk(&kind));
        Ok(call(api.get_opt(class))
            .await?
            .and_then(|it| it.data["value"].as_i64()?.try_into().ok()))
    }

    pub(crate) async fn aggregator_account(&self, release: &Release) -> Result<String> {
        let deployments = Api::<Deployment>::namespaced(self.client.clone(), &release.namespace);
        let deployment = call(deployments.get(&format!("{}-aggregator", release.name))).await?;
        let account = deployment.spec.and_then(|it| it.template.spec?.service_account_name);
        account.context("the aggregator has no service account")
    }

    pub(crate) async fn may(
        &self,
        namespace: &str,
        account: &str,
        right: Right<'_>,
    ) -> Result<bool> {
        let (resource, subresource) = right.resource.split_once('/').unzip();
        let resource = resource.unwrap_or(right.resource);
        let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
        let of_the_namespace = format!("system:serviceaccounts:{namespace}");
        let spec = json!({
            "user": format!("system:serviceaccount:{namespace}:{account}"),
            "groups": ["system:authenticated", "system:serviceaccounts", of_the_namespace],
            "resourceAttributes": {
                "verb": right.verb, "group": group, "resource": resource, "subresource": subresource,
                "namespace": right.namespace, "name": right.name,
            },
        });
        Ok(self.allows(&spec).await?)
    }
}

/// The pod that a workload would make, under the workload's name.
fn pod_of(workload: ObjectMeta, template: k8s::PodTemplateSpec) -> k8s::Pod {
    let labels = template.metadata.and_then(|it| it.labels);
    k8s::Pod { metadata: ObjectMeta { labels, ..workload }, spec: template.spec, status: None }
}

fn is_unschedulable(pod: &k8s::Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    conditions.any(|it| it.type_ == "PodScheduled" && it.status == "False")
}

/// `agent` has the name of its DaemonSet.
fn release(agent: &k8s::Pod, lacks_pods: bool) -> Option<Release> {
    let spec = agent.spec.as_ref()?;
    let config_map_of = |name: &str| {
        let volume = spec.volumes.iter().flatten().find(|volume| volume.name == name)?;
        Some(volume.config_map.as_ref()?.name.clone())
    };
    Some(Release {
        namespace: agent.namespace()?,
        name: agent.name_any().strip_suffix("-agent")?.to_owned(),
        is_plaintext: spec.containers.first()?.args.iter().flatten().any(|it| it == "--plaintext"),
        agent_account: spec.service_account_name.clone()?,
        certificate: config_map_of("ca"),
        lacks_pods,
        config_map: config_map_of("config"),
    })
}
