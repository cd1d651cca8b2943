//! The systemd units are checked, and their commands are run. No systemd runs them here.

use std::fs;

use crate::support::{
    host::Host,
    in_repository,
    process::{Finish, Running, partywall},
    standalone::Site,
    tool, wait_until,
};

fn shipped(name: &str) -> String {
    fs::read_to_string(in_repository(&format!("deploy/standalone/{name}"))).unwrap()
}

#[test]
fn the_units_are_valid_and_hardened() {
    let directory = tempfile::tempdir().unwrap();
    for name in ["partywall-agent.service", "partywall-aggregator.service"] {
        let path = directory.path().join(name);
        let unit =
            shipped(name).replace("/usr/local/bin/partywall", env!("CARGO_BIN_EXE_partywall"));
        fs::write(&path, unit).unwrap();
        // It only warns of a key that it does not know.
        let output = tool("systemd-analyze").arg("verify").arg(&path).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success() && !said.contains(name), "{said}");
        // An exposure of at most 2 in 10.
        tool("systemd-analyze")
            .args(["security", "--offline=true", "--threshold=20"])
            .arg(path)
            .succeeds();
    }
}

#[test]
fn the_units_commands_work_together_with_the_shipped_config() {
    let (mut site, host) = (Site::new(&shipped("config.yaml")), Host::quiet());
    let start = |site: &Site, role: &str, certificate: &str, options: &str| {
        let unit = shipped(&format!("partywall-{role}.service")).replace("\\\n", "");
        let line =
            unit.lines().find_map(|it| it.strip_prefix("ExecStart=/usr/local/bin/partywall"));
        let values = [
            ("/etc/partywall/", ""),
            ("${STATE_DIRECTORY}", role),
            ("${CREDENTIALS_DIRECTORY}", certificate),
            ("${POOL}", "default"),
            ("${AGGREGATOR}", &site.address),
            ("$OPTIONS", options),
        ];
        let line =
            values.iter().fold(line.unwrap().to_owned(), |it, (from, to)| it.replace(from, to));
        let mut command = partywall(&line.split_whitespace().collect::<Vec<_>>());
        command.args(["--log-format=json", "--listen=127.0.0.1:0"]).env("NODE_NAME", "a");
        Running::start(command.current_dir(site.path("")))
    };
    let aggregator =
        start(&site, "aggregator", "aggregators/127.0.0.2", "--grpc-listen=127.0.0.2:0");
    site.address = aggregator.address("grpc_listen");
    site.issue("host", "a");
    let agent = start(&site, "agent", "hosts/a", &format!("--host-root={}", host.root()));
    wait_until("the stream", || agent.metric("partywall_aggregator_streams") == Some(1.0));
    wait_until("the verdict", || site.nodes_where(|node| node["state"] == "ok") == ["a"]);
}
