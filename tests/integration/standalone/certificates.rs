//! Who may call a standalone aggregator.

use std::{fs, path::Path, process::Command, thread::sleep, time::Duration};

use super::Webhook;

use crate::support::{
    host::Host,
    process::{Finish, Running, partywall},
    standalone::Site,
    tool, wait_until,
};

#[test]
fn a_host_reports_only_for_itself_a_reader_only_reads_and_a_stranger_does_neither() {
    let (mut site, elsewhere, host) = (Site::new(""), Site::new(""), Host::quiet());
    let _aggregator = site.aggregator();
    let _own = site.agents(["a"]);
    let stranger = elsewhere.issue("host", "b");
    fs::copy(site.path("ca/ca.crt"), stranger.join("ca.crt")).unwrap();
    for (certificate, refusal) in [
        (site.issue("host", "c"), "the certificate is bound to node c"),
        (site.issue("operator", "b"), "lacks O=partywall:hosts"),
        (stranger, "cannot stream"),
    ] {
        let mut command = site.role("agent", "b");
        command.args(["--node-name=b", "--host-root", host.root(), "--aggregator", &site.address]);
        let agent = Running::start(command.arg("--tls-dir").arg(certificate));
        wait_until(refusal, || agent.output().contains(refusal));
    }

    let with = |certificate: &Path, args: &[&str]| {
        let mut command = site.as_operator(args);
        command.env("PARTYWALL_TLS_DIR", certificate);
        command
    };
    let (reader, of_a_host) = (site.issue("reader", "board"), site.path("hosts/a"));
    assert!(with(&reader, &["status"]).succeeds().contains("fleet"));
    assert!(with(&of_a_host, &["status"]).fails().contains("lacks O=partywall:readers"));
    for args in [&["quarantine", "a"][..], &["freeze"]] {
        for certificate in [&reader, &of_a_host] {
            assert!(with(certificate, args).fails().contains("lacks O=partywall:operators"));
        }
    }
    fs::write(site.path("token"), "token").unwrap();
    let mut with_no_certificate = partywall(&["status", "--aggregator", &site.address]);
    with_no_certificate.args(["--ca-file=ca/ca.crt", "--token-file=token"]);
    assert!(with_no_certificate.current_dir(site.path("")).fails().contains("no answer"));
    assert_eq!(site.nodes_where(|node| node["order"].is_null()), ["a"]);
}

#[test]
fn an_expired_certificate_is_named_and_releases_no_bad_host() {
    let webhook = Webhook::start();
    let mut site = Site::new(&webhook.config("deadAgentAfter: 1s"));
    let aggregator = site.aggregator();
    let (hosts, [first, _others @ ..]) = site.agents(["a", "b", "c"]);
    hosts[0].set_steal(0.5);
    wait_until("the quarantine", || webhook.changes() == ["+a"]);

    let mut request = tool("openssl");
    request.args(["req", "-new", "-key", "hosts/a/tls.key", "-subj", "/O=partywall:hosts/CN=a"]);
    request.args(["-addext", "extendedKeyUsage=clientAuth"]).current_dir(site.path(""));
    let mut sign = tool("openssl");
    sign.args(["x509", "-req", "-days", "0", "-copy_extensions=copy", "-out", "hosts/a/tls.crt"]);
    sign.args(["-CA", "ca/ca.crt", "-CAkey", "ca/ca.key"]).current_dir(site.path(""));
    sign.fed(&request.succeeds()).succeeds();
    sleep(Duration::from_secs(2));
    drop(first);
    let mut command = site.role("agent", "a");
    command.args(["--node-name=a", "--pool=fleet", "--tls-dir=hosts/a", "--host-root"]);
    let agent = Running::start(command.args([hosts[0].root(), "--aggregator", &site.address]));
    wait_until("the blocker", || site.operate(&["status"]).contains("Issue it a new one"));
    wait_until("its silence", || site.nodes_where(|node| node["fresh"] == true) == ["b", "c"]);
    (0..2).for_each(|_| aggregator.outlast_the_wait_for_moves());
    assert!(agent.output().contains("expired"));
    assert_eq!(webhook.changes(), ["+a"]);
}

#[test]
fn with_no_certificates_an_aggregator_listens_only_on_loopback() {
    // In a network namespace of its own, since it takes its usual ports.
    let (site, mut command) = (Site::new(""), Command::new("unshare"));
    command.args(["--map-root-user", "--net", "sh", "-c", r#"ip link set lo up; exec "$@""#, "-"]);
    command.args([env!("CARGO_BIN_EXE_partywall"), "aggregator", "--standalone", "--plaintext"]);
    command.args(["--log-format=json", "--state-dir"]).arg(site.path("state"));
    let aggregator = Running::start(&mut command);
    let addresses = ["grpc_listen", "listen"].map(|field| aggregator.address(field));
    assert_eq!(addresses, ["127.0.0.1:9742", "127.0.0.1:9741"]);
}

#[test]
fn neither_role_starts_without_certificates_unless_it_is_told_to() {
    let site = Site::new("");
    fs::remove_file(site.path("aggregators/127.0.0.2/ca.crt")).unwrap();
    let error = site.role("aggregator", "state").arg("--tls-dir=aggregators/127.0.0.2").fails();
    assert!(error.contains("ca.crt") && error.contains("--plaintext"), "{error}");
    let host = Host::quiet();
    let mut agent = site.role("agent", "a");
    agent.args(["--node-name=a", "--host-root", host.root()]);

    let mut aggregator = site.role("aggregator", "state");
    let aggregator = Running::start(aggregator.args(["--plaintext", "--grpc-listen=127.0.0.1:0"]));
    let address = aggregator.address("grpc_listen");
    assert!(agent.args(["--aggregator", &address]).fails().contains("give --tls-dir"));
    let agent = Running::start(agent.arg("--plaintext"));
    wait_until("the stream", || agent.metric("partywall_aggregator_streams") == Some(1.0));
    partywall(&["quarantine", "a", "--aggregator", &address]).succeeds();
    wait_until("the quarantine", || agent.metric("partywall_quarantined") == Some(1.0));
}
