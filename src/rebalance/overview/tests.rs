use super::*;
use crate::{
    config::Mode,
    model::{Cause, State},
    rebalance::{Action, Step},
};

fn node(name: &str, state: State, cause: Option<Cause>) -> NodeSummary {
    NodeSummary { name: name.into(), state, cause, fresh: true, ready: true, ..<_>::default() }
}

fn step(action: Action, code: &str, pod: Option<&str>) -> Step {
    Step {
        pod: pod.map(str::to_owned),
        ..Step::new(action, code.into(), format!("Because of {code}."))
    }
}

fn next(node: NodeSummary, mode: Mode, steps: Vec<Step>, refused: Vec<Step>) -> String {
    Explanation { node, mode, steps, refused, ..<_>::default() }.concluded().next.join("\n")
}

#[test]
fn nodes_come_worst_first_whatever_their_taint() {
    let hard = Some("NoSchedule".to_owned());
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
        evidence: Some("The hypervisor withholds 35%. Move work off it.".into()),
        hold_left_seconds: Some(200.0),
        ..node("a", State::Probation, Some(Cause::CpuSteal))
    };
    let said = "The cause is no longer seen. If that lasts, the marks go in about 3m 20s.";
    assert_eq!(
        (node.state_in_words(), node.measured().unwrap()),
        ("recovering".into(), said.into())
    );
    assert_eq!(Explanation { node, ..<_>::default() }.reasons(), [said]);
}
