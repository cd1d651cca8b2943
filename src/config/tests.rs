//! The reference is held to the keys that are really read.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Config, pools::KEYS_OF_A_POLICY};

const REFERENCE: &str = include_str!("../../docs/reference/configuration.md");

#[test]
fn a_file_of_chart_values_is_read_for_what_is_under_config() {
    let values =
        |hold| Config::parse(&format!("image: {{tag: 1}}\nconfig:\n  verdict: {{hold: {hold}}}"));
    assert_eq!(values("7s").unwrap().verdict.hold.as_secs(), 7);
    let error = values("soon").unwrap_err().to_string();
    assert!(error.contains("verdict.hold") && error.contains("line 3"), "{error}");
}

/// Found by what the refusal of an unknown key offers instead.
fn keys(path: &[&str]) -> BTreeSet<String> {
    let document = path.iter().rev().fold(json!({ "?": 0 }), |inner, key| json!({ *key: inner }));
    let error = serde_json::from_value::<Config>(document).unwrap_err().to_string();
    let children: Vec<_> = match error.strip_prefix("unknown field `?`") {
        Some(offered) => offered.split('`').skip(1).step_by(2).collect(),
        None if path == ["pools"] => vec!["NAME"],
        None => return [path.join(".")].into(),
    };
    let below = |child| match child {
        _ if path == ["pools", "NAME"]
            && (child == "labels" || KEYS_OF_A_POLICY.contains(&child)) =>
        {
            [format!("pools.NAME.{child}")].into()
        }
        _ => keys(&[path, &[child]].concat()),
    };
    children.into_iter().flat_map(below).collect()
}

#[test]
fn the_reference_has_each_key_and_its_default() {
    let rows =
        REFERENCE.lines().filter_map(|line| Some(line.strip_prefix("| `")?.split_once("` |")?.0));
    let mut documented = BTreeSet::new();
    for row in rows {
        // `a.b`, `.c` stands for `a.b` and `a.c`.
        let parent = row.split('`').next().unwrap().rsplit_once('.').unwrap_or_default().0;
        documented.extend(row.split("`, `").map(|key| {
            if key.starts_with('.') { format!("{parent}{key}") } else { key.to_owned() }
        }));
    }
    assert_eq!(documented, keys(&[]));
    let defaults = REFERENCE.split("```").nth(1).unwrap().strip_prefix("yaml").unwrap();
    assert_eq!(Config::parse(defaults).unwrap(), Config::default());
}

#[test]
fn a_policy_in_words_has_each_key_of_a_policy() {
    let of_a_policy = |key: &String| KEYS_OF_A_POLICY.contains(&key.split('.').next().unwrap());
    let whole =
        |key: String| if key.contains("replaceNode") { "remedies.replaceNode".into() } else { key };
    let all: BTreeSet<_> = keys(&[]).into_iter().filter(of_a_policy).map(whole).collect();
    assert_eq!(
        Vec::from_iter(all),
        Config::default().policy_in_words("a").into_keys().collect::<Vec<_>>()
    );
}
