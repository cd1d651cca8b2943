//! A certificate from a Secret, which no pod mounts.

use std::fs;

use rcgen::{CertificateParams, KeyPair};
use serde_json::Value;

use crate::support::secure::NAME;
use crate::support::{
    cluster::{ANY_PORT, Cluster},
    host::Host,
    process::{Finish, Running},
    text, wait_until,
};

/// The ConfigMap that the agents of the plain manifests mount, which is where `doctor` looks.
const PUBLIC: &str = "partywall-self-signed";

/// It was made 80 days ago. Its `ca.crt` has the key too, as a careless bundle does.
fn store_certificate(cluster: &Cluster, days_left: u64) {
    let day = std::time::Duration::from_hours(24);
    let now = std::time::SystemTime::now();
    let mut params = CertificateParams::new([NAME.to_owned()]).unwrap();
    params.not_before = (now - 80 * day).into();
    params.not_after = (now + day * days_left as u32).into();
    let key = KeyPair::generate().unwrap();
    let chain = params.self_signed(&key).unwrap().pem();
    let data = serde_json::json!({
        "stringData": { "tls.crt": chain, "tls.key": key.serialize_pem(), "ca.crt": chain.clone() + &key.serialize_pem() },
    });
    let patch = ["patch", "secret", PUBLIC, "-n", "partywall", "-p", &data.to_string()];
    cluster.kubectl(&patch).succeeds();
}

#[test]
fn the_aggregator_publishes_only_certificates_and_doctor_warns_before_they_expire() {
    let cluster = Cluster::with_nodes(&["a", "b"]);
    store_certificate(&cluster, 10);
    let start = || {
        let mut command = cluster.role_on(None, &cluster.api_server);
        command.args(["--tls-secret", PUBLIC, "--tls-config-map", PUBLIC]);
        let aggregator = Running::start(command.args(["--grpc-listen", ANY_PORT]));
        wait_until("the aggregator", || aggregator.get("/readyz").0 == 200);
        aggregator
    };
    let aggregator = start();
    let public = cluster.api.get(&format!("/api/v1/namespaces/partywall/configmaps/{PUBLIC}"));
    assert!(!public.to_string().contains("PRIVATE KEY"), "{public}");

    fs::create_dir(cluster.path("tls")).unwrap();
    fs::write(cluster.path("tls/tls.crt"), text(&public["data"]["ca.crt"])).unwrap();
    let (host, grpc) = (Host::quiet(), aggregator.address("grpc_listen"));
    let _agent = cluster.secure_agent("a", host.root(), [&cluster.api_server, &grpc]);
    wait_until("a report", || {
        aggregator.metric(r#"partywall_nodes{pool="games",state="ok"}"#) == Some(1.0)
    });
    let expiry = aggregator.metric("partywall_certificate_expiry_timestamp_seconds").unwrap();
    let days_left = (expiry - jiff::Timestamp::now().as_second() as f64) / 86_400.0;
    assert!((9.9..=10.0).contains(&days_left), "{days_left}");

    let result = || {
        let printed = cluster.as_operator(&["doctor", "-o", "json"]).output().unwrap().stdout;
        let checks: Value = serde_json::from_slice(&printed).unwrap();
        let mut checks = checks["cluster"].as_array().unwrap().iter();
        let check = checks.find(|it| it["check"] == "certificate").unwrap();
        format!("{}: {}", text(&check["result"]), text(&check["message"]))
    };
    assert!(result().starts_with("warning: It expires in 9d"), "{}", result());
    drop(aggregator);
    store_certificate(&cluster, 300);
    let _aggregator = start();
    assert!(result().starts_with("ok: It is valid until"), "{}", result());
}
