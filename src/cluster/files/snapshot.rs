//! What `kubectl get nodes,pods,... -A -o json` or `-o yaml` prints becomes a `ClusterView`.

use std::{collections::BTreeMap, io::Read, sync::Arc};

use anyhow::{Result, bail, ensure};

use super::documents::{self, Object};
use crate::{
    cluster::objects::{agones, catalogue, deployment, node, pod, replacers, workloads},
    model::text::printable,
    rebalance::{
        ClusterView,
        view::{ByName, Catalogue, ControllerKind, GameServer, Node, Parts, Pod},
    },
};

pub(crate) fn read(input: impl Read + Send, pool_label: Option<&str>) -> Result<ClusterView> {
    let mut found = Found::new(pool_label);
    documents::read(input, &mut |object| found.keep(object))?;
    ensure!(!found.nodes.is_empty(), "it has no Node; try kubectl get nodes,pods -A -o json");
    if !found.left_out.is_empty() {
        let kinds: Vec<_> =
            found.left_out.iter().map(|(kind, count)| format!("{kind} ({count})")).collect();
        let kinds = printable(&kinds.join(", "));
        tracing::warn!("partywall does not read these kinds, and leaves them out: {kinds}");
    }
    Ok(found.view())
}

/// Every node counts as fresh. An object that comes twice counts once, as its later copy.
#[derive(Default)]
pub(crate) struct Found<'a> {
    pool_label: Option<&'a str>,
    nodes: BTreeMap<String, Node>,
    pods: BTreeMap<String, Pod>,
    parts: Parts,
    servers: BTreeMap<String, GameServer>,
    catalogue: Catalogue,
    /// How many objects of each kind, as `Kind.group`.
    left_out: BTreeMap<String, usize>,
    /// The newest of any Node, which dates the snapshot.
    last_heartbeat: Option<i64>,
}

impl<'a> Found<'a> {
    pub(crate) fn new(pool_label: Option<&'a str>) -> Self {
        Self { pool_label, ..Self::default() }
    }

    pub(crate) fn keep(&mut self, object: &Object) -> Result<()> {
        let all = &mut self.catalogue;
        let (name, full_name) = (object.name.clone(), object.full_name());
        match (&*object.group, &*object.kind) {
            ("", "Node") => {
                let whole = object.typed()?;
                self.last_heartbeat = self.last_heartbeat.max(node::last_heartbeat(&whole));
                let node = node::project(&whole, self.pool_label)?;
                self.nodes.insert(name, Node { fresh: true, ..node });
            }
            ("", "Pod") if object.body["spec"].is_null() => {
                bail!("it has no spec, as when a file is cut off")
            }
            ("", "Pod") => match pod::project(&object.typed()?)? {
                Some(pod) => _ = self.pods.insert(full_name, self.parts.share(pod)),
                None => _ = self.pods.remove(&full_name),
            },
            ("", "Namespace") => {
                set(&mut all.namespaces, name, Some(catalogue::namespace(&object.typed()?)));
            }
            ("", "PersistentVolumeClaim") => {
                set(&mut all.claims, full_name, catalogue::claim(&object.typed()?));
            }
            ("", "PersistentVolume") => {
                set(&mut all.volumes, name, catalogue::volume(&object.typed()?));
            }
            ("storage.k8s.io", "CSINode") => {
                set(&mut all.attach_limits, name, catalogue::attach_limits(&object.typed()?));
            }
            (agones::GROUP, "GameServer") => {
                self.servers.insert(full_name, agones::game_server(&object.typed()?));
            }
            (agones::GROUP, "Fleet") => {
                set(&mut all.fleets, full_name, Some(agones::fleet(&object.typed()?)));
            }
            (workloads::BUDGET_GROUP, workloads::BUDGET_KIND) => {
                set(
                    &mut all.disruption_budgets,
                    full_name,
                    workloads::disruption_budget(&object.typed()?),
                );
            }
            (deployment::GROUP, deployment::KIND) => {
                let deployment = deployment::project(&object.typed()?);
                set(all.deployments.get_or_insert_default(), full_name, deployment);
            }
            ("karpenter.sh", "NodeClaim") => {
                set(&mut all.node_claims, name, Some(replacers::node_claim(&object.typed()?)));
            }
            ("remediation.medik8s.io", "NodeHealthCheck") => {
                set(&mut all.health_checks, name, replacers::health_check(&object.typed()?));
            }
            (group, kind) => {
                if let Ok(kind) = kind.parse::<ControllerKind>()
                    && group == workloads::group_of(kind)
                {
                    let controller = workloads::controller(kind, &object.typed()?);
                    set(all.controllers.entry(kind).or_default(), full_name, controller);
                } else {
                    let kind = format!("{kind}.{group}").trim_end_matches('.').to_owned();
                    *self.left_out.entry(kind).or_default() += 1;
                }
            }
        }
        Ok(())
    }

    pub(crate) fn view(self) -> ClusterView {
        let pods =
            self.pods.into_iter().map(|(key, pod)| Arc::new(pod.joined(self.servers.get(&key))));
        let (nodes, pods) = (self.nodes.into_values().collect(), pods.collect());
        let unix_seconds =
            self.last_heartbeat.unwrap_or_else(|| jiff::Timestamp::now().as_second());
        ClusterView {
            nodes,
            pods,
            unix_seconds,
            catalogue: self.catalogue,
            ..ClusterView::default()
        }
    }
}

fn set<T: Clone>(objects: &mut ByName<T>, key: String, object: Option<T>) {
    let objects = Arc::make_mut(objects);
    objects.remove(&key);
    objects.extend(object.map(|object| (key, object)));
}
