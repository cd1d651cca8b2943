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
    config::RemedySettings,
    rebalance::view::{
        AttachLimits, Catalogue, Controller, ControllerKind, Deployment, DisruptionBudget, Fleet,
        GameServer, Namespace, Node, NodeClaim, Parts, Pod, Selector, Volume, VolumeClaim,
    },
};

#[derive(Debug)]
pub(crate) enum CatalogueUpdate {
    Namespaces(Update<Namespace>),
    Claims(Update<VolumeClaim>),
    Volumes(Update<Volume>),
    AttachLimits(Update<AttachLimits>),
    Fleets(Update<Fleet>),
    DisruptionBudgets(Update<DisruptionBudget>),
    Controllers(ControllerKind, Update<Controller>),
    Deployments(Update<Deployment>),
    NodeClaims(Update<NodeClaim>),
    HealthChecks(Update<Selector>),
}

impl CatalogueUpdate {
    pub(crate) fn apply(self, catalogue: &mut Catalogue) {
        match self {
            Self::Namespaces(update) => update.apply(&mut catalogue.namespaces),
            Self::Claims(update) => update.apply(&mut catalogue.claims),
            Self::Volumes(update) => update.apply(&mut catalogue.volumes),
            Self::AttachLimits(update) => update.apply(&mut catalogue.attach_limits),
            Self::Fleets(update) => update.apply(&mut catalogue.fleets),
            Self::DisruptionBudgets(update) => update.apply(&mut catalogue.disruption_budgets),
            Self::Controllers(kind, update) => {
                update.apply(catalogue.controllers.entry(kind).or_default());
            }
            Self::Deployments(update) => {
                update.apply(catalogue.deployments.get_or_insert_default());
            }
            Self::NodeClaims(update) => update.apply(&mut catalogue.node_claims),
            Self::HealthChecks(update) => update.apply(&mut catalogue.health_checks),
        }
    }
}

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
            stands_for: pod.stands_for.filter(|_| *pod.namespace == own_namespace),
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
        let mut watches = vec![
            self.watch_all(
                "Namespaces",
                |it| Some(catalogue::namespace(it)),
                CatalogueUpdate::Namespaces,
            ),
            self.watch_all("PersistentVolumeClaims", catalogue::claim, CatalogueUpdate::Claims),
            self.watch_all("PersistentVolumes", catalogue::volume, CatalogueUpdate::Volumes),
            self.watch_all("CSINodes", catalogue::attach_limits, CatalogueUpdate::AttachLimits),
            self.watch_optional(agones::FLEET, |it| Some(agones::fleet(it)))
                .map(CatalogueUpdate::Fleets)
                .boxed(),
            self.watch_untyped(
                workloads::BUDGET_GROUP,
                workloads::BUDGET_KIND,
                workloads::disruption_budget,
            )
            .map(CatalogueUpdate::DisruptionBudgets)
            .boxed(),
            self.watch_controllers(ControllerKind::ReplicaSet),
            self.watch_controllers(ControllerKind::StatefulSet),
            self.watch_controllers(ControllerKind::ReplicationController),
            self.watch_controllers(ControllerKind::GameServerSet),
        ];
        if remedies.surge {
            let all = self.watch_untyped(deployment::GROUP, deployment::KIND, deployment::project);
            watches.push(all.map(CatalogueUpdate::Deployments).boxed());
        }
        if remedies.replace_node.is_some() {
            let claims =
                self.watch_optional(replacers::NODE_CLAIM, |it| Some(replacers::node_claim(it)));
            let checks = self.watch_optional(replacers::HEALTH_CHECK, replacers::health_check);
            watches.push(claims.map(CatalogueUpdate::NodeClaims).boxed());
            watches.push(checks.map(CatalogueUpdate::HealthChecks).boxed());
        }
        stream::select_all(watches)
    }

    fn watch_controllers(
        &self,
        kind: ControllerKind,
    ) -> stream::BoxStream<'static, CatalogueUpdate> {
        let wrap = move |update| CatalogueUpdate::Controllers(kind, update);
        if kind == ControllerKind::GameServerSet {
            let project = |it: &_| workloads::controller(ControllerKind::GameServerSet, it);
            return self.watch_optional(agones::GAME_SERVER_SET, project).map(wrap).boxed();
        }
        let project = move |it: &_| workloads::controller(kind, it);
        self.watch_untyped(workloads::group_of(kind), kind.into(), project).map(wrap).boxed()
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

    fn watch_all<K, T: Send + 'static>(
        &self,
        what: &'static str,
        project: fn(&K) -> Option<T>,
        wrap: fn(Update<T>) -> CatalogueUpdate,
    ) -> stream::BoxStream<'static, CatalogueUpdate>
    where
        K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        let (api, config) = (Api::all(self.client.clone()), paged());
        projected(what, api, config, move |object| Ok(project(object))).map(wrap).boxed()
    }
}

/// For each page the API server walks through all that is left, and pods are many.
const PAGE_OF_PODS: u32 = 500;
