use crate::{
    config::Mode,
    history::{Cost, Excerpt, Incident, IncidentKind, Spell},
    model::{
        Advice, Cause, Episode, Finding, Gauge, Harm, Health, Point, Reading, Series, State,
        marks::Hardness,
    },
    present::{
        Attention, Block, Document, Explanation, Headline, Link, NodeSummary, Overview, PastAction,
        Row, Tone, history_screen, node_screen, ticket,
    },
    rebalance::{Action, Outcome, Plan, Step, ledger::ActionRecord},
};

fn node(name: &str, state: State, cause: Option<Cause>) -> NodeSummary {
    let evidence = "The hypervisor withholds 35%. Move work off it.";
    let episode = cause.map(|cause| Episode {
        hold_seconds: 300.0,
        ..Episode::new("e".into(), cause, "cpu".into(), evidence.into())
    });
    NodeSummary { name: name.into(), state, episode, fresh: true, ready: true, ..<_>::default() }
}

fn step(action: Action, code: &str, pod: Option<&str>) -> Step {
    Step {
        pod: pod.map(str::to_owned),
        ..Step::new(action, code.into(), format!("Because of {code}."))
    }
}

fn next(node: NodeSummary, mode: Mode, steps: Vec<Step>, refused: Vec<Step>) -> String {
    let plan = Plan { steps, refused, ..<_>::default() };
    Explanation { node, mode, plan, ..<_>::default() }.concluded().next.join("\n")
}

#[test]
fn nodes_come_worst_first_whatever_their_taint() {
    let hard = Some(Hardness::Hard);
    let nodes = vec![
        node("ok", State::Ok, None),
        NodeSummary { fresh: false, ..node("silent", State::Unknown, None) },
        node("noisy", State::Breached, Some(Cause::NoisyPod)),
        node("probation", State::Probation, Some(Cause::FailingSsd)),
        NodeSummary { heat: 0.7, ..node("warm", State::Ok, None) },
        NodeSummary { taint: hard, ..node("stolen", State::Breached, Some(Cause::CpuSteal)) },
    ];
    let names = Overview { nodes, ..<_>::default() }.sorted().nodes.into_iter().map(|it| it.name);
    assert_eq!(names.collect::<Vec<_>>(), ["stolen", "noisy", "probation", "silent", "warm", "ok"]);
}

#[test]
fn the_next_step_says_who_moves_which_pods() {
    let stolen = || node("a", State::Breached, Some(Cause::CpuSteal));
    let moves = || vec![step(Action::Move, "cpu-steal", Some("shop/web"))];
    let refused = vec![
        step(Action::Move, "daemon-set", Some("logs/agent")),
        step(Action::Move, "local-volume", Some("shop/db")),
    ];
    let by_hand = next(stolen(), Mode::Taint, moves(), refused);
    assert!(by_hand.contains("evict shop/web") && by_hand.contains("Decide about shop/db,"));
    assert!(!by_hand.contains("logs/agent"));
    assert!(next(stolen(), Mode::Rebalance, moves(), vec![]).starts_with("Wait while"));
    assert!(next(stolen(), Mode::Observe, vec![], vec![]).contains("kubectl cordon a"));
}

#[test]
fn in_a_wide_event_nobody_is_told_to_replace_a_node_and_a_healthy_one_gets_no_advice() {
    let advice = || vec![step(Action::Advise, "wide-event", None)];
    let stolen = node("a", State::Breached, Some(Cause::CpuSteal));
    let refused = vec![step(Action::Quarantine, "wide-event", None)];
    assert_eq!(next(stolen, Mode::Taint, advice(), refused), "Because of wide-event.");
    assert_eq!(next(node("b", State::Ok, None), Mode::Taint, advice(), vec![]), "Nothing to do.");
}

#[test]
fn a_recovering_node_says_how_long_is_left_and_not_what_it_once_lost() {
    let node = NodeSummary {
        hold_left_seconds: Some(200.0),
        ..node("a", State::Probation, Some(Cause::CpuSteal))
    };
    let said = "The cause is no longer seen. If that lasts, the marks go in about 3m 20s.";
    assert_eq!(
        (node.state_in_words(), node.measured().unwrap()),
        ("recovering".into(), said.into())
    );
    assert_eq!(node.age(1_000_000), "1m 40s");
    assert_eq!(Explanation { node, ..<_>::default() }.reasons(), [said]);
}

fn text_of(explanation: Explanation, now: i64) -> String {
    node_screen(&explanation.concluded(), &[], now).text()
}

#[test]
fn a_host_that_is_still_bad_is_not_called_recovering() {
    let node = NodeSummary {
        health: Health::StillBad,
        ..node("a", State::Probation, Some(Cause::CpuSteal))
    };
    assert!(node.counts_as(Attention::Breached) && !node.counts_as(Attention::Recovering));
    let text = text_of(Explanation { node, ..<_>::default() }, 0);
    assert!(
        text.contains("still bad") && text.contains("replace") && !text.contains("by itself"),
        "{text}"
    );
}

#[test]
fn the_first_seconds_of_a_relapse_have_one_instruction() {
    let finding = Finding::new(Cause::CpuSteal, "cpu", 2.0, "Much is stolen.".into())
        .advising(Advice::LeaveHost);
    let node = NodeSummary {
        findings: vec![finding],
        ..node("a", State::Probation, Some(Cause::CpuSteal))
    };
    let text = text_of(Explanation { node, ..<_>::default() }, 0);
    assert!(text.contains("Much is stolen.") && text.contains("breached again if"), "{text}");
    assert!(!text.contains("Move work off") && !text.contains("by itself"), "{text}");
}

#[test]
fn a_second_breach_does_not_list_what_was_done_about_the_first() {
    let moved = |t, pod| {
        let step = step(Action::Move, "cpu-steal", Some(pod));
        let record =
            ActionRecord { serial: 0, uid: String::new(), outcome: Outcome::Evicted, step };
        PastAction { t, record }
    };
    let node = NodeSummary { since: 500, ..node("a", State::Breached, Some(Cause::CpuSteal)) };
    let done = vec![moved(100, "shop/then"), moved(510, "shop/now")];
    let text = text_of(Explanation { node, done, ..<_>::default() }, 600);
    assert!(text.contains("shop/now") && !text.contains("shop/then"), "{text}");
}

#[test]
fn a_silent_node_counts_as_silent_while_it_is_breached() {
    let node = NodeSummary { fresh: false, ..node("a", State::Breached, Some(Cause::CpuSteal)) };
    assert!(node.counts_as(Attention::Silent) && node.counts_as(Attention::Breached));
}

#[test]
fn disk_time_that_was_not_measured_is_no_zero() {
    let last_cell = |disk_observed_seconds| {
        let costs = vec![Cost { node_seconds: 60.0, disk_observed_seconds, ..<_>::default() }];
        let text = history_screen(
            &Excerpt { costs, ..<_>::default() },
            &<_>::default(),
            &<_>::default(),
            0,
        )
        .text();
        text.split_whitespace().nth_back(1).unwrap().to_owned()
    };
    assert_eq!([0.0, 60.0].map(last_cell), ["-", "0s"]);
}

#[test]
fn a_cause_with_no_column_of_its_own_is_among_the_costs() {
    let other_lost_seconds = [("slow-host".to_owned(), 90.0)].into();
    let costs = vec![Cost { node_seconds: 600.0, other_lost_seconds, ..<_>::default() }];
    let text =
        history_screen(&Excerpt { costs, ..<_>::default() }, &<_>::default(), &<_>::default(), 0)
            .text();
    assert!(text.contains("slow-host 1m 30s"), "{text}");
}

#[test]
fn a_ticket_has_each_spell_and_plots_the_fault_rather_than_the_hold() {
    let spell = |first_sign| {
        let harm = Harm {
            cause: Cause::CpuSteal,
            subject: "cpu".into(),
            over_seconds: 60.0,
            present_seconds: 60.0,
            lost_seconds: Some(21.0),
        };
        Spell { first_sign: Some(first_sign), harm }
    };
    let mut steal = Series::like(&Reading::of(Gauge::Steal, None));
    steal.points = (0..400).map(|at| Point { t: 10 * at, value: 0.35, baseline: None }).collect();
    let incident = Incident {
        kind: IncidentKind::Episode(Cause::CpuSteal),
        spells: vec![spell(1200), spell(1380)],
        signals: vec![steal],
        ended: Some(4000),
        ..<_>::default()
    };
    let page = ticket(&incident, 5000).html_file("");
    for words in
        ["00:20:00 UTC to 00:21:00", "00:23:00 UTC to 00:24:00", ">00:19:00<", ">00:25:00 UTC<"]
    {
        assert!(page.contains(words), "{words}: {page}");
    }
}

#[test]
fn markup_and_control_characters_stay_text_in_every_kind_of_block() {
    let bad = || "<img src=x>\x1b[2J".to_owned();
    let row = Row::new(bad(), [("Node", bad())]).linking("Node", Link::Node);
    let mut document = Document::of([
        Block::Headline(Headline {
            attention: None,
            words: bad(),
            note: bad(),
            subtitle: bad(),
            link: Some(Link::Pool(bad())),
        }),
        Block::Banner(Tone::Plain, bad()),
        Block::Paragraph(bad()),
        Block::Facts(vec![("Why", vec![bad()])]),
        Block::section(bad(), bad(), Block::table(1, [row])),
    ]);
    document.next.push(bad());
    let (text, page) = (document.text(), document.html().into_string());
    assert_eq!([text.matches(r"\u{1b}[2J").count(), page.matches("&lt;img").count()], [10, 10]);
    assert!(!text.contains("\x1b[2J") && !page.contains("<img") && !page.contains('\x1b'));
}
