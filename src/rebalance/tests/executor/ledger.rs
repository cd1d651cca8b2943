//! Ledgers that are lost, damaged, or of another release.

use serde_json::{Value, json};

use super::*;

fn with_ledger(pods: Vec<Pod>, text: &str) -> Rig {
    let mut rig = Rig::new(pods);
    rig.ledger = Some((3, text.to_owned()));
    rig.restart();
    rig
}

#[test]
fn a_version_1_ledger_opens_whole_as_the_version_2_sample() {
    let mut ledger = parse(include_str!("../ledger-v1.json")).unwrap();
    ledger.upgrade();
    let sample = include_str!("../ledger-v2.json").trim();
    assert_eq!(ledger.text(), sample);
    assert_eq!(parse(sample).unwrap(), ledger);
    assert_eq!(ledger.known_operations().count(), 1);
}

#[test]
fn the_sample_with_each_remedy_opens_whole() {
    let sample = include_str!("../ledger-v2-remedies.json").trim();
    let ledger = parse(sample).unwrap();
    assert_eq!((ledger.known_operations().count(), ledger.replacements.len()), (5, 1));
    assert_eq!(ledger.text(), sample);
}

#[test]
fn a_ledger_too_large_for_its_config_map_loses_what_it_only_remembers() {
    let mut ledger = parse(include_str!("../ledger-v2.json")).unwrap();
    let stops = ledger.stops.clone();
    let relocation = ledger.relocations.values().next().unwrap().clone();
    ledger.relocations.extend((0..5000).map(|at| (format!("{at:0253}"), relocation.clone())));
    assert!(ledger.text().len() > 1 << 20);
    let text = ledger.text_that_fits();
    let saved = parse(&text).unwrap();
    assert!(text.len() < 1 << 20 && !saved.relocations.is_empty());
    assert_eq!((saved.known_operations().count(), saved.stops), (1, stops));
}

#[test]
fn a_move_that_version_1_began_is_carried_to_its_end_from_each_phase() {
    for phase in ["tainting", "evicting", "leaving", "binding", "starting"] {
        let begun = json!({
            "serial": 8, "pool": "a", "from": "a00", "to": "a01", "pod": "shop/web-0",
            "uid": "web-0", "workload": "web", "code": "cpu-steal", "reason": "", "isOffender": false,
            "isElective": false, "repels": [], "home": null, "wasReady": true,
            "replacement": (phase == "starting").then_some("web-0-new"),
            "newest": { "created": 0, "uids": ["web-0", "web-1"] },
            "phase": phase, "leftMs": 50_000, "renewals": 0, "renewMs": 110_000,
        });
        let ledger = json!({ "version": 1, "serial": 8, "moves": [begun] });
        let mut rig = with_ledger(replicas(2), &ledger.to_string());
        if phase == "tainting" {
            assert_eq!(rig.after_settling(), ["evict web-0"]);
        } else if phase <= "leaving" && phase != "binding" {
            rig.pods[0].terminating = phase == "leaving";
            assert!(rig.after(0).is_empty(), "{phase}");
        }
        rig.replace("a01", false);
        assert!(rig.after(10).is_empty(), "{phase}: the directive stays");
        rig.pods[1].ready = true;
        rig.after(10);
        assert_eq!(rig.news().pop(), Some((Outcome::Replaced, Code::CpuSteal)), "{phase}");
        assert_eq!((rig.ledger().version, rig.after(300)), (2, vec!["evict web-1".to_owned()]));
    }
}

#[test]
fn a_ledger_that_cannot_be_read_is_named_and_kept_and_only_releases_go_out() {
    for (text, why) in [
        ("", "it is damaged"),
        (r#"{"version":2}"#, "it is damaged"),
        (r#"{"version":1,"serial":9,"mov"#, "it is damaged"),
        (r#"{"version":3}"#, "it is in version 3"),
    ] {
        let mut rig = with_ledger(replicas(1), text);
        (rig.nodes[0].paused, rig.nodes[0].taint) = (true, None);
        breach(&mut rig.nodes[1], Cause::SlowDisk);
        assert_eq!(rig.after(600), ["release a00"]);
        assert_eq!(rig.ledger, Some((3, text.to_owned())));
        assert_eq!(rig.plan.blockers[0].code, Code::LedgerUnreadable);
        assert!(rig.plan.blockers[0].reason.contains(why), "{:?}", rig.plan.blockers);
    }
}

#[test]
fn a_slot_from_the_future_is_named_and_is_ignored_after_ten_minutes() {
    let ledger = r#"{"version":1,"serial":1,"slots":{"gone":{"version":99999999}}}"#;
    let mut rig = with_ledger(Vec::new(), ledger);
    rig.nodes = stolen(pool("a", 10), 1);
    assert_eq!([rig.waits_after(0), rig.waits_after(599)], [const { Code::Ledger }; 2]);
    assert_eq!(codes(&rig.plan.blockers), [Code::LedgerAhead]);
    assert_eq!(rig.after(1), ["quarantine a00"]);
}

#[test]
fn what_a_later_release_has_added_is_kept_and_its_claims_hold() {
    let claims = json!([
        { "on": "workload", "owner": "Deployment shop/web", "controllerUid": "web", "mostAtOnce": 1 },
        { "on": "licence", "seats": 2 },
    ]);
    let later = json!({
        "version": 2,
        "serial": 4,
        "operations": [{ "id": 3, "remedy": { "kind": "teleport" }, "claims": claims }],
        "journal": [{ "serial": 4, "outcome": "teleported" }],
        "licences": ["a"],
    });
    let pods = [replicas(2), singletons(1)].concat();
    let mut rig = with_ledger(pods, &later.to_string());
    assert_eq!(rig.after_settling(), ["evict app-0"]);
    assert_eq!(codes(&rig.plan.blockers), [Code::UnknownOperation]);
    let saved: Value = serde_json::from_str(&rig.ledger.unwrap().1).unwrap();
    for field in ["operations", "journal", "licences"] {
        assert_eq!(saved[field][0], later[field][0]);
    }
}

#[test]
fn once_the_ledger_is_lost_each_problem_settles_again() {
    let mut rig = Rig::new(replicas(3));
    rig.after(0);
    rig.after(299);
    rig.ledger = None;
    rig.executor.store.handle_ledger(Stored::Missing);
    assert_eq!(rig.after_settling(), ["evict web-0"]);
}

#[test]
fn with_the_ledger_and_every_replica_lost_no_second_pod_goes_before_the_first_is_replaced() {
    let mut rig = Rig::new(replicas(3));
    rig.nodes[0].marked_since = Some(1);
    rig.after_settling();
    rig.replace("a01", false);
    rig.ledger = None;
    rig.restart();
    rig.after(0);
    assert_eq!(rig.waits_after(300), Code::WorkloadUnready);
    rig.pods[2].ready = true;
    assert_eq!(rig.after(0), ["evict web-1"]);
}
