//! Imports point down the layers, and what decides reaches for no I/O and no clock.

use std::{collections::BTreeSet, fs, path::Path};

use proc_macro2::{TokenStream, TokenTree};

use crate::support::in_repository;

/// Lowest first.
const LAYERS: [&[&str]; 9] = [
    &["model"],
    &["config"],
    &["detect", "rebalance"],
    &["history", "http_client", "state_dir"],
    &["present"],
    &["host", "prometheus", "notify", "nomad", "cluster", "rpc", "web"],
    &["agent", "aggregator", "backtest"],
    &["demo"],
    &["cli", "unstable"],
];
const PURE: [&str; 5] = ["model", "detect", "rebalance", "history", "present"];
const IMPURE: [&str; 13] = [
    "tokio",
    "kube",
    "k8s_openapi",
    "tonic",
    "nix",
    "tracing",
    "fastrand",
    "fs",
    "env",
    "thread",
    "Instant",
    "SystemTime",
    "Timestamp",
];

fn layer(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

/// The names that start a path, and the top-level modules that paths lead into.
#[derive(Default)]
struct Mentions {
    path_parts: BTreeSet<String>,
    modules: BTreeSet<String>,
}

impl Mentions {
    fn of(source: &str) -> Self {
        let mut mentions = Self::default();
        mentions.scan(source.parse().unwrap());
        mentions
    }

    fn scan(&mut self, stream: TokenStream) {
        let tokens: Vec<_> = stream.into_iter().collect();
        for (at, token) in tokens.iter().enumerate() {
            match (token, &tokens[at + 1..]) {
                (TokenTree::Group(group), _) => self.scan(group.stream()),
                (TokenTree::Ident(name), [TokenTree::Punct(a), TokenTree::Punct(b), next, ..])
                    if [a.as_char(), b.as_char()] == [':', ':'] =>
                {
                    self.path_parts.insert(name.to_string());
                    if name == "crate" || name == "super" {
                        self.modules.extend(first_names(next).filter(|next| layer(next).is_some()));
                    }
                }
                _ => {}
            }
        }
    }
}

/// `a` for `a`, and `a` and `c` for `{a::b, c}`.
fn first_names(tree: &TokenTree) -> impl Iterator<Item = String> {
    let tokens: Vec<_> = match tree {
        TokenTree::Group(group) => group.stream().into_iter().collect(),
        other => vec![other.clone()],
    };
    let branches = tokens.split(|token| token.to_string() == ",");
    branches.filter_map(|branch| Some(branch.first()?.to_string())).collect::<Vec<_>>().into_iter()
}

fn breaches(module: &str, source: &str) -> Vec<String> {
    let own = layer(module).unwrap_or_else(|| panic!("{module} belongs to no layer"));
    let mentions = Mentions::of(source);
    let upward =
        mentions.modules.into_iter().filter(|other| other != module && layer(other) >= Some(own));
    let impure = mentions
        .path_parts
        .into_iter()
        .filter(|name| PURE.contains(&module) && IMPURE.contains(&&**name));
    upward.chain(impure).collect()
}

fn check(module: &str, path: &Path) -> usize {
    if path.file_stem().is_some_and(|name| name == "tests") {
        return 0;
    } else if path.is_dir() {
        return fs::read_dir(path)
            .unwrap()
            .map(|entry| check(module, &entry.unwrap().path()))
            .sum();
    } else if path.extension().is_none_or(|extension| extension != "rs") {
        return 0;
    }
    let breaches = breaches(module, &fs::read_to_string(path).unwrap());
    assert!(breaches.is_empty(), "{} must not use {breaches:?}", path.display());
    1
}

#[test]
fn the_source_keeps_to_its_layers() {
    let mut files = 0;
    for entry in fs::read_dir(in_repository("src")).unwrap() {
        let path = entry.unwrap().path();
        let module = path.file_stem().unwrap().to_str().unwrap();
        if !["lib", "main"].contains(&module) {
            files += check(module, &path);
        }
    }
    assert!(files > 50);
}

#[test]
fn the_check_sees_each_kind_of_breach() {
    assert_eq!(breaches("detect", "use crate::{model::Cause, host::{Source, x}};"), ["host"]);
    assert_eq!(breaches("detect", "fn f() { super::super::rebalance::plan() }"), ["rebalance"]);
    assert_eq!(breaches("rebalance", "fn f() { std::time::Instant::now(); }"), ["Instant"]);
    assert!(breaches("agent", "use crate::{rpc, agent::x}; // crate::cli").is_empty());
}
