//! A YAML file becomes a [`Config`].

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs_io::DecodeReaderBytes;
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

use super::Config;

/// A ConfigMap holds no more.
const MAX_BYTES: u64 = 1 << 20;

impl Config {
    pub(crate) fn load(path: &Path) -> Result<Self> {
        let read = || {
            let mut text = String::new();
            DecodeReaderBytes::new(File::open(path)?)
                .take(MAX_BYTES + 1)
                .read_to_string(&mut text)?;
            ensure!(text.len() as u64 <= MAX_BYTES, "the file is larger than 1 MiB");
            Self::parse(&text)
        };
        read().with_context(|| format!("config {}", path.display()))
    }

    /// Several documents are read as one.
    pub(crate) fn parse(yaml: &str) -> Result<Self> {
        let all = documents(yaml)?;
        // Checked apart, while an error can still point at its line.
        documents::<Checked>(yaml)?;
        let mut merged = Value::Object(serde_json::Map::new());
        for document in all {
            merge(&mut merged, document, "")?;
        }
        Ok(serde_json::from_value(merged)?)
    }
}

fn documents<T: de::DeserializeOwned>(yaml: &str) -> Result<Vec<T>> {
    let options = serde_saphyr::options! { with_snippet: false };
    serde_saphyr::from_multiple_with_options(yaml, options).map_err(|error| match error {
        serde_saphyr::Error::DuplicateMappingKey { key, location } => {
            let (key, line, column) = (key.unwrap_or_default(), location.line(), location.column());
            anyhow!("the key {key} is given a second time at line {line}, column {column}")
        }
        error => anyhow!("{error}"),
    })
}

/// A document that is a valid [`Config`]. Its error starts with the whole key.
struct Checked;

impl<'de> Deserialize<'de> for Checked {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match serde_path_to_error::deserialize::<_, Config>(from) {
            Ok(_) => Ok(Self),
            Err(error) => Err(de::Error::custom(error)),
        }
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
        (into, from) => bail!("{key}: one document says {into} and a later one {from}"),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::config::Mode;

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
            ("# c\nmode: drain\n", "mode", 2),
            ("mode: taint\n---\nquarantine:\n  budget: 1.5\n", "quarantine.budget", 4),
            ("disks:\n  overrides:\n    - device: sda\n      role: fast\n", "overrides[0].role", 4),
            ("mode: taint\nmode: observe\n", "key mode is given a second time", 2),
        ] {
            let error = error(yaml);
            assert!(error.contains(key), "{error}");
            assert_eq!(error.matches("line ").count(), 1, "{error}");
            assert!(error.contains(&format!("line {line},")), "{error}");
        }
    }

    #[test]
    fn documents_that_disagree_are_refused() {
        let error = error("verdict: {hold: 1m}\n---\nverdict: {hold: 2m}\n");
        assert_eq!(error, r#"verdict.hold: one document says "1m" and a later one "2m""#);
    }
}
