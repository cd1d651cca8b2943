//! Kubernetes objects in a file: JSON or YAML, a List or several documents.

use std::io::Read;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;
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
    pub(super) fn typed<T: DeserializeOwned>(&mut self) -> Result<T> {
        serde_path_to_error::deserialize(self.body.take()).map_err(|error| anyhow!("{error}"))
    }

    pub(super) fn full_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

pub(super) fn read(
    input: impl Read,
    take: &mut impl FnMut(&mut Object) -> Result<()>,
) -> Result<()> {
    let mut text = String::new();
    input.take(MOST_BYTES as u64 + 1).read_to_string(&mut text)?;
    ensure!(text.len() <= MOST_BYTES, "it is larger than 512 MiB");
    let documents = documents(text.trim_start_matches('\u{feff}'))?;
    documents.into_iter().try_for_each(|document| unpack(document, ["", ""], take))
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
    let version = body["apiVersion"].as_str();
    let group =
        version.map_or(group, |it| it.split_once('/').map_or("", |(group, _)| group)).to_owned();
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

fn documents(text: &str) -> Result<Vec<Value>> {
    // JSON is YAML too, but kubectl puts no `---` between the outputs of two calls.
    if text.trim_start().starts_with('{') {
        return Ok(serde_json::Deserializer::from_str(text)
            .into_iter()
            .collect::<Result<_, _>>()?);
    }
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
