//! Kubernetes objects in a file: JSON or YAML, a List or several documents.

use super::stream;
use std::io::Read;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) struct Object {
    /// Empty for the core group.
    pub group: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub body: Value,
}

impl Object {
    pub(crate) fn typed<T: DeserializeOwned>(&self) -> Result<T> {
        typed(&self.body)
    }

    pub(crate) fn full_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

pub(crate) fn typed<T: DeserializeOwned>(body: &Value) -> Result<T> {
    serde_path_to_error::deserialize(body).map_err(|error| anyhow!("{error}"))
}

pub(crate) fn read(
    input: impl Read + Send,
    take: &mut impl FnMut(&mut Object) -> Result<()>,
) -> Result<()> {
    stream::read(input, |value| unpack(value, ["", ""], take))
}

fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// The items of a `NodeList` or a `PodList` need not name their own group and kind.
pub(crate) fn unpack(
    mut body: Value,
    [group, kind]: [&str; 2],
    take: &mut impl FnMut(&mut Object) -> Result<()>,
) -> Result<()> {
    match body {
        Value::Null => return Ok(()),
        Value::Object(_) => {}
        _ => bail!("it holds something other than Kubernetes objects"),
    }
    let kind = body["kind"].as_str().unwrap_or(kind).to_owned();
    // kubectl writes the kind of a List after its items.
    ensure!(!kind.is_empty(), "an object or a List has no kind, as when a file is cut off");
    let group = body["apiVersion"].as_str().map_or(group, group_of).to_owned();
    if let Some(item_kind) = kind.strip_suffix("List") {
        let Value::Array(items) = body["items"].take() else { return Ok(()) };
        return items.into_iter().try_for_each(|item| unpack(item, [&group, item_kind], take));
    }
    let metadata = |field: &str| body["metadata"][field].as_str().map(str::to_owned);
    let name = metadata("name").or_else(|| metadata("generateName")).unwrap_or_default();
    if name.is_empty() && matches!(&*kind, "Node" | "Pod" | "Job") {
        bail!("it holds a {kind} with no name");
    }
    let namespace = metadata("namespace").unwrap_or_else(|| "default".to_owned());
    let mut object = Object { group, kind, namespace, name, body };
    take(&mut object).with_context(|| format!("{} {}", object.kind, object.name))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Pod;
    use serde_json::json;

    use super::*;

    #[test]
    fn aliases_are_read_unless_they_stand_for_far_more_than_the_file_holds() {
        for (bytes, uses, is_read) in [(1000, 1000, true), (1000, 1001, false), (600_000, 1, false)]
        {
            let (text, aliases) = ("x".repeat(bytes), "*a,".repeat(uses));
            let file = format!("kind: Widget\na: &a {text}\nb: [{aliases}]");
            assert_eq!(read(file.as_bytes(), &mut |_| Ok(())).is_ok(), is_read, "{bytes}, {uses}");
        }
    }

    #[test]
    fn a_value_of_the_wrong_type_is_named_by_its_path() {
        for wrong in [json!(7), json!(1234), json!("é"), json!(true), json!([1]), json!({"a": 1})]
        {
            let pod = json!({ "spec": { "containers": [{ "name": "a" }, { "args": [], "ports": [{ "hostIP": "", "hostPort": [wrong] }] }] } });
            let error = typed::<Pod>(&pod).unwrap_err().to_string();
            assert!(
                error.starts_with("spec.containers[1].ports[0].hostPort: invalid type"),
                "{error}"
            );
            let pod = json!({ "spec": { "hostname": "a", "priority": 1, "tolerations": [{ "effect": "", "tolerationSeconds": 1 }], "volumes": wrong } });
            let error = typed::<Pod>(&pod).unwrap_err().to_string();
            assert!(error.starts_with("spec.volumes") && !error.contains("column"), "{error}");
        }
    }
}
