//! `partywall demo`, from the outside.

use crate::support::{
    eventually,
    process::{Finish, Running, http_get, partywall},
    wait_until,
};

const HURT: &str = "demo-games-2";

#[test]
fn a_made_up_node_is_hurt_quarantined_drained_and_released() {
    let args = ["demo", "--stay", "--listen=127.0.0.1:0", "--grpc-listen=127.0.0.1:0"];
    let mut demo = Running::start(&mut partywall(&args));
    let after = |marker: &str| {
        eventually(marker, || {
            Some(demo.output().split_once(marker)?.1.split_once(['/', '\n'])?.0.to_owned())
        })
    };
    let (page, grpc) = (after("http://"), after("status --aggregator "));
    let ask = |args: &[&str]| partywall(&[args, &["--aggregator", &grpc]].concat()).succeeds();

    wait_until("the drain", || demo.output().contains("$ partywall explain"));
    let views = [ask(&["status"]), ask(&["explain", HURT]), http_get(&page, "/").1];
    for view in &views {
        let has_all = ["made up", HURT, "cpu-steal"].iter().all(|part| view.contains(part));
        assert!(has_all, "{view}");
    }
    assert!(views[1].contains("done: quarantine") && views[1].contains("replaced"), "{}", views[1]);
    assert!(views[1].contains("Nothing is left to move"), "{}", views[1]);
    assert!(!views[1].contains("Blind to"), "{}", views[1]);

    wait_until("the release", || demo.output().matches("$ partywall status").count() == 2);
    assert!(!ask(&["status"]).contains("NoSchedule"));
    assert!(demo.terminate().success());
}
