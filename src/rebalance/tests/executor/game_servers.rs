use super::*;

fn fleet(ready: usize) -> Vec<Pod> {
    let mut servers: Vec<_> =
        (0..ready).map(|at| server(&format!("s{at:02}"), "a00", "Ready")).collect();
    for server in servers.iter_mut().filter_map(|pod| pod.server.as_mut()) {
        server.cause_label = Some("cpu-steal".into());
    }
    servers
}

#[test]
fn a_fleet_retires_a_quarter_of_its_ready_servers_at_once_and_never_the_last() {
    let at_once = |ready: usize| {
        let mut rig = Rig::new(fleet(ready));
        rig.after(0);
        let mut retired = 0;
        for seconds in [300, 61, 61, 61, 61] {
            if !rig.after(seconds).is_empty() {
                retired += 1;
                rig.pods.remove(0);
                let replacement = server(&format!("new{retired}"), "a01", "Starting");
                rig.pods.push(Pod { created: retired, ..replacement });
            }
        }
        retired
    };
    assert_eq!([1, 2, 8, 30].map(at_once), [0, 1, 2, 3]);
}

#[test]
fn a_server_that_is_allocated_just_before_the_call_is_no_failure_of_its_fleet() {
    let mut rig = Rig::new(fleet(12));
    rig.eviction_answer = Answer::Outdated;
    assert_eq!(rig.after_settling(), ["evict s00"]);
    for at in 1..10 {
        rig.pods[at - 1].server.as_mut().unwrap().state = "Allocated".into();
        rig.after(0);
        assert_eq!(rig.after(1), [format!("evict s0{at}")]);
    }
    assert!(rig.plan.blockers.is_empty());
}

#[test]
fn the_servers_of_a_breached_node_are_labelled_until_it_recovers() {
    let mut rig = Rig::new(vec![server("bad", "a00", "Ready"), server("good", "a01", "Ready")]);
    rig.policy = policy("mode: taint");
    rig.restart();
    assert_eq!([rig.after(0), rig.after(1)], [vec!["label bad cpu-steal"], vec![]]);
    let server = rig.pods[0].server.as_mut().unwrap();
    (server.cause_label, server.version) = (Some("cpu-steal".into()), "2".into());
    recover(&mut rig.nodes[0]);
    assert_eq!(rig.after(1), ["release a00", "label bad -"]);
}
