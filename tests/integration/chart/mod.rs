//! The Helm chart, with Helm 3 and 4.

mod installs;
mod values;

use std::process::Command;

use crate::support::{in_repository, tool};

const PROGRAMS: [&str; 2] = ["helm", "helm3"];

fn helm(program: &str, verb: &str, values: &[&str]) -> Command {
    let mut command = tool(program);
    command.args([verb, "partywall", ".", "--namespace=partywall"]).args(values);
    command.env("KUBECONFIG", "/nonexistent").current_dir(in_repository("deploy/helm/partywall"));
    command
}
