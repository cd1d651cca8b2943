//! Who may call a standalone aggregator.

use std::{fs, path::Path};

use crate::support::{
    host::Host,
    process::{Finish, Running, partywall},
    standalone::Site,
    wait_until,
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
