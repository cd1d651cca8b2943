//! One receiver and its outbox, in virtual time. The simulation has leaders that change.

use std::{collections::BTreeSet, time::Duration};

use serde_json::Value;

use super::{outbox::MOST_QUEUED, *};
use crate::{
    config::NoticeFormat,
    history::{Entry, EntryKind, Incident},
    model::{Freezes, Order, OrderKind, marks::Hardness},
    rebalance::view::{Node, Scope},
};

struct Rig {
    outbox: Outbox,
    wishes: Subscription,
    now: Moment,
    nodes: Vec<Node>,
    wide_events: BTreeSet<Scope>,
    freezes: Freezes,
    stored: Option<String>,
    can_store: bool,
}

fn wishes(url: &str, more: &str) -> Subscription {
    let config = Config::parse(&format!("notify: [{{url: '{url}', {more}}}]")).unwrap();
    Subscription::new(url, &config.notify[0])
}

fn breach(node: &str) -> Notice {
    let entry = r#"{"id": "1", "t": 0, "kind": "breached", "text": ""}"#;
    let entry: Entry = serde_json::from_str(entry).unwrap();
    assert_eq!(entry.kind, EntryKind::Breached);
    let incident = Incident { node: node.into(), pool: "p".into(), ..Incident::default() };
    Notice::of_entry(&incident, &entry).unwrap()
}

fn delivered(_: &str) -> Attempt {
    Attempt::Delivered
}

impl Rig {
    /// Each node is in the pool that its first letter names.
    fn new(more: &str, names: &[&str]) -> Self {
        let node =
            |name: &&str| Node { name: (*name).into(), pool: name[..1].into(), ..<_>::default() };
        Self {
            outbox: Outbox::new(1),
            wishes: wishes("http://a/", more),
            now: Moment::START,
            nodes: names.iter().map(node).collect(),
            wide_events: BTreeSet::new(),
            freezes: Freezes::default(),
            stored: None,
            can_store: true,
        }
    }

    fn close(&mut self, name: &str, is_closed: bool) {
        let node = self.nodes.iter_mut().find(|node| node.name == name).unwrap();
        node.taint = is_closed.then_some(Hardness::Hard);
    }

    fn restart(&mut self) {
        self.outbox = Outbox::new(fastrand::u64(..));
        self.stored.iter().for_each(|text| self.outbox.adopt(Outbox::parse(text).unwrap()));
    }

    fn store(&mut self) {
        if let Some(revision) = self.outbox.unstored_revision()
            && self.can_store
        {
            self.stored = Some(self.outbox.text());
            self.outbox.handle_stored(revision);
        }
    }

    /// Returns what was delivered, such as `node.released p1`.
    fn run(&mut self, seconds: u64, answer: impl Fn(&str) -> Attempt) -> Vec<String> {
        let mut told = Vec::new();
        for _ in 0..seconds {
            self.now = self.now + Duration::from_secs(1);
            let situation = Situation {
                nodes: self.nodes.iter().map(|node| (&*node.name, node)).collect(),
                wide_events: &self.wide_events,
                freezes: &self.freezes,
                has_just_started: false,
            };
            self.outbox.reconcile(self.now, std::slice::from_ref(&self.wishes), &situation);
            self.store();
            while let Some(due) = self.outbox.next(&self.wishes.key, self.now) {
                let words = |notice: &Notice| format!("{} {}", notice.kind, notice.subject);
                let words = match &due {
                    Due::Node(name, word) => words(&Notice::of_node(name, word, None, None)),
                    Due::Queued(notice) => words(notice),
                };
                let attempt = answer(&words);
                self.outbox.handle_attempt(&self.wishes.key, &due, &attempt, self.now);
                told.extend(matches!(attempt, Attempt::Delivered).then_some(words));
            }
            self.store();
        }
        told
    }

    fn failure(&self) -> Option<&str> {
        self.outbox.failure_of(&self.wishes.key)
    }
}

#[test]
fn a_new_receiver_hears_of_every_node_once_and_then_of_each_change_however_many() {
    let mut rig = Rig::new("", &["p1", "p2"]);
    rig.close("p2", true);
    assert_eq!(rig.run(2, delivered), ["node.quarantined p2", "node.released p1"]);
    rig.restart();
    assert_eq!(rig.run(2, delivered), [""; 0]);
    for _ in 0..30 {
        rig.close("p2", false);
        rig.close("p1", true);
        assert_eq!(rig.run(1, delivered), ["node.released p2", "node.quarantined p1"]);
        rig.close("p1", false);
        rig.close("p2", true);
        assert_eq!(rig.run(1, delivered), ["node.released p1", "node.quarantined p2"]);
    }
    rig.nodes.pop();
    assert_eq!(rig.run(1, delivered), ["node.released p2"], "it has gone");
}

#[test]
fn a_storm_drops_only_the_oldest_chatter_and_a_quarantine_goes_first() {
    let mut rig = Rig::new("", &["p1"]);
    rig.run(1, delivered);
    for at in 0..MOST_QUEUED + 3 {
        rig.outbox.enqueue(breach(&format!("n{at}")), std::slice::from_ref(&rig.wishes));
    }
    rig.close("p1", true);
    assert_eq!(rig.run(1, delivered)[..2], ["node.quarantined p1", "node.breached n3"]);
    assert_eq!(rig.outbox.dropped_for(&rig.wishes.key), 3);
}

#[test]
fn what_is_refused_holds_nothing_up_and_only_chatter_is_given_up() {
    let mut rig = Rig::new("format: slack", &["p1", "p2"]);
    rig.run(1, delivered);
    let only_p2 = |words: &str| match words {
        "node.quarantined p2" => Attempt::Delivered,
        _ => Attempt::Refused("answers 400".into()),
    };
    rig.outbox.enqueue(breach("p1"), std::slice::from_ref(&rig.wishes));
    rig.close("p1", true);
    assert_eq!(rig.run(3600, only_p2), [""; 0]);
    rig.close("p2", true);
    assert_eq!(rig.run(1, only_p2), ["node.quarantined p2"]);
    assert_eq!(rig.failure(), Some("answers 400"));
    assert_eq!(rig.run(61, delivered), ["node.quarantined p1"]);
    assert_eq!(rig.failure(), None);
}

#[test]
fn news_arrives_though_many_nodes_fail_for_good() {
    let names: Vec<_> = (0..40).map(|at| format!("p{at}")).collect();
    let mut rig = Rig::new("", &names.iter().map(String::as_str).collect::<Vec<_>>());
    let no_releases = |words: &str| {
        let failed = Attempt::Failed("answers 404".into(), Duration::ZERO);
        if words.starts_with("node.released") { failed } else { Attempt::Delivered }
    };
    rig.run(600, no_releases);
    rig.outbox.enqueue(breach("p1"), std::slice::from_ref(&rig.wishes));
    assert_eq!(rig.run(10, no_releases), ["node.breached p1"]);
}

#[test]
fn a_receiver_that_drops_a_pool_still_hears_of_the_release_of_what_it_holds_closed() {
    let mut rig = Rig::new("", &["p1"]);
    rig.close("p1", true);
    rig.run(1, delivered);
    rig.wishes = wishes("http://a/", "pools: [q]");
    rig.run(1, delivered);
    rig.close("p1", false);
    assert_eq!(rig.run(1, delivered), ["node.released p1"]);
    rig.close("p1", true);
    assert_eq!(rig.run(1, delivered), [""; 0]);
}

#[test]
fn a_receiver_that_was_down_for_a_day_gets_the_latest_word_and_retry_after_is_waited_out() {
    let mut rig = Rig::new("", &["p1", "p2"]);
    rig.close("p1", true);
    rig.run(1, delivered);
    rig.close("p1", false);
    rig.close("p2", true);
    rig.run(86_400, |_| Attempt::Failed("answers 503".into(), Duration::ZERO));
    rig.restart();
    assert_eq!(rig.failure(), Some("answers 503"), "every replica shows it");
    rig.run(1, |_| Attempt::Failed("answers 429".into(), Duration::from_mins(15)));
    assert_eq!(rig.run(899, delivered), [""; 0]);
    assert_eq!(rig.run(1, delivered), ["node.quarantined p2", "node.released p1"]);
}

#[test]
fn a_new_url_hears_of_a_closed_node_that_has_gone_and_a_lost_record_of_every_node() {
    let mut rig = Rig::new("", &["p1", "p2"]);
    rig.close("p2", true);
    rig.run(1, delivered);
    rig.nodes.pop();
    rig.wishes = wishes("http://a/rotated", "");
    rig.restart();
    assert_eq!(rig.run(1, delivered), ["node.released p2", "node.released p1"]);
    rig.stored = None;
    rig.restart();
    assert_eq!(rig.run(1, delivered), ["node.released p1"]);
    rig.outbox.note_rejoined("p1");
    assert_eq!(rig.run(2, delivered), ["node.released p1"]);
}

#[test]
fn with_no_store_nothing_is_closed_and_a_release_is_made_good_at_the_next_start() {
    let mut rig = Rig::new("format: slack", &["p1", "p2"]);
    rig.close("p1", true);
    rig.run(1, delivered);
    rig.can_store = false;
    rig.close("p1", false);
    rig.close("p2", true);
    assert_eq!(rig.run(5, delivered), [""; 0]);
    rig.outbox.handle_stale_store();
    assert_eq!(rig.run(5, delivered), ["node.released p1"]);

    // The file of hosts had not taken the release either.
    rig.close("p1", true);
    rig.can_store = true;
    rig.restart();
    rig.outbox.doubt();
    assert_eq!(rig.run(1, delivered), ["node.quarantined p1", "node.quarantined p2"]);
}

#[test]
fn a_receiver_gets_only_its_types_and_pools() {
    let mut rig = Rig::new("types: [node.quarantined, pool.frozen], pools: [p]", &["p1", "q1"]);
    rig.outbox.enqueue(breach("p1"), std::slice::from_ref(&rig.wishes));
    let freeze = |pool: Option<&str>| (pool.map(str::to_owned), Order::bare(OrderKind::Freeze));
    rig.freezes = Freezes::from_iter([None, Some("p"), Some("q")].map(freeze));
    assert_eq!(rig.run(1, delivered), ["pool.frozen cluster", "pool.frozen p"]);
    for (is_closed, told) in [(true, 1), (false, 0), (true, 1)] {
        ["p1", "q1"].into_iter().for_each(|name| rig.close(name, is_closed));
        assert_eq!(rig.run(1, delivered), ["node.quarantined p1"][..told]);
    }
}

#[test]
fn a_wide_event_and_a_freeze_are_each_told_once_across_restarts() {
    let mut rig = Rig::new("", &[]);
    rig.wide_events.insert(Scope::Zone("z".into()));
    rig.freezes = Freezes::from_iter([(None, Order::bare(OrderKind::Freeze))]);
    assert_eq!(rig.run(1, delivered), ["wide-event.began z", "pool.frozen cluster"]);
    rig.restart();
    assert_eq!(rig.run(1, delivered), [""; 0]);
    rig.restart();
    (rig.wide_events, rig.freezes) = <_>::default();
    assert_eq!(rig.run(2, delivered), ["wide-event.ended z", "pool.thawed cluster"]);
}

#[test]
fn the_clusters_name_is_in_the_source_and_stays_text_in_slack() {
    let body = |format| breach("a").body(format, Some("eu 1 <!here>")).1.parse::<Value>().unwrap();
    assert_eq!(body(NoticeFormat::CloudEvents)["source"], "/partywall/eu+1+%3C%21here%3E");
    let text = body(NoticeFormat::Slack)["text"].to_string();
    assert!(text.contains("[eu 1 &lt;!here&gt;] Node a"), "{text}");
}

#[test]
fn each_stored_version_is_delivered_whole_and_a_later_one_is_refused() {
    let version_1 = include_str!("../../tests/fixtures/state-v1/aggregator/notices.json");
    for sample in [version_1, include_str!("notices-v2.json")] {
        let mut rig = Rig::new("", &["a"]);
        rig.close("a", true);
        let key = Outbox::parse(sample).unwrap().receivers.into_keys().next().unwrap();
        rig.wishes.key = if key.contains('-') { key } else { key + "-0" };
        rig.stored = Some(sample.to_owned());
        rig.restart();
        assert_eq!(rig.run(1, delivered)[..2], ["node.quarantined a", "node.breached a"]);
    }
    assert!(Outbox::parse(r#"{"version":3}"#).unwrap_err().to_string().contains("later release"));
}

#[test]
fn after_the_store_is_lost_a_replicas_own_copy_is_not_trusted() {
    let mut rig = Rig::new("", &["p1"]);
    rig.run(1, delivered);
    let early_copy = rig.outbox.clone();
    rig.close("p1", true);
    assert_eq!(rig.run(1, delivered), ["node.quarantined p1"]);
    rig.close("p1", false);
    rig.outbox = early_copy;
    rig.outbox.handle_loss();
    assert_eq!(rig.run(1, delivered), ["node.released p1"]);
}
