//! Kubernetes objects in a file: JSON or YAML, a List or several documents.

use std::io::Read;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};
use serde_saphyr::options::NonFiniteFloatPolicy;

const MOST_BYTES: usize = 512 << 20;

pub(super) struct Object {
    /// Empty for the core group.
    pub group: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub body: Value,
}

impl Object {
    pub(super) fn typed<T: DeserializeOwned>(&self) -> Result<T> {
        typed(&self.body)
    }

    pub(super) fn full_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

/// By way of text, as the client reads objects: each further way adds half a megabyte of code.
pub(super) fn typed<T: DeserializeOwned>(body: &Value) -> Result<T> {
    let text = body.to_string();
    serde_json::from_str(&text).map_err(|error| locate(&text, &error))
}

/// Names the field in place of a column of text that nobody has seen.
fn locate(text: &str, error: &serde_json::Error) -> anyhow::Error {
    let message = error.to_string();
    let message = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    let before = &text[..text.floor_char_boundary(error.column())];
    let before = before.strip_suffix(|last| last != ':').unwrap_or(before);
    // Part of a number would still be a number.
    let before = before.trim_end_matches(|last| matches!(last, '0'..='9' | '.'));
    // Cut off at the fault, the text fails to parse in that very field.
    let mut cut = serde_json::Deserializer::from_str(before);
    match serde_path_to_error::deserialize::<_, Value>(&mut cut) {
        Err(at) => anyhow!("{}: {message}", at.path()),
        Ok(_) => anyhow!("{message}"),
    }
}

pub(super) fn read(
    input: impl Read,
    take: &mut impl FnMut(&mut Object) -> Result<()>,
) -> Result<()> {
    let mut text = String::new();
    input.take(MOST_BYTES as u64 + 1).read_to_string(&mut text)?;
    ensure!(text.len() <= MOST_BYTES, "it is larger than 512 MiB");
    let text = text.trim_start_matches('\u{feff}');
    // JSON is YAML too, but kubectl puts no `---` between the outputs of two calls.
    if text.trim_start().starts_with('{') {
        let mut documents = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
        return documents.try_for_each(|document| unpack_json(document?.get(), take));
    }
    yaml_documents(text)?.into_iter().try_for_each(|document| unpack(document, ["", ""], take))
}

/// A List's items are parsed one at a time: all at once, they take ten times the room of their text.
fn unpack_json(document: &str, take: &mut impl FnMut(&mut Object) -> Result<()>) -> Result<()> {
    #[derive(Deserialize)]
    struct List<'a> {
        #[serde(rename = "apiVersion")]
        version: &'a str,
        kind: &'a str,
        #[serde(borrow)]
        items: Vec<&'a RawValue>,
    }
    if let Ok(List { version, kind, items }) = serde_json::from_str(document)
        && let Some(kind) = kind.strip_suffix("List")
    {
        let mut items = items.into_iter().map(|item| serde_json::from_str(item.get()));
        return items.try_for_each(|item| unpack(item?, [group_of(version), kind], take));
    }
    unpack(serde_json::from_str(document)?, ["", ""], take)
}

fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// The items of a `NodeList` or a `PodList` need not name their own group and kind.
pub(super) fn unpack(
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
    let group = body["apiVersion"].as_str().map_or(group, group_of).to_owned();
    if let Some(item_kind) = kind.strip_suffix("List") {
        let Value::Array(items) = body["items"].take() else { return Ok(()) };
        return items.into_iter().try_for_each(|item| unpack(item, [&group, item_kind], take));
    }
    let metadata = |field: &str| body["metadata"][field].as_str().map(str::to_owned);
    let Some(name) = metadata("name").or_else(|| metadata("generateName")) else {
        ensure!(!matches!(&*kind, "Node" | "Pod" | "Job"), "it holds a {kind} with no name");
        return Ok(());
    };
    let namespace = metadata("namespace").unwrap_or_else(|| "default".to_owned());
    let mut object = Object { group, kind, namespace, name, body };
    take(&mut object).with_context(|| format!("{} {}", object.kind, object.name))
}

fn yaml_documents(text: &str) -> Result<Vec<Value>> {
    // The default budget suits config files. These limits follow from the size, aliases aside.
    let most = text.len() + 100_000;
    let budget = serde_saphyr::budget! {
        max_events: 2 * most, max_nodes: most, max_documents: most, max_total_scalar_bytes: 4 * most
    };
    // kubectl does not quote a label such as 1234e567, since no float is that large.
    let options = serde_saphyr::options! { with_snippet: false, budget: budget, strict_booleans: true, non_finite_float_policy: NonFiniteFloatPolicy::AsString };
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| match error {
        serde_saphyr::Error::DuplicateMappingKey { location, .. } => {
            anyhow!(
                "a key comes twice at line {}; put --- between two outputs of kubectl",
                location.line()
            )
        }
        error => anyhow!("{error}"),
    })
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Pod;
    use serde_json::json;

    use super::*;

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
