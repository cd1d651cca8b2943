//! Agones allocates with no regard for taints. So a breached node's `GameServer`s get a label, by
//! which an allocation can prefer others.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    config::Policy,
    model::{Code, Directive, Moment, Refusal, marks::BY_HAND},
    rebalance::{
        Answer, Command,
        view::{ClusterIndex, Node, Pod},
    },
};

const MOST_IN_A_ROUND: usize = 32;
const AFTER_A_FAILURE: Duration = Duration::from_secs(15);

#[derive(Debug, Default)]
pub(super) struct GameServerLabels {
    /// By UID, the version at which a server was patched. The view has yet to show that.
    patched: BTreeMap<String, String>,
    /// With when to try again. Rights are missing for all servers or for none.
    failure: Option<(String, Moment)>,
    /// Where to begin, so that a server which cannot be patched does not hold up the rest.
    turn: usize,
}

impl GameServerLabels {
    pub(super) fn commands(
        &mut self,
        now: Moment,
        cluster: &ClusterIndex,
        policy: &Policy,
    ) -> Vec<Command> {
        let (mut commands, mut patched) = (Vec::new(), BTreeMap::new());
        for pod in &cluster.view.pods {
            let Some(server) = &pod.server else { continue };
            let node = cluster.node_of(pod).filter(|node| !policy.leaves_unmarked(&node.pool));
            let cause = node.and_then(label_for);
            if server.cause_label == cause || pod.is_leaving() {
                continue;
            }
            if self.patched.get(&server.uid) == Some(&server.version) {
                patched.insert(server.uid.clone(), server.version.clone());
            } else {
                commands.push(Command::LabelGameServer { pod: pod.clone(), cause });
            }
        }
        self.patched = patched;
        if commands.is_empty() {
            self.failure = None;
        } else if self.failure.as_ref().is_some_and(|(_, retry_at)| now < *retry_at) {
            commands.clear();
        } else {
            let first = self.turn % commands.len();
            commands.rotate_left(first);
            commands.truncate(MOST_IN_A_ROUND);
        }
        commands
    }

    /// Returns whether the next server is worth trying.
    pub(super) fn handle_answer(&mut self, now: Moment, pod: &Pod, answer: &Answer) -> bool {
        let error = match answer {
            Answer::Denied(why) => why.reason.clone(),
            Answer::Unknown(error) => format!("The call failed: {error}."),
            Answer::Done | Answer::Saved(_) | Answer::Outdated => {
                self.patched
                    .extend(pod.server.iter().map(|it| (it.uid.clone(), it.version.clone())));
                self.failure = None;
                return true;
            }
        };
        self.failure = Some((error, now + AFTER_A_FAILURE));
        self.turn = self.turn.wrapping_add(1);
        false
    }

    pub(super) fn failure(&self) -> Option<Refusal> {
        let (error, _) = self.failure.as_ref()?;
        let reason =
            format!("A GameServer cannot be labelled, so players may get a bad node. {error}");
        Some(Refusal::new(Code::GameServerUnwritable, reason))
    }
}

fn label_for(node: &Node) -> Option<String> {
    if node.is_quarantined_by_hand() {
        return Some(node.cause().map_or(BY_HAND.to_owned(), |cause| cause.to_string()));
    }
    let is_meant_to_take_work = node.paused || node.directive == Some(Directive::Withhold);
    if !node.verdict.state.is_breached() || is_meant_to_take_work {
        return None;
    }
    Some(node.cause().map_or("unknown".to_owned(), |cause| cause.to_string()))
}
