use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};
use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair},
};
use serde_json::{Value, json};
use tonic::Code;

use crate::support::secure::{NAME, OUR_AUDIENCE};
use crate::support::{
    cluster::Cluster,
    grpc::ok_report,
    process::{Finish, Running, partywall},
    tool, wait_until,
};

const REPORT: &str = "IngestService/StreamReports";

fn start() -> (Cluster, Running, String) {
    let cluster = Cluster::with_nodes(&["a", "b"]);
    cluster.issue_certificate();
    let aggregator = cluster.secure_aggregator(None);
    wait_until("readiness", || aggregator.get("/readyz").0 == 200);
    let grpc = aggregator.address("grpc_listen");
    (cluster, aggregator, grpc)
}

/// The gRPC status code.
fn outcome(mut call: std::process::Command) -> String {
    let output = call.output().unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    let code = error.split("Code: ").nth(1).and_then(|rest| rest.lines().next());
    if output.status.success() {
        "OK".to_owned()
    } else {
        code.map_or(error.clone(), str::to_owned)
    }
}

/// The API server issues none for under ten minutes, so this signs one with the test cluster's key.
fn with_expiry(cluster: &Cluster, token: &str, seconds_from_issue: i64) -> String {
    let [header, claims, _] = token.split('.').collect::<Vec<_>>()[..] else { panic!() };
    let mut claims: Value = serde_json::from_slice(&BASE64.decode(claims).unwrap()).unwrap();
    let issued = claims["iat"].as_i64().unwrap();
    (claims["nbf"], claims["iat"]) = (json!(issued - 7200), json!(issued - 7200));
    claims["exp"] = json!(issued + seconds_from_issue);
    let signed = format!("{header}.{}", BASE64.encode(claims.to_string()));
    let mut convert = tool("openssl");
    convert
        .args(["pkcs8", "-topk8", "-nocrypt", "-outform", "DER", "-in"])
        .arg(cluster.path("state/sa.key"));
    let (key, random) = (convert.output().unwrap().stdout, SystemRandom::new());
    let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &key, &random).unwrap();
    format!("{signed}.{}", BASE64.encode(key.sign(&random, signed.as_bytes()).unwrap()))
}

#[test]
fn a_report_needs_a_live_token_of_an_agent_on_that_node_and_sane_figures() {
    let (cluster, aggregator, grpc) = start();
    let ok = json!({ "state": "STATE_OK" });
    let send = |token: &str, node: &str, report: &Value| {
        outcome(cluster.grpcurl(
            &grpc,
            token,
            REPORT,
            &json!({ "node": node, "report": report }).to_string(),
        ))
    };
    let own = cluster.token("partywall-agent", Some("a"), &OUR_AUDIENCE);
    assert_eq!([send(&own, "a", &ok), send(&own, "a", &ok)], ["OK"; 2]);
    assert_eq!(aggregator.metric(r#"partywall_token_reviews_total{result="ok"}"#), Some(1.0));
    assert_eq!(send(&with_expiry(&cluster, &own, 3600), "a", &ok), "OK");
    for (token, node, code) in [
        (own.clone(), "b", "PermissionDenied"),
        (cluster.token("partywall-agent", None, &OUR_AUDIENCE), "a", "PermissionDenied"),
        (cluster.token("default", Some("a"), &OUR_AUDIENCE), "a", "PermissionDenied"),
        (String::new(), "a", "Unauthenticated"),
        ("nonsense".to_owned(), "a", "Unauthenticated"),
        (with_expiry(&cluster, &own, -3600), "a", "Unauthenticated"),
        (cluster.token("partywall-agent", Some("a"), &[]), "a", "Unauthenticated"),
    ] {
        assert_eq!(send(&token, node, &ok), code, "{token}");
    }
    for (report, code) in [
        (json!({}), "InvalidArgument"),
        (json!({ "state": "STATE_BREACHED" }), "InvalidArgument"),
        (json!({ "state": "STATE_OK", "signals": { "cpuStealRatio": "NaN" } }), "InvalidArgument"),
        (json!({ "state": "STATE_OK", "signals": { "cpuBusyRatio": 70 } }), "InvalidArgument"),
        (json!({ "state": "STATE_OK", "findings": vec![json!({}); 513] }), "InvalidArgument"),
        (json!({ "state": "STATE_OK", "blindSpots": ["x".repeat(300_000)] }), "OutOfRange"),
    ] {
        assert_eq!(send(&own, "a", &report), code);
    }
    let [first, other] = ["a", "b"].map(|node| json!({ "node": node, "report": ok }).to_string());
    assert_eq!(
        outcome(cluster.grpcurl(&grpc, &own, REPORT, &[&*first, &other].concat())),
        "InvalidArgument"
    );
    assert_eq!(
        outcome(cluster.grpcurl(&grpc, &own, REPORT, &first.repeat(5000))),
        "ResourceExhausted"
    );
    aggregator.check_metrics();
}

#[test]
fn a_consumer_needs_tls_and_the_right() {
    let (cluster, _aggregator, grpc) = start();
    let (reader, agent) =
        (cluster.consumer_token(), cluster.token("partywall-agent", Some("a"), &OUR_AUDIENCE));
    for method in ["ListNodes", "ListPools", "GetNode", "GetPlan", "Watch"] {
        let call = |token: &str| {
            outcome(cluster.grpcurl(&grpc, token, &format!("QueryService/{method}"), "{}"))
        };
        assert_eq!([call(""), call(&agent)], ["Unauthenticated", "PermissionDenied"], "{method}");
    }
    std::fs::write(cluster.path("reader.token"), format!("{reader}\r\n")).unwrap();
    let status = |name: &str| {
        let mut command = partywall(&["status", "--aggregator", &grpc, "--tls-server-name", name]);
        command
            .arg("--ca-file")
            .arg(cluster.path("tls/tls.crt"))
            .arg("--token-file")
            .arg(cluster.path("reader.token"));
        command
    };
    assert!(status(NAME).succeeds().contains("games"));
    assert!(status("another").fails().contains("certificate"));
    partywall(&["status", "--aggregator", &grpc, "--plaintext"]).fails();
}

#[test]
fn streams_and_watches_are_counted_and_one_that_ends_makes_way() {
    let (cluster, aggregator, _) = start();
    let [a, b] = ["a", "b"].map(|node| {
        cluster.grpc(&aggregator, &cluster.token("partywall-agent", Some(node), &OUR_AUDIENCE))
    });
    let mut streams: Vec<_> = (0..4).map(|_| a.reports("a", ok_report()).unwrap()).collect();
    assert_eq!(a.reports("a", ok_report()).err(), Some(Code::ResourceExhausted));
    assert!(b.reports("b", ok_report()).is_ok());
    streams.pop();
    wait_until("room for a stream", || a.reports("a", ok_report()).is_ok());

    let reader = cluster.grpc(&aggregator, &cluster.consumer_token());
    let mut watches: Vec<_> = (0..64).map(|_| reader.watch(<_>::default()).unwrap()).collect();
    assert_eq!(reader.watch(<_>::default()).err(), Some(Code::ResourceExhausted));
    watches.pop();
    wait_until("room for a watch", || reader.watch(<_>::default()).is_ok());
}
