//! The roles with TLS and tokens.

use std::{fs, process::Command};

use super::{
    cluster::{ANY_PORT, Cluster},
    grpc::Grpc,
    process::{Finish, Running},
    tool,
};

pub(crate) const NAME: &str = "partywall-aggregator";
pub(crate) const OUR_AUDIENCE: [&str; 1] = ["--audience=partywall"];

impl Cluster {
    /// Writes a new certificate, which is its own CA, over the last.
    pub(crate) fn issue_certificate(&self) {
        fs::create_dir_all(self.path("tls")).unwrap();
        let mut command = tool("openssl");
        command.args([
            "req",
            "-x509",
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:P-256",
            "-nodes",
        ]);
        command.args(["-keyout", "tls.key", "-out", "tls.crt", "-subj", "/CN=test"]);
        command.args([
            "-addext",
            "basicConstraints=CA:FALSE",
            "-addext",
            &format!("subjectAltName=DNS:{NAME}"),
        ]);
        command.current_dir(self.path("tls")).succeeds();
    }

    pub(crate) fn secure_aggregator(&self, grpc_listen: Option<&str>) -> Running {
        let mut command = self.role_on(None, &self.api_server);
        command
            .args(["--grpc-listen", grpc_listen.unwrap_or(ANY_PORT), "--tls-dir"])
            .arg(self.path("tls"));
        Running::start(&mut command)
    }

    pub(crate) fn issue_token(&self, node: &str) {
        let token = self.token("partywall-agent", Some(node), &OUR_AUDIENCE);
        fs::write(self.path(&format!("{node}.token")), token).unwrap();
    }

    pub(crate) fn secure_agent(
        &self,
        node: &str,
        host_root: &str,
        [api_server, aggregator]: [&str; 2],
    ) -> Running {
        self.issue_token(node);
        let mut command = self.role_on(Some(node), api_server);
        command.args(["--node-name", node, "--host-root", host_root, "--aggregator", aggregator]);
        command.args(["--tls-server-name", NAME, "--ca-file"]).arg(self.path("tls/tls.crt"));
        Running::start(command.arg("--token-file").arg(self.path(&format!("{node}.token"))))
    }

    pub(crate) fn consumer_token(&self) -> String {
        self.kubectl(&["create", "serviceaccount", "-n", "partywall", "reader"]).succeeds();
        let binding =
            ["reader", "--clusterrole=partywall-consumer", "--serviceaccount=partywall:reader"];
        self.kubectl(&["create", "clusterrolebinding"]).args(binding).succeeds();
        self.token("reader", None, &OUR_AUDIENCE)
    }

    pub(crate) fn grpc(&self, aggregator: &Running, token: &str) -> Grpc {
        Grpc::secure(&aggregator.address("grpc_listen"), NAME, &self.path("tls/tls.crt"), token)
    }

    /// An empty token is none. `requests` are JSON, one after the other.
    pub(crate) fn grpcurl(
        &self,
        address: &str,
        token: &str,
        method: &str,
        requests: &str,
    ) -> Command {
        let mut command = tool("grpcurl");
        command.args(["-servername", NAME, "-d", "@", "-cacert"]).arg(self.path("tls/tls.crt"));
        if !token.is_empty() {
            command.args(["-H", &format!("authorization: Bearer {token}")]);
        }
        command.args([address, &format!("partywall.v1.{method}")]).fed(requests);
        command
    }
}
