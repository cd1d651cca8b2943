//! TLS, tokens and the admission policies, on a real API server.

mod calls;
mod certificate;
mod faults;
mod policies;
mod remedies;

use std::process::Command;

use crate::support::{
    cluster::Cluster,
    process::Finish,
    secure::{NAME, OUR_AUDIENCE},
    tool,
};

impl Cluster {
    /// An empty token is none. `requests` are JSON, one after the other.
    fn grpcurl(&self, address: &str, token: &str, method: &str, requests: &str) -> Command {
        let mut command = tool("grpcurl");
        command.args(["-servername", NAME, "-d", "@", "-cacert"]).arg(self.path("tls/tls.crt"));
        if !token.is_empty() {
            command.args(["-H", &format!("authorization: Bearer {token}")]);
        }
        command.args([address, &format!("partywall.v1.{method}")]).fed(requests);
        command
    }
}
