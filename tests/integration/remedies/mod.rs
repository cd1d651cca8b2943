//! The remedies and each pool's policy, on the real control plane and under the shipped rights.

mod policy;
mod replace_node;
mod replacers;
mod surge;

use crate::support::{
    cluster::Cluster,
    process::{Finish, partywall},
};

impl Cluster {
    fn count_of_events(&self, reason: &str) -> usize {
        self.events().iter().filter(|(its, _)| its == reason).count()
    }
}

/// On one line, however it was wrapped.
fn ask(aggregator: &str, command: &[&str]) -> String {
    let output = partywall(command).args(["--aggregator", aggregator]).succeeds();
    output.split_whitespace().collect::<Vec<_>>().join(" ")
}
