//! Placeholder pods, in our own namespace.

use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, ListParams, PostParams, Preconditions},
};
use serde_json::{Value, json};

use crate::{
    cluster::{
        Cluster, WriteError,
        api::{answer, call, patch_params},
        files::typed,
        objects::{quantity, selector},
    },
    model::marks::PLACEHOLDER_LABEL,
    rebalance::{
        Answer, Placeholder,
        view::{HostPort, PodTerm, Toleration},
    },
};

const WORKLOAD_LABEL: &str = "partywall.io/placeholder-of";

#[derive(Clone, Copy)]
pub(crate) enum Placeholders {
    All,
    Finished,
}

impl Cluster {
    /// It belongs to the aggregator's own pod, so it goes when that does, and runs the same image.
    pub(crate) async fn create_placeholder(
        &self,
        wanted: &Placeholder,
    ) -> Result<Answer, WriteError> {
        let own_pod = match std::env::var("POD_NAME") {
            Ok(name) => Some(call(self.own_pods().get(&name)).await?),
            Err(_) => None,
        };
        let pod = typed(&manifest(wanted, own_pod.as_ref())).map_err(WriteError::Failed)?;
        let params = PostParams { field_manager: patch_params().field_manager, dry_run: false };
        answer(self.own_pods().create(&params, &pod)).await
    }

    pub(crate) async fn delete_placeholder(
        &self,
        name: &str,
        uid: &str,
    ) -> Result<Answer, WriteError> {
        let preconditions = Preconditions { uid: Some(uid.to_owned()), resource_version: None };
        let params = DeleteParams::default().grace_period(0).preconditions(preconditions);
        answer(self.own_pods().delete(name, &params)).await
    }

    /// Returns each as `pod/NAME`.
    pub(crate) async fn delete_placeholders(
        &self,
        which: Placeholders,
        dry_run: bool,
    ) -> anyhow::Result<Vec<String>> {
        let fields = match which {
            Placeholders::All => "",
            Placeholders::Finished => "status.phase!=Pending,status.phase!=Running",
        };
        let wanted = ListParams::default().labels(PLACEHOLDER_LABEL).fields(fields);
        let mut deleted = Vec::new();
        for pod in call(self.own_pods().list_metadata(&wanted)).await? {
            let (name, uid) = (pod.name_any(), pod.uid().unwrap_or_default());
            if !dry_run && let Answer::Denied(why) = self.delete_placeholder(&name, &uid).await? {
                anyhow::bail!(why.reason);
            }
            deleted.push(format!("pod/{name}"));
        }
        Ok(deleted)
    }

    fn own_pods(&self) -> Api<Pod> {
        Api::default_namespaced(self.client.clone())
    }
}

fn manifest(wanted: &Placeholder, own_pod: Option<&Pod>) -> Value {
    let (pod, rules) = (&wanted.pod, &wanted.rules);
    let own_spec = own_pod.and_then(|own| own.spec.as_ref());
    let image = own_spec.and_then(|spec| spec.containers.first()?.image.as_deref());
    let owner = own_pod.map(|own| json!({ "apiVersion": "v1", "kind": "Pod", "name": own.name_any(), "uid": own.uid() }));
    let amounts = pod.requests.iter().filter(|(name, amount)| *name != "pods" && *amount > 0);
    let requests: Value = amounts.map(|(name, amount)| (name, quantity(name, amount))).collect();
    let workload = json!({ WORKLOAD_LABEL: pod.workload().map(|workload| &workload.uid) });
    let apart = |key| json!({ "topologyKey": key, "labelSelector": { "matchLabels": workload } });
    let anti_affinity: Value =
        rules.apart_by.iter().map(apart).chain(rules.anti_affinity.iter().map(pod_term)).collect();
    let required = "requiredDuringSchedulingIgnoredDuringExecution";
    let seconds = wanted.lifetime.as_secs();
    // AKS Automatic refuses a container without probes.
    let probe = json!({
        "exec": { "command": ["/partywall", "--version"] },
        "periodSeconds": 300,
        "timeoutSeconds": 30,
    });
    let container = json!({
        "name": "placeholder",
        "image": image.unwrap_or(concat!("partywall:", env!("CARGO_PKG_VERSION"))),
        "imagePullPolicy": "IfNotPresent",
        "args": ["idle", format!("{seconds}s")],
        // Extended resources need a limit as well.
        "resources": { "requests": requests, "limits": requests },
        "ports": pod.lasting_ports().iter().map(port).collect::<Value>(),
        "livenessProbe": probe,
        "readinessProbe": probe,
        // It names no user, since OpenShift gives one. Elsewhere the image's is taken.
        "securityContext": {
            "runAsNonRoot": true, "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true,
            "capabilities": { "drop": ["ALL"] }, "seccompProfile": { "type": "RuntimeDefault" },
        },
    });
    let mut labels = workload.clone();
    labels[PLACEHOLDER_LABEL] = pod.uid.clone().into();
    json!({
        "metadata": {
            "name": wanted.name,
            "labels": labels,
            "annotations": { "partywall.io/stands-for": pod.full_name() },
            "ownerReferences": owner.map(|owner| [owner]),
        },
        "spec": {
            "containers": [container],
            "imagePullSecrets": own_spec.map(|spec| &spec.image_pull_secrets),
            "priorityClassName": wanted.priority_class,
            "restartPolicy": "Never",
            "activeDeadlineSeconds": seconds,
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": false,
            "tolerations": pod.rules.tolerations.iter().map(toleration).collect::<Value>(),
            "affinity": {
                "nodeAffinity": { required: selector::for_nodes(&rules.nodes) },
                "podAntiAffinity": { required: anti_affinity },
            },
        },
    })
}

fn pod_term(term: &PodTerm) -> Value {
    json!({
        "topologyKey": term.topology_key,
        "labelSelector": selector::for_labels(&term.pods),
        "namespaces": term.namespaces,
        "namespaceSelector": term.namespace_selector.as_ref().map(selector::for_labels),
    })
}

fn port(HostPort { address, protocol, port }: &HostPort) -> Value {
    json!({ "containerPort": port, "hostPort": port, "protocol": protocol, "hostIP": address })
}

fn toleration(Toleration { key, value, effect }: &Toleration) -> Value {
    let operator = if value.is_some() { "Equal" } else { "Exists" };
    json!({ "key": key, "operator": operator, "value": value, "effect": effect })
}
