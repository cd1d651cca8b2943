//! `remedies.resize`.

use super::*;
use crate::{
    model::{Resource, Victim},
    rebalance::view::{ContainerCpu, CpuNeed, CpuRequest, Evidence, Offender},
};

fn resizable(name: &str, requested: u64, granted: u64) -> Pod {
    let container =
        ContainerCpu { name: "app".into(), requested, granted: Some(granted), limit: None };
    Pod { cpu_request: CpuRequest::Resizable(container).into(), ..pod(name, "a00", requested) }
}

/// `meek` needs a whole CPU, which `hog` is using.
fn starving() -> Rig {
    let pods = vec![resizable("meek", 50, 50), resizable("hog", 400, 400)];
    let mut rig = Rig::new(pods).configured("remedies: {resize: true}");
    rig.nodes = pool("a", 3);
    rig.starve("meek", Some(0.6));
    rig
}

impl Rig {
    fn starve(&mut self, name: &str, stall: Option<f64>) {
        let mut evidence = Evidence::default();
        if let Some(stall_ratio) = stall {
            let (uid, greatest_user) = (name.to_owned(), Some("hog".to_owned()));
            evidence.cpu_needs =
                vec![CpuNeed { uid: uid.clone(), millicores: 1000, greatest_user }];
            evidence.victims =
                vec![Victim { uid, pod: None, resource: Resource::Cpu, stall_ratio }];
        }
        self.nodes[0].evidence = Some(Arc::new(evidence));
    }

    /// A pod has no episode, so it must be seen to starve all along.
    fn after_starving(&mut self) -> Vec<String> {
        (0..5).for_each(|at| assert!(self.after(if at == 0 { 0 } else { 60 }).is_empty()));
        self.after(60)
    }

    /// The kubelet applies it, and the wait is then measured.
    fn after_measuring(&mut self, stall: Option<f64>) -> Vec<String> {
        self.pods[0] = resizable("meek", 1000, 1000);
        assert!(self.after(1).is_empty());
        self.starve("meek", stall);
        assert!(self.after(50).is_empty() && self.after(59).is_empty());
        self.after(1)
    }
}

#[test]
fn a_raise_that_helps_stays_and_the_pod_that_it_was_taken_from_is_not_raised_in_turn() {
    for stall in [None, Some(0.3)] {
        let mut rig = starving();
        assert_eq!(rig.after_starving(), ["resize meek to 1000m"]);
        assert!(rig.after_measuring(stall).is_empty());
        assert_eq!(
            rig.news(),
            [Outcome::Resized, Outcome::Helped].map(|it| (it, Code::StarvedPod))
        );
        rig.starve("hog", Some(0.6));
        assert!(rig.after_starving().is_empty());
        assert_eq!(brief(&rig.plan.refused), ["resize shop/hog greatest-user"]);
    }
}

#[test]
fn a_raise_that_does_not_help_is_put_back_and_not_tried_again_for_an_hour() {
    let mut rig = starving();
    rig.after_starving();
    assert_eq!(rig.after_measuring(Some(0.5)), ["resize meek to 50m"]);
    rig.pods[0] = resizable("meek", 50, 50);
    rig.after(1);
    assert_eq!(rig.news().pop(), Some((Outcome::Undone, Code::NoHelp)));
    (0..59).for_each(|_| assert!(rig.after(60).is_empty()));
    assert_eq!(codes(&rig.plan.refused), [Code::NoHelp]);
    assert_eq!(rig.after(60), ["resize meek to 1000m"]);
}

#[test]
fn a_raise_that_something_lowers_again_is_not_fought_over() {
    let mut rig = starving();
    rig.after_starving();
    rig.after_measuring(None);
    rig.pods[0] = resizable("meek", 50, 50);
    rig.starve("meek", Some(0.6));
    (0..120).for_each(|_| assert!(rig.after(60).is_empty()));
    assert_eq!(brief(&rig.plan.refused), ["resize shop/meek reverted"]);
}

#[test]
fn a_wait_that_has_only_fallen_below_what_agents_report_is_not_called_helped() {
    let mut rig = starving();
    rig.starve("meek", Some(0.26));
    rig.after_starving();
    assert!(rig.after_measuring(None).is_empty());
    assert_eq!(rig.news().pop(), Some((Outcome::Superseded, Code::Unmeasured)));
}

#[test]
fn a_raise_is_put_back_if_the_kubelet_defers_it_or_its_agent_stays_silent() {
    for (granted, wait) in [(50, 120), (1000, 800)] {
        let mut rig = starving();
        rig.after_starving();
        (rig.pods[0], rig.nodes[0].evidence) = (resizable("meek", 1000, granted), None);
        rig.after(0);
        assert_eq!([rig.after(100), rig.after(wait - 100)], [vec![], vec!["resize meek to 50m"]]);
    }
}

#[test]
fn a_raise_stays_within_the_nodes_room_and_below_the_limit() {
    let mut crowded = starving();
    crowded.pods.push(pod("full", "a00", 3250));
    assert_eq!(crowded.after_starving(), ["resize meek to 350m"]);

    let mut limited = starving();
    let container =
        ContainerCpu { name: "app".into(), requested: 50, granted: None, limit: Some(500) };
    limited.pods[0].cpu_request = CpuRequest::Resizable(container).into();
    assert_eq!(limited.after_starving(), ["resize meek to 499m"]);

    let mut full = starving();
    full.pods.push(pod("full", "a00", 3550));
    assert!(full.after_starving().is_empty());
    assert_eq!(codes(&full.plan.refused), [Code::NoRoomToResize]);
}

#[test]
fn nothing_is_resized_unless_it_is_on_in_a_pool_that_rebalances_and_the_namespace_is_not_excluded()
{
    for yaml in [
        "",
        "remedies: {resize: true}\npools: {a: {mode: taint}}",
        "remedies: {resize: true}\npools: {a: {remedies: {resize: false}}}",
        "remedies: {resize: true}\nmoves: {excludeNamespaces: [shop]}",
    ] {
        assert!(starving().configured(yaml).after_starving().is_empty(), "{yaml}");
    }
}

#[test]
fn an_offender_is_moved_only_once_a_higher_request_has_not_helped_its_victim() {
    let mut rig = starving();
    rig.pods.push(sibling(&rig.pods[1], "a01"));
    rig.scale("hog", 2);
    breach(&mut rig.nodes[0], Cause::NoisyPod);
    let accuse = |rig: &mut Rig| {
        let offender = Offender { uid: "hog".into(), uses: [("cpu", 2000)].into_iter().collect() };
        Arc::make_mut(rig.nodes[0].evidence.as_mut().unwrap()).offenders = vec![offender];
    };
    accuse(&mut rig);
    assert_eq!(rig.after_starving(), ["resize meek to 1000m"]);
    assert!(codes(&rig.plan.refused).contains(&Code::ResizeFirst));
    rig.after_measuring(Some(0.6));
    rig.pods[0] = resizable("meek", 50, 50);
    accuse(&mut rig);
    assert_eq!([rig.after(1), rig.after(1)], [vec![], vec!["repel a00"]]);
}

#[test]
fn a_raise_is_not_called_helped_while_its_agent_could_not_name_a_stalled_pod() {
    let is_blind = |node: &mut Node| node.verdict.state = State::Unknown;
    let finds_steal = |node: &mut Node| {
        node.evidence = Some(Arc::new(Evidence { blames_the_host: true, ..Evidence::default() }));
    };
    for hide in [is_blind, finds_steal] {
        let mut rig = starving();
        rig.after_starving();
        rig.pods[0] = resizable("meek", 1000, 1000);
        rig.starve("meek", None);
        hide(&mut rig.nodes[0]);
        (0..5).for_each(|_| assert!(rig.after(60).is_empty()));
        assert_eq!(rig.news(), [(Outcome::Resized, Code::StarvedPod)]);
        assert_eq!(rig.after(600), ["resize meek to 50m"]);
    }
}
