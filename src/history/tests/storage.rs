//! What is kept, for how long, and how it passes to another replica or release.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};

use super::*;

#[test]
fn a_new_leader_announces_only_what_the_last_did_not_and_tells_of_a_node_deleted_meanwhile() {
    let (mut first, mut second) = (Rig::new(&["web"]), Rig::new(&["web"]));
    first.change(|node| node.taint = Some(Hardness::Hard));
    assert_eq!(first.announced(), ["breached-1", "quarantined-1"]);
    // Its watch has not shown the taint yet.
    second.round();
    second.history.merge(first.stored());
    second.round();
    assert_eq!(second.announced(), [""; 0]);
    second.node = None;
    second.round();
    assert_eq!(second.announced(), ["deleted-1"]);
    assert_eq!(second.incident().harm_in_brief().unwrap(), "40% for 2 minutes");
}

#[test]
fn costs_are_counted_once_by_two_replicas_and_by_the_days_and_the_pool_that_are_asked_for() {
    let (mut first, mut second) = (Rig::new(&[]), Rig::new(&[]));
    [&mut first, &mut second].into_iter().for_each(|rig| rig.report("a", 0.25, 360));
    second.history.merge(first.stored());
    second.now += 6 * DAY;
    second.report("b", 0.0, 360);
    let hours = |cost: &Cost| {
        [cost.node_seconds, cost.cpu_seconds, cost.stolen_cpu_seconds].map(|it| it / 3600.0)
    };
    assert_eq!(hours(&second.all().costs[0]), [2.0, 8.0, 1.0]);
    second.now += DAY;
    second.round();
    let costs = |period, pool: &str, by_day| {
        let query = Query { period, pool: Some(pool.into()), by_day, ..<_>::default() };
        second.history.excerpt(&query).costs.iter().map(hours).collect::<Vec<_>>()
    };
    let (stolen, calm) = ([1.0, 4.0, 1.0], [1.0, 4.0, 0.0]);
    assert_eq!(costs(Period::default(), "p", false), [calm]);
    assert_eq!(costs(Period::EVER, "p", true), [stolen, calm]);
    assert_eq!(costs(Period { since: Some(0), until: Some(106 * DAY) }, "p", false), [stolen]);
    assert!(costs(Period::EVER, "q", false).is_empty());
    let points = &first.incident().signals[0].points;
    assert!(points.len() <= 360 && points[0].t < first.now - 3400, "{points:?}");
}

#[test]
fn what_is_kept_and_stored_is_bounded_and_the_newest_stays() {
    let mut rig = Rig::new(&[]);
    let mut rng = fastrand::Rng::with_seed(1);
    let incident = |at: i64| Incident {
        id: at.to_string(),
        node: format!("n{at}"),
        evidence: Some((0..3000).map(|_| rng.alphanumeric()).collect()),
        began: rig.now - at,
        ended: Some(rig.now - at),
        ..Incident::default()
    };
    rig.history.merge(Contents { incidents: (1..600).map(incident).collect(), ..<_>::default() });
    rig.round();
    assert_eq!(rig.all().incidents.len(), 501);
    assert!(rig.history.contents().pack().unwrap().len() <= FITS_A_CONFIG_MAP);
    let stored = rig.stored().incidents;
    assert!((300..500).contains(&stored.len()) && stored[0].id == "e1" && stored[1].id == "1");
    let dropped_until = |stored: Contents| stored.coverage.unwrap().dropped_until.unwrap();
    assert!(dropped_until(rig.stored()) >= stored.last().unwrap().began - 1);
    rig.watch_for(101 * DAY);
    assert_eq!(rig.incident().id, "e1");
}

#[test]
fn no_incident_is_said_only_of_a_time_that_was_watched_and_is_still_kept() {
    let mut rig = Rig { node: Some(node("a")), ..Rig::new(&[]) };
    let words = |rig: &Rig, span: i64| {
        let query = Query {
            node: Some("a".into()),
            period: Period::since(rig.now - span),
            ..<_>::default()
        };
        rig.history.excerpt(&query).absence_in_words(&query, rig.now)
    };
    rig.watch_for(3600);
    assert_eq!(words(&rig, 1800), "No incident on a in the last 30m.");
    // The aggregator is away for a day.
    rig.now += DAY;
    rig.watch_for(3600);
    assert_eq!(
        words(&rig, 7 * DAY),
        "No incident on a in the 2h that partywall has watched of the last 7d."
    );

    let ended =
        |at: i64| Incident { node: format!("n{at}"), ended: Some(rig.now - at), ..<_>::default() };
    let incidents = (100..700).map(ended).collect();
    rig.history.merge(Contents { incidents, coverage: Some(<_>::default()), ..<_>::default() });
    rig.round();
    assert!(words(&rig, 1800).contains("are no longer kept"), "{}", words(&rig, 1800));
    assert_eq!(words(&rig, 300), "No incident on a in the last 5m.");
}

#[test]
fn a_run_with_the_clock_a_year_ahead_empties_nothing_and_hides_nothing_afterwards() {
    let mut rig = Rig::new(&[]);
    rig.report("a", 0.25, 6);
    rig.change(|it| *it = Node { version: 9, ..node("a") });
    rig.now += 400 * DAY;
    rig.report("a", 0.25, 6);
    rig.node = Some(Node { version: 20, ..stolen() });
    rig.change(|it| it.verdict.episode.as_mut().unwrap().id = "e2".into());
    rig.now -= 400 * DAY;
    // Without Kubernetes, versions come from the clock.
    rig.change(|it| *it = Node { version: 10, ..node("a") });
    let Excerpt { incidents, costs, .. } = rig.all();
    assert_eq!(incidents.iter().map(Incident::is_open).collect::<Vec<_>>(), [false, false]);
    assert_eq!(costs[0].node_seconds, 60.0);
}

#[test]
fn version_1_is_read_and_a_later_one_is_refused() {
    let packed = |text: &str| {
        let mut packer = GzEncoder::new(Vec::new(), Compression::default());
        packer.write_all(text.as_bytes()).unwrap();
        packer.finish().unwrap()
    };
    let sample = include_str!("../history-v1.json");
    let Contents { incidents, costs, .. } = Contents::unpack(&packed(sample)).unwrap();
    assert_eq!(incidents[0].whether_it_helped().unwrap(), "partly: 31% → 0.0%, 1 pod left behind");
    assert!(costs.iter().any(|(_, cost)| cost.stolen_cpu_seconds > 0.0));
    assert!(!incidents[0].signals.is_empty());
    let error = Contents::unpack(&packed(r#"{"version":2}"#)).unwrap_err();
    assert!(error.to_string().contains("later release") && Contents::unpack(b"junk").is_err());
}

#[test]
fn the_words_of_a_later_release_are_kept_through_a_save() {
    let sample = include_str!("../history-v1.json");
    let later_words = [
        ("\"cpu-steal\"", "\"cache-thrash\""),
        ("\"steal\"", "\"cache misses\""),
        ("\"ratio\"", "\"hertz\""),
        ("\"moved\",", "\"teleported\","),
    ];
    let later =
        later_words.iter().fold(sample.to_owned(), |text, (old, new)| text.replace(old, new));
    let mut history = History::default();
    history.merge(Contents::unpack(&versioned::compress(&later).unwrap()).unwrap());

    let saved = versioned::decompress(&history.contents().pack().unwrap()).unwrap();
    for (_, word) in later_words {
        assert!(saved.contains(word), "{word} is not in {saved}");
    }
    let incidents = history.contents().incidents;
    assert_eq!(incidents[0].cause_in_words(), "cache-thrash");
}
