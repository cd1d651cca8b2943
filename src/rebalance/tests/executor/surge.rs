//! `remedies.surge`.

use super::*;
use crate::rebalance::view::{Deployment, PodTerm, Volume, VolumeClaim};

fn surging(pod: Pod) -> Rig {
    let mut rig = Rig::new(vec![pod]).configured("remedies: {surge: true}");
    rig.edit_deployment(|it| it.replicas = 1);
    rig
}

fn web() -> Pod {
    pod("web", "a00", 100)
}

impl Rig {
    fn edit_deployment(&mut self, edit: impl FnOnce(&mut Deployment)) {
        let all = Arc::make_mut(self.catalogue.deployments.get_or_insert_default());
        let deployment = all.entry("shop/web".to_owned()).or_default();
        edit(deployment);
        deployment.generation += 1;
    }

    /// The rollout begins, with a second pod on `node`.
    fn roll(&mut self, node: Option<&str>) {
        self.edit_deployment(|it| (it.surge_mark, it.is_rolling_out) = (Some("web".into()), true));
        let set = Workload { uid: "web-2".into(), ..workload("web") };
        let (owner, node) = (Owner::Replicated(set.into()), node.map(Into::into));
        self.pods.push(Pod { owner, node, ready: false, ..pod("new", "", 100) });
    }
}

#[test]
fn a_single_replica_surges_past_a_budget_that_allows_no_eviction_also_across_a_restart() {
    let mut rig = surging(web());
    let mut view = ClusterView { catalogue: rig.catalogue.clone(), ..ClusterView::default() };
    add_budget(&mut view, "strict", "web", BudgetRule::MinAvailable(Amount::Pods(1)));
    rig.catalogue = view.catalogue;
    assert_eq!(rig.after_settling(), ["surge web"]);
    rig.roll(Some("a01"));
    rig.restart();
    rig.after(1);
    assert_eq!(rig.waits_after(500), Code::Starting);
    rig.pods[1].ready = true;
    rig.pods[0].terminating = true;
    assert!(rig.after(1).is_empty());
    let outcomes: Vec<_> = rig.news().into_iter().map(|(outcome, _)| outcome).collect();
    assert_eq!(outcomes, [Outcome::Surged, Outcome::Replaced]);
}

#[test]
fn a_surge_that_cannot_finish_is_undone_however_often_that_takes_and_no_eviction_follows() {
    for (node, deadline, code) in
        [(None, 120, Code::ReplacementPending), (Some("a01"), 600, Code::ReplacementUnready)]
    {
        let mut rig = surging(web());
        rig.after_settling();
        rig.roll(node);
        rig.after(0);
        rig.eviction_answer = Answer::Unknown(String::new());
        assert_eq!([rig.after(deadline - 1), rig.after(1)], [vec![], vec!["undo shop/web"]]);
        rig.restart();
        rig.eviction_answer = Answer::Done;
        assert_eq!([rig.after(0), rig.after(15)], [vec![], vec!["undo shop/web"]]);
        let [Command::UndoSurge(edit)] = &rig.commands[..] else { panic!() };
        assert_eq!((edit.from.as_deref(), edit.to.as_deref()), (Some("web"), None));
        rig.after(1);
        assert_eq!(
            rig.news(),
            [(Outcome::Undone, Code::CpuSteal), (Outcome::Stopped, code.clone())]
        );
        rig.pods.pop();
        assert!(rig.after(3000).is_empty());
        assert_eq!(codes(&rig.plan.blockers), [code]);
    }
}

#[test]
fn a_template_that_someone_else_changes_in_mid_surge_is_left_to_them() {
    let mut rig = surging(web());
    rig.after_settling();
    rig.roll(None);
    rig.after(1);
    rig.edit_deployment(|it| it.template = "another".into());
    assert!(rig.after(1).is_empty() && rig.after(3600).is_empty());
    assert_eq!(rig.news().pop(), Some((Outcome::Superseded, Code::RollingOut)));
    assert_eq!(codes(&rig.plan.blockers), [Code::RollingOut]);
}

#[test]
fn a_surge_that_an_operator_puts_back_is_not_tried_again_and_the_pod_is_evicted() {
    let mut rig = surging(web());
    assert_eq!(rig.after_settling(), ["surge web"]);
    rig.edit_deployment(|it| it.surge_mark = None);
    rig.after(1);
    assert_eq!(rig.news().pop(), Some((Outcome::Superseded, Code::Reverted)));
    rig.restart();
    assert_eq!(rig.after_settling(), ["evict web"]);
}

#[test]
fn a_pod_that_cannot_surge_is_evicted_as_before_and_the_plan_says_why() {
    let mut recreated = surging(web());
    recreated.edit_deployment(|it| it.cannot_surge = Some("has the strategy Recreate"));

    let mut with_a_disk = surging(web());
    with_a_disk.pods[0].rules.claims = vec!["shop/data".into()];
    let claim = VolumeClaim { volume: "v".into(), single_node: true };
    with_a_disk.catalogue.claims = Arc::new([("shop/data".to_owned(), claim)].into());
    with_a_disk.catalogue.volumes = Arc::new([("v".to_owned(), Volume::default())].into());

    let mut alone_in_its_zone = surging(web());
    for node in &mut alone_in_its_zone.nodes {
        node.labels = node.labels.with([("zone", "x")]).into();
    }
    alone_in_its_zone.pods[0].rules.anti_affinity = vec![PodTerm {
        pods: having("app", "web"),
        namespaces: vec!["shop".into()],
        topology_key: "zone".into(),
        ..PodTerm::default()
    }];

    for (mut rig, words) in [
        (recreated, "Recreate"),
        (with_a_disk, "shop/data cannot be shared"),
        (alone_in_its_zone, "no second pod fits"),
    ] {
        assert_eq!(rig.after_settling(), ["evict web"]);
        assert!(rig.plan.steps[1].reason.contains(words), "{:?}", rig.plan.steps);
    }
}

#[test]
fn nothing_is_evicted_while_it_is_not_known_whether_a_pod_could_surge() {
    let mut rig = surging(web());
    rig.catalogue.deployments = None;
    assert!(rig.after_settling().is_empty());
    assert_eq!(codes(&rig.plan.refused), [Code::Unevaluated]);
}

#[test]
fn a_surge_that_the_view_never_showed_is_undone_and_its_workload_is_not_blamed() {
    let mut rig = surging(web());
    rig.after_settling();
    rig.after(0);
    assert_eq!(rig.after(120), ["undo shop/web"]);
    rig.after(1);
    assert_eq!(rig.news().pop(), Some((Outcome::Deferred, Code::Unconfirmed)));
}
