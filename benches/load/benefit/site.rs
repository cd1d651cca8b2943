//! One cluster, with its hosts, its workloads and one approach to noisy neighbours.

use std::{fs, path::Path, sync::Arc};

use serde_json::{Value, json};

use super::{
    host::Host,
    kubelet::{Kubelet, Life},
    recipe::Recipe,
    schedule::{HOSTS, Pool, WORKLOADS},
};
use crate::support::{
    cluster::{ANY_PORT, Cluster, node},
    marked::Marked,
    process::{Finish, Running},
    wait_until,
    workloads::workload,
};

const POOL_LABEL: &str = "cloud.google.com/gke-nodepool";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Approach {
    Nothing,
    Recipe,
    Taint,
    Rebalance,
}

impl Approach {
    pub(super) const ALL: [Self; 4] = [Self::Nothing, Self::Recipe, Self::Taint, Self::Rebalance];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Nothing => "nothing",
            Self::Recipe => "alert and drain",
            Self::Taint => "taint",
            Self::Rebalance => "rebalance",
        }
    }
}

enum Operator {
    Nobody,
    Recipe { _running: Recipe },
    Partywall { aggregator: Running, _agents: Vec<Running> },
}

pub(super) struct Site {
    approach: Approach,
    operator: Operator,
    kubelet: Kubelet,
    pub hosts: Arc<[Host]>,
    cluster: Cluster,
}

/// What happened at a site.
pub(super) struct Record {
    pub approach: Approach,
    pub lives: Vec<Life>,
    /// From `partywall history`.
    pub incidents: Vec<Value>,
}

impl Site {
    pub(super) fn start(approach: Approach, shared: &Path) -> Self {
        let cluster = Cluster::with_nodes(&[]);
        // The roles run as processes here, and not as pods.
        cluster
            .kubectl(&["delete", "daemonsets,deployments", "--all", "-n", "partywall"])
            .succeeds();
        let hosts: Arc<[Host]> = HOSTS.map(|_| Host::boot()).into();
        let kubelet = Kubelet::start(&cluster, Arc::clone(&hosts), shared);
        fill(&cluster);
        let operator = match approach {
            Approach::Nothing => Operator::Nobody,
            Approach::Recipe => {
                Operator::Recipe { _running: Recipe::start(&cluster, Arc::clone(&hosts)) }
            }
            Approach::Taint | Approach::Rebalance => partywall(&cluster, &hosts, approach.name()),
        };
        Self { approach, operator, kubelet, hosts, cluster }
    }

    pub(super) fn finish_a_pod(&self, workload: &str) {
        self.kubelet.finish_the_oldest(workload, &self.cluster.api);
    }

    pub(super) fn close(mut self) -> Record {
        let mut incidents = Vec::new();
        if let Operator::Partywall { aggregator, .. } = &self.operator {
            let address = aggregator.address("grpc_listen");
            let history = self.cluster.operate(&address, &["history", "--output=json"]);
            incidents
                .clone_from(history.parse::<Value>().unwrap()["incidents"].as_array().unwrap());
        }
        Record { approach: self.approach, lives: self.kubelet.lives(), incidents }
    }
}

/// Host by host, with all others cordoned, so that each site begins with the same places.
fn fill(cluster: &Cluster) {
    let mut deployments = Vec::new();
    for it in &WORKLOADS {
        let mut deployment = workload("Deployment", it.name, 0, "100m");
        deployment["spec"]["template"]["spec"]["nodeSelector"] =
            json!({ POOL_LABEL: it.pool().name() });
        deployments.push(cluster.api.create(&deployment));
    }
    let cordon = |is: bool| json!({ "spec": { "unschedulable": is } });
    let mut nodes = Vec::new();
    for (host, name) in HOSTS.iter().enumerate() {
        let mut node = node(name);
        node["metadata"]["labels"][POOL_LABEL] = Pool::of(host).name().into();
        let node = cluster.api.create(&node);
        for (it, deployment) in WORKLOADS.iter().zip(&deployments) {
            let replicas: usize = it.pods[..=host].iter().sum();
            cluster.api.patch(deployment, "", &json!({ "spec": { "replicas": replicas } }));
        }
        let path = format!("/api/v1/namespaces/default/pods?fieldSelector=spec.nodeName={name}");
        let pods: usize = WORKLOADS.iter().map(|it| it.pods[host]).sum();
        wait_until("bound pods", || cluster.api.list(&path).len() == pods);
        cluster.api.patch(&node, "", &cordon(true));
        nodes.push(node);
    }
    cluster.api.patch_all(&nodes, "", &cordon(false));
    let starting = "/api/v1/namespaces/default/pods?fieldSelector=status.phase!=Running";
    wait_until("running pods", || cluster.api.list(starting).is_empty());
}

/// With every default but the mode.
fn partywall(cluster: &Cluster, hosts: &[Host], mode: &str) -> Operator {
    fs::write(cluster.path("config.yaml"), format!("mode: {mode}")).unwrap();
    let aggregator = cluster.aggregator(ANY_PORT);
    let address = aggregator.address("grpc_listen");
    let agent = |(host, name): (&Host, &str)| {
        let mut command = cluster.role_on(Some(name), &cluster.api_server);
        command.args(["--plaintext", "--node-name", name, "--aggregator", &address]);
        Running::start(command.arg("--host-root").arg(host.root()))
    };
    let agents = hosts.iter().zip(HOSTS).map(agent).collect();
    HOSTS.iter().for_each(|name| drop(cluster.node_when(name, "ok", Marked::is_ok)));
    Operator::Partywall { aggregator, _agents: agents }
}
