//! Retiring and labelling the game servers of Agones.

use kube::{
    Api, ResourceExt,
    api::{DeleteParams, DynamicObject, ListParams, Patch, Preconditions},
};
use serde_json::json;

use crate::{
    cluster::{
        Cluster, WriteError,
        api::{answer, list_all, patch_params},
        objects::agones::GAME_SERVER,
    },
    model::marks::CAUSE_LABEL,
    rebalance::{
        Answer,
        view::{GameServer, Pod},
    },
};

impl Cluster {
    /// An allocation changes the version too, so only one of the two can succeed.
    pub(crate) async fn retire(
        &self,
        pod: &Pod,
        server: &GameServer,
    ) -> Result<Answer, WriteError> {
        let (uid, resource_version) = (Some(server.uid.clone()), Some(server.version.clone()));
        let params =
            DeleteParams::background().preconditions(Preconditions { uid, resource_version });
        answer(self.game_servers(&pod.namespace).delete(&pod.name, &params)).await
    }

    /// `None` takes the label off. With no guard, since it must not lose a race with an allocation.
    pub(crate) async fn label_game_server(
        &self,
        namespace: &str,
        name: &str,
        cause: Option<&str>,
    ) -> Result<Answer, WriteError> {
        let patch = Patch::Merge(json!({ "metadata": { "labels": { CAUSE_LABEL: cause } } }));
        answer(self.game_servers(namespace).patch(name, &patch_params(), &patch)).await
    }

    /// As namespaces and names.
    pub(crate) async fn labelled_game_servers(&self) -> Result<Vec<(String, String)>, WriteError> {
        if !self.serves(GAME_SERVER).await? {
            return Ok(Vec::new());
        }
        let name = |server: DynamicObject| Some((server.namespace()?, server.name_any()));
        list_all(&self.all_of(GAME_SERVER), ListParams::default().labels(CAUSE_LABEL), name).await
    }

    fn game_servers(&self, namespace: &str) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), namespace, &GAME_SERVER.resource())
    }
}
