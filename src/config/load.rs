//! A YAML file becomes a [`Config`].

use std::{collections::BTreeMap, fs::File, io::Read, path::Path};

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use encoding_rs_io::DecodeReaderBytes;
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

use super::{Config, pools::KEYS_OF_A_POLICY};

/// A ConfigMap holds no more.
const MAX_BYTES: u64 = 1 << 20;

/// Stands for every pool, between the top level and a pool's own keys.
pub(crate) const EVERY_POOL: &str = "*";

impl Config {
    /// Several documents are read as one.
    pub(crate) fn parse(yaml: &str) -> Result<Self> {
        parse_with_digest(yaml).map(|(config, _)| config)
    }

    /// With `is_of_values`, it is the chart's values even if it has no key `config`.
    pub(crate) fn load(path: &Path, is_of_values: bool) -> Result<Self> {
        let parsed = parse_documents(&read(path)?, is_of_values).map_err(|it| without_urls(&it));
        Ok(in_file(path, parsed)?.0)
    }
}

pub(super) fn read(path: &Path) -> Result<String> {
    let read = || {
        let mut text = String::new();
        DecodeReaderBytes::new(File::open(path)?).take(MAX_BYTES + 1).read_to_string(&mut text)?;
        ensure!(text.len() as u64 <= MAX_BYTES, "the file is larger than 1 MiB");
        Ok(text)
    };
    in_file(path, read())
}

pub(super) fn in_file<T>(path: &Path, result: Result<T>) -> Result<T> {
    result.with_context(|| format!("config {}", path.display()))
}

/// Roles with the same digest run by the same config.
pub(crate) fn parse_with_digest(yaml: &str) -> Result<(Config, String)> {
    parse_documents(yaml, false).map_err(|error| without_urls(&error))
}

fn parse_documents(yaml: &str, is_of_values: bool) -> Result<(Config, String)> {
    let mut all: Vec<Value> = documents(yaml)?;
    // Checked apart, while an error can still point at its line.
    if is_of_values || all.iter().any(|document| document.get("config").is_some()) {
        documents::<Checked<ChartValues>>(yaml)?;
        let mut ours = KEYS_OF_A_POLICY.iter().chain(&[
            "pools",
            "podMarks",
            "notify",
            "poolLabel",
            "clusterName",
            "sampleInterval",
            "deadAgentAfter",
            "spread",
        ]);
        if let Some(key) = ours.find(|key| all.iter().any(|values| values.get(key).is_some())) {
            bail!("{key}: in the chart's values it belongs under config");
        }
        all = all.iter().map(|values| values["config"].clone()).collect();
    } else {
        documents::<Checked<Config>>(yaml)?;
    }
    let mut merged = Value::Object(serde_json::Map::new());
    for document in all {
        merge(&mut merged, document, "")?;
    }
    let digest = digest_of(&merged);
    let own_keys = inherit(&mut merged)?;
    let mut config: Config = serde_path_to_error::deserialize(merged)?;
    for (name, own_keys) in own_keys {
        config.pools.entry(name).or_default().own_keys = own_keys;
    }
    config.every_pool = config.pools.remove(EVERY_POOL).unwrap_or_default();
    Ok((config, digest))
}

/// It leaves out comments, the order of keys, and the keys that not every role or host gets.
fn digest_of(config: &Value) -> String {
    let mut shared = config.as_object().cloned().unwrap_or_default();
    shared.retain(|key, _| !matches!(&**key, "notify" | "clusterName" | "nomad" | "tenants"));
    hex::encode(&digest(&SHA256, Value::Object(shared).to_string().as_bytes()).as_ref()[..4])
}

/// A parser quotes what it did not expect, and with a slip of the pen that is a webhook's URL.
fn without_urls(error: &Error) -> Error {
    let error = format!("{error:#}");
    let is_of_a_receiver = error.trim_start_matches("config.").starts_with("notify");
    let shown = error.split(' ').map(|word| {
        let is_a_url = word.split_once("://").is_some_and(|(_, rest)| !rest.is_empty());
        let is_a_path = is_of_a_receiver && word.contains('/') && !word.ends_with("://");
        if is_a_url || is_a_path { "(a URL)" } else { word }
    });
    anyhow!(shown.collect::<Vec<_>>().join(" "))
}

/// Completes each pool's policy from `*` and the top level. Returns, by pool, the keys that it had itself.
fn inherit(config: &mut Value) -> Result<BTreeMap<String, BTreeMap<String, String>>> {
    let mut above = Value::from_iter(KEYS_OF_A_POLICY.map(|key| (key, config[key].clone())));
    let mut by_pool = BTreeMap::new();
    let Some(pools) = config.get_mut("pools").and_then(Value::as_object_mut) else {
        return Ok(by_pool);
    };
    let mut every = pools.remove(EVERY_POOL);
    let mut complete = |name: &str, pool: &mut Value, above: &Value| {
        let own_keys = by_pool.entry(name.to_owned()).or_default();
        for key in KEYS_OF_A_POLICY {
            if let Some(own) = pool.get_mut(key).filter(|own| !own.is_null()) {
                let mut whole = above[key].clone();
                overlay(&mut whole, own.take(), key, own_keys);
                *own = whole;
            }
        }
    };
    if let Some(every) = &mut every {
        complete(EVERY_POOL, every, &above);
        for (key, whole) in every.as_object().into_iter().flatten().filter(|(_, it)| !it.is_null())
        {
            ensure!(
                KEYS_OF_A_POLICY.contains(&&**key),
                "pools.\"*\".{key}: only a named pool can have it"
            );
            above[key] = whole.clone();
        }
    }
    pools.iter_mut().for_each(|(name, pool)| complete(name, pool, &above));
    pools.extend(every.map(|every| (EVERY_POOL.to_owned(), every)));
    Ok(by_pool)
}

fn overlay(into: &mut Value, own: Value, key: &str, own_keys: &mut BTreeMap<String, String>) {
    match own {
        Value::Null => {}
        Value::Object(fields) => {
            if !into.is_object() {
                *into = Value::Object(serde_json::Map::new());
            }
            if fields.is_empty() {
                own_keys.insert(key.to_owned(), "{}".to_owned());
            }
            for (name, value) in fields.into_iter().filter(|(_, value)| !value.is_null()) {
                overlay(&mut into[&name], value, &format!("{key}.{name}"), own_keys);
            }
        }
        // It switches on what already is, and keeps its settings.
        Value::Bool(true) if into.is_object() => {
            own_keys.insert(key.to_owned(), "true".to_owned());
        }
        value => {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            own_keys.insert(key.to_owned(), text);
            *into = value;
        }
    }
}

fn documents<T: de::DeserializeOwned>(yaml: &str) -> Result<Vec<T>> {
    let options = serde_saphyr::options! { with_snippet: false };
    serde_saphyr::from_multiple_with_options(yaml, options).map_err(|error| match error {
        serde_saphyr::Error::DuplicateMappingKey { key, location } => {
            let (key, line, column) = (key.unwrap_or_default(), location.line(), location.column());
            anyhow!("the key {key} is given a second time at line {line}, column {column}")
        }
        error if error.to_string().contains("unknown anchor") => {
            anyhow!("{error}; write the pool * as \"*\"")
        }
        error => anyhow!("{error}"),
    })
}

/// A file of values for the chart. The rest of it is Helm's to check.
#[derive(Deserialize)]
struct ChartValues {
    #[serde(rename = "config")]
    _config: Option<Config>,
}

/// A valid document. Its error starts with the whole key.
struct Checked<T>(T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Checked<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        serde_path_to_error::deserialize(from).map(Self).map_err(de::Error::custom)
    }
}

fn merge(into: &mut Value, from: Value, key: &str) -> Result<()> {
    match (into, from) {
        (_, Value::Null) => {}
        (into @ Value::Null, from) => *into = from,
        (Value::Object(into), Value::Object(from)) => {
            for (name, value) in from {
                let key = if key.is_empty() { name.clone() } else { format!("{key}.{name}") };
                merge(into.entry(name).or_insert(Value::Null), value, &key)?;
            }
        }
        (into, from) if *into == from => {}
        (Value::Array(_), _) => bail!("{key}: two documents give different lists"),
        (into, from) => bail!("{key}: one document says {into} and a later one {from}"),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::config::{Mode, Policy, VerdictSettings};

    const CLEAN: &str = "mode: observe\nverdict:\n  hold: 90s\nquarantine:\n  budget: 25%\n";

    fn error(yaml: &str) -> String {
        format!("{:#}", Config::parse(yaml).unwrap_err())
    }

    #[test]
    fn keys_override_their_defaults_and_leave_the_rest() {
        let config = Config::parse(CLEAN).unwrap();
        assert_eq!(config.mode, Mode::Observe);
        assert_eq!(config.verdict.hold, Duration::from_secs(90));
        assert_eq!(config.verdict.breach_after, Duration::from_mins(1));
        assert_eq!(config.quarantine.budget_of(40), 10);
        let counted = Config::parse("quarantine: {budget: 2}").unwrap();
        assert_eq!(counted.quarantine.budget_of(40), 2);
    }

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        for saved in [
            CLEAN.replace('\n', "\r\n"),
            format!("\u{feff}{CLEAN}"),
            format!("# ours\n---\n\n{CLEAN}\n---\n# nothing more\n"),
            format!("{CLEAN}disks:\n  # slowFactor: 4\n"),
            CLEAN.replace("verdict:", "---\nverdict:"),
            CLEAN.replace("25%", "0.25"),
        ] {
            assert_eq!(Config::parse(&saved).unwrap(), Config::parse(CLEAN).unwrap(), "{saved:?}");
        }
        for empty in ["", "# only a comment\n", "---\n", "{}"] {
            assert_eq!(Config::parse(empty).unwrap(), Config::default(), "{empty:?}");
        }
    }

    #[test]
    fn an_error_names_the_key_and_the_line() {
        for (yaml, key, line) in [
            ("mode: taint\nverdict:\n  breachAfter: 1m\n  hodl: 5m\n", "hodl", 4),
            ("\nverdict:\n  breachAfter: 1m\n  hold: soon\n", "verdict.hold", 4),
            ("verdict:\n  breachAfter: 60\n", "verdict.breachAfter", 2),
            ("verdict:\n  hold: 0s\n", "verdict.hold", 2),
            ("verdict:\n  hold: -5m\n", "verdict.hold", 2),
            ("image: {}\nconfig:\n  verdict:\n    hold: soon\n", "config.verdict.hold", 4),
            ("# c\nmode: drain\n", "mode", 2),
            ("mode: taint\n---\nquarantine:\n  budget: 1.5\n", "quarantine.budget", 4),
            ("disks:\n  overrides:\n    - device: sda\n      role: fast\n", "overrides[0].role", 4),
            ("pools:\n  a:\n    moves: {after: soon}\n", "pools.a.moves.after", 3),
            ("moves:\n  excludeNamespaces: [kube-*]\n", "moves.excludeNamespaces[0]", 2),
            ("moves:\n  controllers: [cluster]\n", "Cluster.postgresql.cnpg.io", 2),
            ("moves:\n  controllers: [Job.batch]\n", "never moved", 2),
            ("remedies:\n  replaceNode:\n    aftre: 1h\n", "aftre", 3),
            ("mode: taint\nmode: observe\n", "key mode is given a second time", 2),
        ] {
            let error = error(yaml);
            assert!(error.contains(key), "{error}");
            assert_eq!(error.matches("line ").count(), 1, "{error}");
            assert!(error.contains(&format!("line {line},")), "{error}");
        }
    }

    #[test]
    fn a_pool_takes_from_the_top_level_each_key_that_it_leaves_out_and_no_more_than_its_mode() {
        let config = Config::parse(
            "mode: taint
verdict: {hold: 90s}
remedies: {surge: true, replaceNode: {perHour: 5}}
pools:
  games:
    mode: rebalance
    verdict: {breachAfter: 20s}
    moves: {perMinute: {node: 1, cluster: 500}}
    remedies: {replaceNode: {after: 1h}}
  batch: {mode: observe, remedies: {replaceNode: false}, cpu: null}",
        )
        .unwrap();
        let [games, batch, other] = ["games", "batch", "other"].map(|it| config.for_pool(it));
        assert_eq!([games.mode, batch.mode, other.mode], [Mode::Taint, Mode::Observe, Mode::Taint]);
        assert_eq!([games.verdict.breach_after.as_secs(), games.verdict.hold.as_secs()], [20, 90]);
        let limits = games.moves.per_minute;
        assert_eq!([limits.node(), limits.pool(), limits.cluster()], [1, 10, 20]);
        let replacing = games.remedies.replace_node.unwrap();
        assert_eq!((replacing.after.as_secs(), replacing.per_hour), (3600, 5));
        assert!(batch.remedies.surge && batch.remedies.replace_node.is_none());
        assert!(batch.measures_like(&other) && !games.measures_like(&other));
        let own: Vec<_> = config.pools["batch"].own_keys.keys().collect();
        assert_eq!(own, ["mode", "remedies.replaceNode"]);
    }

    #[test]
    fn the_star_comes_between_the_top_level_and_a_named_pool() {
        let config = Config::parse(
            "mode: rebalance
verdict: {hold: 90s}
pools:
  '*': {mode: taint, verdict: {breachAfter: 20s}, remedies: {surge: true}}
  trial: {mode: rebalance, verdict: {maxHold: 2h}}
  plain: {makeRoom: true}",
        )
        .unwrap();
        let policy = Policy::resolve(&config);
        let pools = ["trial", "plain", "new"].map(|it| policy.of_pool(it));
        assert_eq!(pools.map(|it| it.mode), [Mode::Rebalance, Mode::Taint, Mode::Taint]);
        assert_eq!(
            pools.map(|it| it.rule("mode")),
            ["pools.trial.mode", "pools.\"*\".mode", "pools.\"*\".mode"]
        );
        let seconds =
            |it: VerdictSettings| [it.breach_after, it.hold, it.max_hold].map(|it| it.as_secs());
        assert_eq!(
            pools.map(|it| seconds(it.verdict)),
            [[20, 90, 7200], [20, 90, 3600], [20, 90, 3600]]
        );
        assert!(config.remedies_anywhere().surge && policy.declared_pools().eq(["plain", "trial"]));
        assert!(error("pools: {'*': {maxNodes: 3}}").contains("only a named pool"));
    }

    #[test]
    fn documents_that_disagree_are_refused() {
        let error = error("verdict: {hold: 1m}\n---\nverdict: {hold: 2m}\n");
        assert_eq!(error, r#"verdict.hold: one document says "1m" and a later one "2m""#);
    }
}
