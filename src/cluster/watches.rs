//! What the aggregator watches.

use std::fmt::Debug;

use futures::{Stream, StreamExt, stream};
use k8s_openapi::api::core::v1 as k8s;
use kube::{Api, Resource, api::DynamicObject, runtime::watcher};
use serde::de::DeserializeOwned;

use super::{
    Cluster, Update,
    api::{UNFINISHED, paged, projected},
    objects::{agones, catalogue, deployment, node, pod, replacers, workloads},
};
use crate::{
    cluster::{
        objects::NODE_CLAIM,
        watches::workloads::{BUDGET_GROUP, BUDGET_KIND},
    },
    config::RemedySettings,
    rebalance::view::{ByName, Catalogue, ControllerKind, GameServer, Node, Parts, Pod},
};

pub(crate) type CatalogueUpdate = Box<dyn FnOnce(&mut Catalogue) + Send>;
type CatalogueWatch = stream::BoxStream<'static, CatalogueUpdate>;

impl Cluster {
    pub(crate) fn watch_nodes(
        &self,
        pool_label: Option<String>,
    ) -> impl Stream<Item = Update<Node>> + use<> {
        let project = move |node: &k8s::Node| node::project(node, pool_label.as_deref()).map(Some);
        projected("Nodes", self.nodes(), paged(), project)
    }

    pub(crate) fn watch_pods(&self) -> impl Stream<Item = Update<Pod>> + use<> {
        let config = watcher::Config::default().fields(UNFINISHED).page_size(PAGE_OF_PODS);
        let own_namespace = self.namespace().to_owned();
        // Anyone can give a pod the label of a placeholder.
        let vetted = move |pod: Pod| Pod {
            stands_for: if *pod.namespace == own_namespace { pod.stands_for } else { None },
            ..pod
        };
        let mut parts = Parts::default();
        let project = move |pod: &pod::Arrival| Ok(pod.pod()?.map(|it| parts.share(vetted(it))));
        projected("Pods", Api::all(self.client.clone()), config, project)
    }

    pub(crate) fn watch_game_servers(&self) -> impl Stream<Item = Update<GameServer>> + use<> {
        self.watch_optional(agones::GAME_SERVER, |it| Some(agones::game_server(it)))
    }

    /// With what these remedies need, whose rights come with them.
    pub(crate) fn watch_catalogue(
        &self,
        remedies: RemedySettings,
    ) -> impl Stream<Item = CatalogueUpdate> + use<> {
        let namespaces = self.watch_typed("Namespaces", |it| Some(catalogue::namespace(it)));
        let claims = self.watch_typed("PersistentVolumeClaims", catalogue::claim);
        let volumes = self.watch_typed("PersistentVolumes", catalogue::volume);
        let attach_limits = self.watch_typed("CSINodes", catalogue::attach_limits);
        let budgets = self.watch_untyped(BUDGET_GROUP, BUDGET_KIND, workloads::disruption_budget);
        let fleets = self.watch_optional(agones::FLEET, |it| Some(agones::fleet(it)));
        let mut watches = vec![
            kept_in(namespaces, Catalogue::listed_namespaces),
            kept_in(claims, |it| &mut it.claims),
            kept_in(volumes, |it| &mut it.volumes),
            kept_in(attach_limits, Catalogue::listed_attach_limits),
            kept_in(fleets, |it| &mut it.fleets),
            kept_in(budgets, |it| &mut it.disruption_budgets),
            self.watch_controllers(ControllerKind::ReplicaSet),
            self.watch_controllers(ControllerKind::StatefulSet),
            self.watch_controllers(ControllerKind::ReplicationController),
            self.watch_controllers(ControllerKind::GameServerSet),
            self.watch_controllers(ControllerKind::Job),
        ];
        if remedies.surge {
            let all = self.watch_untyped(deployment::GROUP, deployment::KIND, deployment::project);
            watches.push(kept_in(all, |it| it.deployments.get_or_insert_default()));
        }
        if remedies.replace_node.is_some() {
            let claims = self.watch_optional(NODE_CLAIM, |it| Some(replacers::node_claim(it)));
            let checks = self.watch_optional(replacers::HEALTH_CHECK, replacers::health_check);
            watches.push(kept_in(claims, |it| &mut it.node_claims));
            watches.push(kept_in(checks, |it| &mut it.health_checks));
        }
        stream::select_all(watches)
    }

    fn watch_controllers(&self, kind: ControllerKind) -> CatalogueWatch {
        let updates = if kind == ControllerKind::GameServerSet {
            let project = |it: &_| workloads::controller(ControllerKind::GameServerSet, it);
            self.watch_optional(agones::GAME_SERVER_SET, project).boxed()
        } else {
            let project = move |it: &_| workloads::controller(kind, it);
            self.watch_untyped(workloads::group_of(kind), kind.into(), project).boxed()
        };
        kept_in(updates, move |it| it.controllers.entry(kind).or_default())
    }

    fn watch_untyped<T, P: Fn(&DynamicObject) -> Option<T>>(
        &self,
        group: &str,
        kind: &'static str,
        project: P,
    ) -> impl Stream<Item = Update<T>> + use<T, P> {
        let api = Api::all_with(self.client.clone(), &workloads::resource(group, kind));
        projected(kind, api, paged(), move |object| Ok(project(object)))
    }

    fn watch_typed<K, T>(
        &self,
        what: &'static str,
        project: fn(&K) -> Option<T>,
    ) -> impl Stream<Item = Update<T>> + use<K, T>
    where
        K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        projected(what, Api::all(self.client.clone()), paged(), move |object| Ok(project(object)))
    }
}

fn kept_in<T: Clone + PartialEq + Send + 'static>(
    updates: impl Stream<Item = Update<T>> + Send + 'static,
    place: impl Fn(&mut Catalogue) -> &mut ByName<T> + Copy + Send + 'static,
) -> CatalogueWatch {
    updates.map(move |update| Box::new(move |all: &mut _| update.apply(place(all))) as _).boxed()
}

/// For each page the API server walks through all that is left, and pods are many.
const PAGE_OF_PODS: u32 = 500;
