use partywall::v1;
use serde_json::json;

use super::MARKUP;
use crate::support::{
    browser::Browser,
    cluster::{ANY_PORT, Cluster},
    grpc::{Grpc, ok_report},
    process::{Finish, partywall},
    wait_until,
};

#[test]
fn the_page_follows_a_breach_by_itself_and_markup_stays_text() {
    let cluster = Cluster::with_nodes(&["a", "b"]);
    // In this mode reports decide, so no agent is needed.
    cluster.set_config("mode: observe");
    let aggregator = cluster.aggregator(ANY_PORT);
    wait_until("the aggregator", || aggregator.get("/readyz").0 == 200);
    let address = aggregator.address("grpc_listen");
    let [a, _b] =
        ["a", "b"].map(|node| Grpc::plaintext(&address).reports(node, ok_report()).unwrap());
    let browser = Browser::start();
    browser.open(&format!("http://{}/", aggregator.address("listen")));
    assert!(browser.text().contains("No breach"), "{}", browser.text());

    let (cause, subject, message) =
        (v1::Cause::SlowDisk.into(), MARKUP.to_owned(), format!("{MARKUP}\x1b[2J is slow."));
    let disk = v1::Disk {
        name: subject.clone(),
        role: "system".into(),
        read_iops: Some(9.0),
        read_await_seconds: Some(0.04),
        ..<_>::default()
    };
    a.send(v1::Report {
        state: v1::State::Breached.into(),
        episode: Some(v1::Episode {
            id: "e".into(),
            cause,
            subject: subject.clone(),
            evidence: message.clone(),
            ..<_>::default()
        }),
        findings: vec![v1::Finding { cause, subject, message, severity: 2.0, ..<_>::default() }],
        signals: Some(v1::Signals { disks: vec![disk], ..<_>::default() }),
        ..ok_report()
    });
    wait_until("the page to change", || browser.text().contains("1 of 2 nodes breached"));
    assert!(
        browser.text().contains(MARKUP) && browser.text().contains("! slow-disk"),
        "{}",
        browser.text()
    );
    assert_eq!(browser.count("body img, body script"), 0);

    browser.eval("document.querySelector('.legend a[href$=breached]').click()");
    wait_until("the breached alone", || browser.text().contains("Showing 1 node."));
    browser.eval("document.querySelector('a.tile.breached').click()");
    wait_until("the node's page", || browser.text().contains("a is breached: slow-disk"));
    assert!(browser.text().contains(&format!("{MARKUP} await")), "{}", browser.text());
    assert_eq!(
        [browser.count("body img, body script"), browser.count("svg path.value[d^=M]")],
        [0, 1]
    );
    assert_eq!(browser.complaints(), json!([]));
    for command in [&["status"][..], &["explain", "a"]] {
        let printed = partywall(command).args(["--aggregator", &address]).succeeds();
        assert!(printed.contains(r"\u{1b}[2J is slow") && !printed.contains('\x1b'), "{printed}");
    }

    drop(aggregator);
    wait_until("a warning", || browser.text().contains("What follows is out of date"));
}
