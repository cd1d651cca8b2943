use super::*;

const SWITCHES_A_SECOND: u64 = 2000;

/// A disk that works, and steal that is reported.
fn on_time() -> Rates {
    let mut rates = Rates { cpu: cpus(&[(4, 0.5, 0.0)]).cpu, ..on_disk(reads(200.0, 4.0, 0.5)) };
    rates.cpu.context_switches = Some(SWITCHES_A_SECOND);
    Rates { span: Duration::from_secs(1), delay: Some(Duration::ZERO), ..rates }
}

impl Node {
    fn working() -> Self {
        let mut node = Self::new();
        node.pass(200, &on_time());
        node
    }

    /// A sample that is late. The time is booked as steal, and the disk's requests took as long.
    fn late_by(&mut self, seconds: u64, seconds_of_work: u64) {
        let (delay, span) = (Duration::from_secs(seconds), seconds as f64 + 1.0);
        let stalled =
            IoWork { span, read_time: 4.0 * span, busy_time: span, ..reads(200.0, 4.0, 0.5) };
        let mut rates = Rates { cpu: cpus(&[(4, 0.1, 0.8)]).cpu, ..on_disk(stalled) };
        rates.cpu.context_switches = Some(seconds_of_work * SWITCHES_A_SECOND);
        self.now = self.now + delay;
        self.second(&Rates { span: delay + Duration::from_secs(1), delay: Some(delay), ..rates });
    }

    fn lost(&self) -> Vec<(Cause, f64)> {
        self.monitor.status().lost_seconds.iter().map(|it| (*it.0, it.1.round())).collect()
    }
}

#[test]
fn one_pause_of_any_length_is_counted_and_marks_nothing() {
    for seconds in [2, 5, 30, 300] {
        let mut node = Node::working();
        node.late_by(seconds, 1);
        assert_eq!(node.pass(1, &on_time()), ["host-pauses cpu"]);
        assert!(node.finding(Cause::HostPauses).message.contains(&format!("about {seconds}.5 s")));
        for _ in 0..200 {
            assert!(node.second(&on_time()).iter().all(|it| it.cause == Cause::HostPauses));
            assert_eq!(node.state(), State::Ok);
        }
        let status = node.monitor.status();
        assert_eq!((status.pauses.count, status.report.findings.len()), (1, 0));
        assert!(
            matches!(node.lost()[..], [(Cause::HostPauses, lost)] if lost as u64 - seconds <= 1)
        );
    }
}

#[test]
fn an_agent_that_alone_was_held_up_has_seen_no_pause() {
    let mut node = Node::working();
    node.late_by(5, 5);
    assert_eq!(node.monitor.status().pauses.count, 0);
}

#[test]
fn pauses_that_recur_are_a_breach_of_their_own_until_they_end() {
    let mut node = Node::working();
    for _ in 0..8 {
        node.late_by(2, 1);
        assert_eq!(node.pass(7, &on_time()), ["host-pauses cpu"]);
    }
    let episode = node.monitor.status().report.verdict.episode.clone().unwrap();
    assert_eq!((node.state(), episode.cause), (State::Breached, Cause::HostPauses));
    assert_eq!(node.lost(), [(Cause::HostPauses, 20.0)]);
    node.pass(450, &on_time());
    assert_eq!(node.state(), State::Ok);
}

#[test]
fn a_short_pause_every_minute_costs_too_little() {
    let mut node = Node::working();
    for _ in 0..30 {
        node.late_by(1, 1);
        node.pass(58, &on_time());
        assert_eq!(node.state(), State::Ok);
    }
}
