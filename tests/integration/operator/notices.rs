use std::{
    net::TcpListener,
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};

use super::expect;
use crate::support::{
    cluster::{ANY_PORT, Cluster},
    host::Host,
    in_repository,
    process::{Finish, Running, file_with, partywall},
    text, tool, wait_until,
    web_server::serve_verbatim,
};

const SECRET: &str = "cGFydHl3YWxsLXRlc3Qta2V5LW9mLTMyLWJ5dGVzLi4=";
/// Prints the type and the subject of each request that both libraries accept.
const CHECK: &str = "
import json, sys
from cloudevents.http import from_http
from standardwebhooks import Webhook, WebhookVerificationError
for request in json.load(sys.stdin):
    try:
        Webhook(sys.argv[1]).verify(request['body'], request['headers'])
    except WebhookVerificationError:
        print('forged')
        continue
    event = from_http(request['headers'], request['body'])
    assert event['id'] == request['headers']['webhook-id'] and event.data['message']
    print(event['type'], event['subject'])
";

#[derive(Clone, Default)]
struct Receiver(Arc<Mutex<Vec<Value>>>);

impl Receiver {
    /// `answer` gets the number of earlier requests. Returns its URL too.
    fn start(answer: impl Fn(usize) -> (u16, String) + Send + 'static) -> (Self, String) {
        let receiver = Self::default();
        let requests = Arc::clone(&receiver.0);
        let url = serve_verbatim(move |head, body| {
            let headers = head.lines().filter_map(|line| line.split_once(": "));
            let headers: Value =
                headers.map(|(name, value)| (name.to_lowercase(), value)).collect();
            let mut requests = requests.lock().unwrap();
            requests.push(json!({ "headers": headers, "body": body }));
            answer(requests.len() - 1)
        });
        (receiver, url)
    }

    fn requests(&self) -> Vec<Value> {
        self.0.lock().unwrap().clone()
    }

    fn has(&self, words: &str) -> bool {
        self.requests().iter().any(|request| text(&request["body"]).contains(words))
    }
}

#[test]
fn notices_pass_outside_checks_and_no_receiver_can_hold_a_decision_up_or_draw_a_secret_out() {
    let ok = || (200, String::new());
    let (events, events_url) =
        Receiver::start(move |earlier| if earlier == 0 { (503, String::new()) } else { ok() });
    let (slack, slack_url) = Receiver::start(move |_| ok());
    let (elsewhere, elsewhere_url) = Receiver::start(move |_| ok());
    let (redirecting, redirecting_url) = Receiver::start(move |_| (302, elsewhere_url.clone()));
    let (gone, gone_url) = Receiver::start(|_| (410, String::new()));
    let hanging = TcpListener::bind("127.0.0.1:0").unwrap();
    let secret = file_with(&format!("\u{feff}whsec_{SECRET}\r\n"));
    let notify = json!([
        { "url": format!("http://{}/hush", hanging.local_addr().unwrap()) },
        { "url": events_url, "secretFile": secret.path() },
        { "url": format!("{slack_url}/hush"), "format": "slack" },
        { "url": format!("{redirecting_url}/hush?hush"), "secretFile": secret.path() },
        { "url": gone_url },
    ]);
    let cluster = Cluster::with_nodes(&["a", "b", "c"]);
    cluster.set_config(&format!("notify: {notify}"));
    let start = |address: &str| {
        let mut command = cluster.role(&cluster.api_server);
        let logs = "debug,ureq=trace,ureq_proto=trace,h2=off,hyper=off";
        Running::start(command.args(["--grpc-listen", address]).env("RUST_LOG", logs))
    };
    let mut first = start(ANY_PORT);
    let grpc = first.address("grpc_listen");
    let (hosts, _agents) = cluster.agents(["a", "b", "c"], &grpc);

    hosts[0].set_steal(0.5);
    wait_until("the quarantine", || events.has("node.quarantined") && slack.has("is quarantined"));
    assert_eq!(
        first.metric(r#"partywall_notices_total{receiver="0",result="delivered"}"#),
        Some(0.0)
    );
    assert_eq!(gone.requests().len(), 1);
    assert!(first.terminate().success());
    let second = start(&grpc);
    hosts[0].set_steal(0.0);
    wait_until("the recovery", || events.has("node.recovered"));
    cluster.operate(&grpc, &["quarantine", "b", "--reason", "<!channel> & <https://a.example|b>"]);
    wait_until("the order", || slack.has("&lt;!channel&gt; &amp; &lt;https://a.example|b&gt;"));

    let mut requests = events.requests();
    let id = |request: &Value| request["headers"]["webhook-id"].clone();
    assert!(requests[1..].iter().any(|it| id(it) == id(&requests[0])), "a retry keeps its id");
    requests[0]["body"] = text(&requests[0]["body"]).replace("node.", "pool.").into();
    let mut python = tool("python-for-webhooks");
    let checked = python
        .args(["-c", CHECK, &format!("whsec_{SECRET}")])
        .fed(&json!(requests).to_string())
        .succeeds();
    let of_a: Vec<_> = checked
        .lines()
        .filter_map(|it| it.strip_prefix("io.partywall.")?.strip_suffix(" a"))
        .collect();
    // Which nodes are closed is told apart from the news, and begins with how each stands.
    let (news, state): (Vec<_>, Vec<_>) =
        of_a.into_iter().partition(|it| ["node.breached", "node.recovered"].contains(it));
    assert_eq!(news, ["node.breached", "node.recovered"]);
    assert_eq!(state, ["node.released", "node.quarantined", "node.released"]);
    assert_eq!(checked.matches("forged").count(), 1);
    assert!(!redirecting.requests().is_empty() && elsewhere.requests().is_empty());
    let logs = first.output() + &second.output();
    expect(&logs, &["it answers 302", "it answers 410"]);
    assert!(!logs.contains("hush") && !logs.contains(SECRET) && !logs.contains("v1,"));
}

#[test]
fn mode_observe_keeps_its_history_and_sends_each_notice_once_with_the_rights_of_its_own() {
    let (events, url) = Receiver::start(|_| (200, String::new()));
    let cluster = Cluster::with_nodes(&["a", "b"]);
    for manifest in ["taint", "rebalance"] {
        let mut delete = cluster.kubectl(&["delete", "--ignore-not-found", "-f"]);
        delete.arg(in_repository(&format!("deploy/{manifest}.yaml"))).succeeds();
    }
    let url_file = file_with(&format!("{url}\r\n"));
    let notify =
        json!([{ "urlFile": url_file.path(), "types": ["node.breached", "node.recovered"] }]);
    cluster.set_config(&format!("mode: observe\nnotify: {notify}"));
    let mut replicas = [(); 2].map(|()| cluster.aggregator(ANY_PORT));
    let addresses = replicas.each_ref().map(|replica| replica.address("grpc_listen"));
    let hosts = [Host::quiet(), Host::quiet()];
    let _agents = [0, 1].map(|at| cluster.agent(["a", "b"][at], &hosts[at], &addresses.join(",")));
    let before = cluster.node("a").0;

    hosts[0].set_steal(0.5);
    wait_until("the breach", || events.has("node.breached"));
    replicas[0].outlast_the_wait_for_moves();
    replicas.iter_mut().for_each(|replica| assert!(replica.terminate().success()));
    let _replicas = addresses.each_ref().map(|address| cluster.aggregator(address));
    hosts[0].set_steal(0.0);
    wait_until("the recovery", || events.has("node.recovered"));
    let history = cluster.operate(&addresses[1], &["history", "-o", "json"]);
    let history: Value = history.parse().unwrap();
    assert!(history["incidents"].as_array().unwrap().len() == 1 && history["notStored"].is_null());
    assert_eq!(events.requests().len(), 2);
    assert_eq!(cluster.node("a").0, before);
}

#[test]
fn an_incident_goes_on_when_mode_observe_becomes_taint() {
    let cluster = Cluster::with_nodes(&["a"]);
    cluster.set_config("mode: observe");
    let (mut aggregator, host) = (cluster.aggregator(ANY_PORT), Host::quiet());
    let grpc = aggregator.address("grpc_listen");
    let mut agent = cluster.agent("a", &host, &grpc);
    let incidents = || {
        let history: Value = cluster.operate(&grpc, &["history", "-o", "json"]).parse().unwrap();
        let all = history["incidents"].as_array().cloned().unwrap_or_default();
        all.iter().map(|incident| incident["id"].clone()).collect::<Vec<_>>()
    };
    host.set_steal(0.5);
    wait_until("the aggregator", || aggregator.get("/readyz").0 == 200);
    wait_until("the incident", || !incidents().is_empty());
    let before = incidents();
    assert!(agent.terminate().success() && aggregator.terminate().success());

    cluster.set_config("mode: taint");
    let (aggregator, _agent) = (cluster.aggregator(&grpc), cluster.agent("a", &host, &grpc));
    let marked = cluster
        .node_when("a", "the episode", |node| !node.annotation("verdict")["episode"].is_null());
    aggregator.outlast_the_wait_for_moves();
    assert_eq!(marked.annotation("verdict")["episode"]["id"], before[0]);
    assert_eq!(incidents(), before);
}

#[test]
fn a_secret_that_is_wrong_is_refused_at_the_start_and_not_shown() {
    let secret = file_with("hush, not base64");
    let config =
        json!({ "notify": [{ "url": "http://127.0.0.1:9", "secretFile": secret.path() }] });
    let config = file_with(&config.to_string());
    let error = partywall(&["local", "--for", "20s", "--config"]).arg(config.path()).fails();
    assert!(error.contains("not whsec_ followed by base64") && !error.contains("hush"), "{error}");
}
