use std::sync::{Arc, Mutex};

use partywall::v1;
use serde_json::json;

use super::{MARKUP, expect};
use crate::support::{
    browser::Browser,
    cluster::{ANY_PORT, Cluster, node},
    grpc::{Grpc, Reports, ok_report},
    process::{Finish, Running, partywall},
    repeating::Repeating,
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
    let signals = Some(slow_reads_of(&subject));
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
        signals,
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
    wait_until("a warning", || browser.text().contains("This page is out of date"));
}

fn reading(gauge: &str, unit: &str, value: f64) -> v1::Reading {
    v1::Reading { gauge: gauge.into(), unit: unit.into(), value: Some(value), ..<_>::default() }
}

fn slow_reads_of(disk: &str) -> v1::Signals {
    let slow = v1::Reading {
        subject: Some(disk.into()),
        baseline: Some(0.002),
        ..reading("await", "seconds", 0.04)
    };
    v1::Signals { readings: vec![slow], ..<_>::default() }
}

fn breached(cause: v1::Cause, subject: &str, message: &str) -> v1::Report {
    let (cause, subject, message) = (cause.into(), subject.to_owned(), message.to_owned());
    let episode = v1::Episode {
        id: "e".into(),
        cause,
        subject: subject.clone(),
        evidence: message.clone(),
        ..<_>::default()
    };
    let harm = v1::Harm {
        cause,
        subject: subject.clone(),
        over_seconds: 200.0,
        present_seconds: 200.0,
        lost_seconds: Some(70.0),
        ..<_>::default()
    };
    v1::Report {
        state: v1::State::Breached.into(),
        episode: Some(episode),
        harm: Some(harm),
        findings: vec![v1::Finding { cause, subject, message, severity: 2.0, ..<_>::default() }],
        ..ok_report()
    }
}

fn stolen() -> v1::Report {
    let report = breached(
        v1::Cause::CpuSteal,
        "cpu",
        "The hypervisor withholds 35%. Move work off this node.",
    );
    v1::Report {
        signals: Some(v1::Signals {
            readings: vec![reading("steal", "ratio", 0.35)],
            ..<_>::default()
        }),
        ..report
    }
}

/// Twelve nodes in two pools, in mode observe. All but the last repeat their reports.
struct Fleet {
    _agents: Repeating,
    aggregator: Running,
    cluster: Cluster,
    reports: Arc<Mutex<Vec<v1::Report>>>,
}

impl Fleet {
    fn start() -> Self {
        let cluster = Cluster::with_nodes(&[]);
        let names: Vec<_> = (1..=12)
            .map(|at| format!("{}-{at:02}", if at <= 8 { "games" } else { "ci" }))
            .collect();
        for name in &names {
            let mut node = node(name);
            node["metadata"]["labels"]["cloud.google.com/gke-nodepool"] =
                name.split('-').next().into();
            cluster.api.create(&node);
        }
        cluster.set_config("mode: observe");
        let aggregator = cluster.aggregator(ANY_PORT);
        wait_until("the aggregator", || aggregator.get("/readyz").0 == 200);
        let grpc = Grpc::plaintext(&aggregator.address("grpc_listen"));
        let streams: Vec<Reports> =
            names[..11].iter().map(|it| grpc.reports(it, ok_report()).unwrap()).collect();
        let reports = Arc::new(Mutex::new(vec![ok_report(); 11]));
        let (latest, mut rng) = (Arc::clone(&reports), fastrand::Rng::with_seed(1));
        let agents = cluster.api.play_a_controller(move |_| {
            for (stream, report) in streams.iter().zip(latest.lock().unwrap().iter_mut()) {
                // Figures vary from report to report.
                report.findings.iter_mut().for_each(|it| it.severity = 2.0 + rng.f64());
                stream.send(report.clone());
            }
        });
        Self { _agents: agents, aggregator, cluster, reports }
    }

    fn set(&self, number: usize, report: v1::Report) {
        self.reports.lock().unwrap()[number - 1] = report;
    }

    fn url(&self, query: &str) -> String {
        format!("http://{}/{query}", self.aggregator.address("listen"))
    }
}

#[test]
fn scroll_focus_and_a_selection_survive_while_the_content_changes() {
    let (fleet, browser) = (Fleet::start(), Browser::start());
    let shows = |words: &str| wait_until(words, || browser.text().contains(words));
    for width in [1280, 820, 390] {
        (1..=4).for_each(|node| fleet.set(node, if node < 3 { ok_report() } else { stolen() }));
        browser.set_size(width, 250);
        browser.open(&fleet.url(""));
        shows("2 of 12 nodes breached");
        browser.eval(
            "(() => {
                document.querySelector('details').open = true;
                window.link = [...document.querySelectorAll('td a')].find(it => it.innerText == 'games-04');
                link.focus();
                const words = link.closest('tr').lastChild.firstChild, at = words.data.indexOf('hypervisor');
                getSelection().setBaseAndExtent(words, at, words, at + 10);
                link.scrollIntoView();
            })()",
        );
        let state = "[getSelection().toString(), document.activeElement === link, document.querySelector('details').open]";
        let height = || browser.eval("link.getBoundingClientRect().top").as_f64().unwrap();
        let before = height();
        assert!(browser.eval("scrollY").as_f64() > Some(100.0));

        // Rows and a banner come in above it, and the selected text itself changes.
        let mut worse = stolen();
        worse.harm.as_mut().unwrap().lost_seconds = Some(100.0);
        [1, 2, 4].into_iter().for_each(|node| fleet.set(node, worse.clone()));
        shows("4 of 12 nodes breached");
        shows("Wide event.");
        wait_until("its row", || {
            browser.eval("link.closest('tr').innerText.includes('lost 50%')") == true
        });
        assert_eq!(browser.eval(state), json!(["hypervisor", true, true]), "at {width}");
        assert!((height() - before).abs() < 2.0, "from {before} to {} at {width}", height());
        let order = "[...document.querySelectorAll('tr[id], .tiles a')].map(it => it.id).join()";
        let (first, updated) = (browser.eval(order), browser.eval("updated.innerText"));
        wait_until("a refresh", || browser.eval("updated.innerText") != updated);
        assert_eq!(browser.eval(order), first);
        assert_eq!(browser.eval("[...document.querySelectorAll('html, .scrolls')].some(it => it.scrollWidth > it.clientWidth)"), false);
        browser.photograph("wide-event");
    }
    assert_eq!(browser.complaints(), json!([]));

    drop(fleet);
    wait_until("the title", || browser.eval("document.title.startsWith('Out of date: ')") == true);
    assert_eq!(
        browser.eval("scrollY > 100 && stale.contains(document.elementFromPoint(100, 20))"),
        true
    );
}

#[test]
fn each_view_says_what_is_so_now() {
    let (fleet, browser) = (Fleet::start(), Browser::start());
    let mut slow = breached(
        v1::Cause::SlowDisk,
        "nvme0n1",
        "nvme0n1 takes 40 ms a request. Move work off this node.",
    );
    slow.signals = Some(slow_reads_of("nvme0n1"));
    let [offender, victim] = ["hog", "web"].map(|name| {
        let spec = json!({ "nodeName": "ci-09", "containers": [{ "name": "c", "image": "c" }] });
        let pod = json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": name, "namespace": "default" }, "spec": spec });
        fleet.cluster.api.create(&pod)["metadata"]["uid"].as_str().unwrap().to_owned()
    });
    let mut noisy =
        breached(v1::Cause::NoisyPod, &offender, &format!("Pod {offender} takes 3.5 CPUs."));
    noisy.findings[0].victims =
        vec![v1::Victim { uid: victim, pod: None, resource: "cpu".into(), stall_ratio: 0.4 }];
    let recovering = v1::Report {
        state: v1::State::Probation.into(),
        findings: vec![],
        hold_left_seconds: Some(200.5),
        ..stolen()
    };
    [(1, slow), (9, noisy), (2, recovering)]
        .into_iter()
        .for_each(|(node, report)| fleet.set(node, report));
    let grpc = fleet.aggregator.address("grpc_listen");
    fleet.cluster.operate(&grpc, &["pause", "games-03", "--for", "2h", "--reason", MARKUP]);

    for width in [1280, 820, 390] {
        browser.set_size(width, 600);
        for (name, query, words) in [
            (
                "overview",
                "",
                &[
                    "2 of 12 nodes breached, 1 recovering, 1 silent",
                    "Who is hurt",
                    "Pod default/web",
                ][..],
            ),
            (
                "slow-disk",
                "?node=games-01",
                &["is breached: slow-disk", "nvme0n1 await", "usual 2.0 ms"],
            ),
            (
                "noisy-pod",
                "?node=ci-09",
                &["Pod default/hog takes", "default/web waits for cpu 40%"],
            ),
            (
                "recovering",
                "?node=games-02",
                &["is recovering", "the marks go in about 3m", "Before it stopped"],
            ),
            ("one-pool", "?pool=ci", &["Showing 4 nodes."]),
            ("incidents", "?history", &["History", "games-01", "noisy-pod"]),
            ("silent", "?node=ci-12", &["is unknown (silent)", "why its agent is silent"]),
            (
                "paused",
                "?node=games-03",
                &["is ok (paused)", MARKUP, "It ends in", "partywall resume games-03"],
            ),
        ] {
            browser.open(&fleet.url(query));
            wait_until(name, || words.iter().all(|it| browser.text().contains(it)));
            assert!(
                !browser.text().contains("withholds")
                    && browser.count("body img, body script") == 0
            );
            assert_eq!(
                browser.eval("document.documentElement.scrollWidth <= innerWidth"),
                true,
                "{name}"
            );
            let small = "[...document.querySelectorAll('svg text')].some(it => it.getBoundingClientRect().height < 11)";
            assert_eq!(browser.eval(small), false);
            browser.photograph(name);
        }
    }
    browser.open(&fleet.url("?pool=games"));
    assert_eq!(
        browser.eval("document.querySelector('#legend-breached').search"),
        "?pool=games&standing=breached"
    );

    fleet.set(2, ok_report());
    wait_until("a trace", || browser.text().contains("Ended in the last day"));
    (4..=7).for_each(|node| fleet.set(node, stolen()));
    wait_until("the wide event", || browser.text().contains("Wide event."));
    browser.open(&fleet.url("?node=games-04"));
    expect(&browser.text(), &["withholds 35%.", "That is not one bad host"]);
    assert!(!browser.text().contains("Move work off"), "{}", browser.text());
}
