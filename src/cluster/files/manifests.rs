//! Manifests of work that is not running now become the pods that it would have.

use std::io::Read;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::documents::{self, Object};
use crate::{
    cluster::objects::pod,
    rebalance::{migration::Manifest, view::Owner},
};

/// More than a cluster can hold.
const MOST_REPLICAS: u64 = 150_000;

pub(crate) fn read(input: impl Read + Send) -> Result<Vec<Manifest>> {
    let mut manifests = Vec::new();
    documents::read(input, &mut |object| manifest(object).map(|found| manifests.extend(found)))?;
    ensure!(
        !manifests.is_empty(),
        "it has no Pod, Job, CronJob, Deployment, StatefulSet, ReplicaSet or DaemonSet"
    );
    Ok(manifests)
}

fn manifest(object: &mut Object) -> Result<Option<Manifest>> {
    let (template, replicas) = match (&*object.group, &*object.kind) {
        ("", "Pod") => ("", "/none"),
        ("batch", "Job") => ("/spec/template", "/spec/parallelism"),
        ("batch", "CronJob") => {
            ("/spec/jobTemplate/spec/template", "/spec/jobTemplate/spec/parallelism")
        }
        ("apps", "Deployment" | "StatefulSet" | "ReplicaSet" | "DaemonSet") => {
            ("/spec/template", "/spec/replicas")
        }
        (group, kind) => {
            let name = &object.name;
            tracing::warn!(
                group,
                kind,
                name,
                "left out, since this kind is not known to have pods"
            );
            return Ok(None);
        }
    };
    let replicas = object.body.pointer(replicas).and_then(Value::as_u64).unwrap_or(1);
    ensure!(replicas <= MOST_REPLICAS, "it has more than {MOST_REPLICAS} replicas");
    let template = object
        .body
        .pointer(template)
        .filter(|it| it["spec"].is_object())
        .context("it has no pod spec")?;
    let metadata = json!({ "name": object.name, "namespace": object.namespace, "labels": template["metadata"]["labels"] });
    object.body = json!({ "metadata": metadata, "spec": template["spec"] });
    Ok(pod::project(&object.typed()?)?.map(|mut pod| {
        if object.kind == "DaemonSet" {
            pod.owner = Owner::DaemonSet(object.name.clone().into());
        }
        Manifest { kind: object.kind.clone(), pod, replicas: replicas as usize }
    }))
}
