//! What is on record stays whole and true.

use std::{collections::BTreeMap, fs, net::TcpListener};

use serde_json::Value;

use super::{QUICK, Webhook};
use crate::support::{eventually, process::Finish, standalone::Site, wait_until};

#[test]
fn a_start_that_fails_changes_no_stored_file() {
    let webhook = Webhook::start();
    let mut site = Site::new(&webhook.config(""));
    let mut aggregator = site.aggregator();
    let _agents = site.agents(["a", "b", "c"]);
    site.operate(&["quarantine", "a"]);
    site.operate(&["freeze"]);
    wait_until("the quarantine", || webhook.changes() == ["+a"]);
    assert!(aggregator.terminate().success());
    let files = || {
        let paths = fs::read_dir(site.path("state")).unwrap().map(|it| it.unwrap().path());
        paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect::<BTreeMap<_, _>>()
    };
    let before = files();

    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let (taken, free) = (taken.local_addr().unwrap().to_string(), "127.0.0.1:0");
    for (config, address, cause) in [
        ("notify: [{url: 'http://127.0.0.1:9', secretFile: missing}]", free, "missing"),
        ("notify: [{urlFile: missing}]", free, "missing"),
        ("nomad: {address: 'https://127.0.0.1:9', caFile: missing}", free, "missing"),
        ("", &taken, "--grpc-listen"),
    ] {
        fs::write(site.path("config.yaml"), config).unwrap();
        let mut start = site.role("aggregator", "state");
        let error = start.args(["--plaintext", "--grpc-listen", address]).fails();
        assert!(error.contains(cause), "{error}");
        assert!(files() == before, "{config}");
    }
}

#[test]
fn an_episodes_harm_goes_on_across_a_kill_of_its_agent_and_an_unknown_name_is_no_clean_record() {
    let mut site = Site::new(QUICK);
    let _aggregator = site.aggregator();
    let (hosts, [first, _second]) = site.agents(["a", "b"]);
    let seconds_of_harm = || {
        let history: Value = site.as_operator(&["history", "-ojson"]).succeeds().parse().unwrap();
        history["incidents"][0]["harm"]["overSeconds"].as_f64()
    };
    hosts[0].set_steal(0.5);
    let before = eventually("some harm", || seconds_of_harm().filter(|seconds| *seconds > 15.0));
    drop(first);
    let second = site.agent("a", hosts[0].root());
    let series = r#"partywall_episode_harm_duration_seconds{cause="cpu-steal"}"#;
    wait_until("the earlier harm", || second.metric(series) >= Some(before));
    // One sample a second would not have got there by itself.
    assert!(second.metric("partywall_samples_total") < Some(before - 5.0));

    assert!(site.operate(&["history", "b"]).starts_with("No incident on b in the"));
    assert!(site.as_operator(&["history", "z"]).fails().contains("no node named z is known"));
}
