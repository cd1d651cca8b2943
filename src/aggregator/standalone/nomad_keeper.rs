//! Keeps Nomad's nodes in step with the quarantines, and the hosts in step with Nomad.

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    time::Duration,
};

use anyhow::{Result, anyhow};
use tokio::time::{Instant, sleep};

use super::{
    Standalone,
    files::{Holds, VERSION},
    presence::NomadStanding,
};
use crate::{
    aggregator::Hub,
    model::{Code, Refusal},
    nomad::{Call, CallError, DrainResult, Hold, Nomad, NomadNode, Wanted},
    rebalance::{Action, view::BackendError},
};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Also how soon a call that has failed is made again.
const LIST_EVERY: Duration = Duration::from_secs(5);
/// A trial takes Nomad's planner, once for each job.
const TRY_A_DRAIN_EVERY: Duration = Duration::from_secs(15);
/// Ineligible and then drained takes two.
const MOST_CALLS_IN_A_ROW: usize = 3;

pub(super) struct NomadKeeper<'a> {
    standalone: &'a Standalone,
    hub: &'a Hub,
    nomad: &'a Nomad,
    holds: Holds,
    /// By host, as last read. A name stays in Nomad after its machine has gone.
    nodes: BTreeMap<String, Vec<NomadNode>>,
    /// By host: what it was last brought to, and its index then.
    settled: BTreeMap<String, (Wanted, u64)>,
    /// By host: why it is not drained, and when that was found.
    undrainable: BTreeMap<String, (String, Instant)>,
    troubles: BTreeMap<Option<String>, Refusal>,
}

impl<'a> NomadKeeper<'a> {
    pub(super) fn new(
        standalone: &'a Standalone,
        hub: &'a Hub,
        nomad: &'a Nomad,
        holds: Holds,
    ) -> Self {
        let (nodes, settled, undrainable, troubles) = <_>::default();
        Self { standalone, hub, nomad, holds, nodes, settled, undrainable, troubles }
    }

    pub(super) async fn keep_running(mut self) -> Infallible {
        self.hub.first_plan().await;
        let mut next_list = Instant::now();
        loop {
            if next_list <= Instant::now() {
                self.list().await;
                self.follow_drains().await;
                next_list = Instant::now() + LIST_EVERY;
            }
            if !self.troubles.contains_key(&None) {
                self.settle_all().await;
            }
            self.publish();
            sleep(LOOK_EVERY).await;
        }
    }

    async fn list(&mut self) {
        let was_away = self.troubles.contains_key(&None);
        self.troubles.clear();
        match self.nomad.nodes().await {
            Ok(nodes) => {
                let hosts = &self.standalone.state().hosts;
                self.nodes = by_host(nodes, |name| hosts.contains(name));
            }
            Err(error) => {
                if !was_away {
                    tracing::warn!("cannot list Nomad's nodes; will retry: {error:#}");
                }
                let reason =
                    format!("Nomad's nodes cannot be listed ({error:#}), so none is changed.");
                self.troubles.insert(None, Refusal::new(Code::NomadUnreachable, reason));
            }
        }
    }

    /// A drain has ended when its services run again, and not when its node is empty.
    async fn follow_drains(&mut self) {
        let drained = self.holds.hosts.iter().filter(|(host, hold)| {
            !hold.services.is_empty()
                && self.node_of(host).is_some_and(|it| hold.has_the_last_drain(it))
        });
        for host in drained.map(|(host, _)| host.clone()).collect::<Vec<_>>() {
            let Some(hold) = self.holds.hosts.get_mut(&host) else { continue };
            match self.nomad.result_of_a_drain(&hold.node_id, &hold.services).await {
                Ok(DrainResult::Underway) => hold.stranded = None,
                Ok(DrainResult::Moved) => (hold.services, hold.stranded) = (Vec::new(), None),
                Ok(DrainResult::Stranded(which)) => hold.stranded = Some(which),
                Err(error) => {
                    let reason = format!("What came of its drain cannot be read: {error:#}.");
                    self.troubles.insert(Some(host), Refusal::new(Code::NomadFailed, reason));
                }
            }
        }
    }

    /// Returns whether the node may be drained.
    async fn try_a_drain(&mut self, host: &str, node: &NomadNode) -> bool {
        let competes = |other: &&NomadNode| {
            other.drain
                && (&other.datacenter, &other.node_pool) == (&node.datacenter, &node.node_pool)
        };
        let draining = self.nodes.values().flatten().filter(competes).map(|it| it.id.clone());
        let why = match self.nomad.try_a_drain(node, &draining.collect::<Vec<_>>()).await {
            Ok(Ok(services)) => {
                self.undrainable.remove(host);
                self.holds.hosts.entry(host.to_owned()).and_modify(|hold| hold.services = services);
                return true;
            }
            Ok(Err(why)) => why,
            Err(error) => format!(
                "Nomad cannot be asked whether its services fit elsewhere ({error:#}). That takes \
                 read-job and submit-job in namespace \"*\"."
            ),
        };
        let reason = format!("It is not drained, since that could stop a service for good. {why}");
        if self.undrainable.insert(host.to_owned(), (reason, Instant::now())).is_none() {
            tracing::warn!(node = host, why, "it stays ineligible, and is not drained");
        }
        false
    }

    /// The one that is ready, or else the only one.
    fn node_of(&self, host: &str) -> Option<&NomadNode> {
        let all = self.nodes.get(host)?;
        match all.iter().filter(|node| node.is_ready()).collect::<Vec<_>>()[..] {
            [ready] => Some(ready),
            _ if all.len() == 1 => all.first(),
            _ => None,
        }
    }

    fn wanted(&self) -> BTreeMap<String, Wanted> {
        let plan = self.hub.plan().unwrap_or_default();
        let drains = plan.steps.iter().filter(|step| step.action == Action::Drain);
        let due = drains.filter(|step| matches!(step.waits, None | Some(Code::CannotPlace)));
        let due: BTreeSet<_> = due.filter_map(|step| step.node.as_ref()).collect();
        let held = self.holds.hosts.keys().map(|host| (host.clone(), Wanted::Released));
        let mut wanted: BTreeMap<_, _> = held.collect();
        for node in self.standalone.state().hosts.quarantined(self.hub) {
            let drains =
                due.contains(&node.name) && self.hub.policy().of_pool(&node.pool).moves_pods();
            wanted.insert(node.name, if drains { Wanted::Drained } else { Wanted::Ineligible });
        }
        wanted
    }

    async fn settle_all(&mut self) {
        let mut wanted = self.wanted();
        self.undrainable.retain(|host, _| wanted.get(host) == Some(&Wanted::Drained));
        for (host, (_, tried)) in &self.undrainable {
            if tried.elapsed() < TRY_A_DRAIN_EVERY {
                wanted.insert(host.clone(), Wanted::Ineligible);
            }
        }
        let mut all = Vec::from_iter(wanted);
        // So that no more nodes are ineligible at once than the budget allows.
        all.sort_by_key(|(_, wanted)| *wanted != Wanted::Released);
        for (host, wanted) in all {
            let listed = self.node_of(&host).map(|node| (wanted, node.modify_index));
            let is_settled = listed.is_some() && listed == self.settled.get(&host).copied();
            if is_settled || self.troubles.contains_key(&Some(host.clone())) {
                continue;
            }
            self.settled.remove(&host);
            let id = self.node_of(&host).map(|node| node.id.clone());
            let held = self.holds.hosts.get(&host).map(|hold| hold.node_id.clone());
            let (result, code) = match (held, id) {
                // It has joined Nomad anew. The new node's turn comes next.
                (Some(held), Some(id)) if held != id => {
                    (self.settle(&host, &held, Wanted::Released).await, Code::NomadFailed)
                }
                (Some(id), _) | (None, Some(id)) => {
                    (self.settle(&host, &id, wanted).await, Code::NomadFailed)
                }
                (None, None) => {
                    (Err(anyhow!("no node has that name, or several do")), Code::NotInNomad)
                }
            };
            if let Err(error) = result {
                tracing::warn!(node = host, "cannot change it in Nomad; will retry: {error:#}");
                let why =
                    Refusal::new(code, format!("{host} cannot be changed in Nomad: {error:#}."));
                self.troubles.insert(Some(host), why);
            }
        }
        // A hold that is left in the file does no harm: the node's events show that it is over.
        let _ = self.save().await;
    }

    /// The node is read afresh before each call.
    async fn settle(&mut self, host: &str, id: &str, wanted: Wanted) -> Result<()> {
        for _ in 0..=MOST_CALLS_IN_A_ROW {
            let node = match self.nomad.node(id).await {
                Err(CallError::NotFound) => {
                    self.holds.hosts.remove(host);
                    self.nodes.values_mut().for_each(|all| all.retain(|node| node.id != id));
                    return Ok(());
                }
                read => read?,
            };
            let is_new = !self.holds.hosts.contains_key(host);
            let hold =
                self.holds.hosts.entry(host.to_owned()).or_insert_with(|| Hold::begin(&node));
            hold.observe(&node);
            let (call, hold, index) =
                (hold.next_call(wanted, &node), hold.clone(), node.modify_index);
            self.remember(host, node.clone());
            match call {
                Some(Call::Drain) if !self.try_a_drain(host, &node).await => break,
                Some(call) => self.call(host, call, &hold, is_new).await?,
                None if wanted == Wanted::Released => {
                    self.holds.hosts.remove(host);
                    break;
                }
                None => {
                    if wanted == Wanted::Drained {
                        self.undrainable.remove(host);
                    }
                    self.settled.insert(host.to_owned(), (wanted, index));
                    break;
                }
            }
        }
        Ok(())
    }

    async fn call(&mut self, host: &str, call: Call, hold: &Hold, is_new: bool) -> Result<()> {
        let stored = match call {
            Call::MakeIneligible | Call::Drain => self.save().await.map_err(CallError::Refused),
            Call::MakeEligible | Call::CancelDrain => Ok(()),
        };
        let result = match stored {
            Ok(()) => self.nomad.call(call, hold).await,
            Err(error) => Err(error),
        };
        match &result {
            Ok(true) => tracing::info!(node = host, ?call, "changed it in Nomad"),
            Err(CallError::Unknown(_)) => {}
            // If it is ineligible now or later, that is someone else's doing.
            Ok(false) | Err(CallError::Refused(_) | CallError::NotFound) => {
                if is_new {
                    self.holds.hosts.remove(host);
                }
            }
        }
        Ok(result.map(drop)?)
    }

    async fn save(&self) -> Result<()> {
        self.standalone.files.holds.replace_json(&self.holds, VERSION).await
    }

    fn remember(&mut self, host: &str, node: NomadNode) {
        let namesakes = self.nodes.entry(host.to_owned()).or_default();
        namesakes.retain(|other| other.id != node.id);
        namesakes.push(node);
    }

    fn publish(&self) {
        let standing = |host: &str| {
            let node = self.node_of(host)?;
            let hold = self.holds.hosts.get(host).filter(|hold| hold.node_id == node.id);
            Some(NomadStanding {
                is_down: !node.is_ready(),
                is_cordoned: !node.is_eligible() && !hold.is_some_and(|it| it.keeps_closed(node)),
                progress: hold.and_then(|hold| hold.progress(node)),
            })
        };
        {
            let state = &mut *self.standalone.state();
            for host in state.hosts.names().cloned().collect::<Vec<_>>() {
                state.hosts.set_standing(self.hub, &host, standing(&host));
            }
            let troubles = self.troubles.clone().into_iter();
            state.in_nomad = troubles.map(|(node, why)| BackendError { node, why }).collect();
            let undrainable =
                self.undrainable.iter().map(|(host, (why, _))| (host, Code::CannotPlace, why));
            let holds = self.holds.hosts.iter();
            let stranded =
                holds.filter_map(|(host, it)| Some((host, Code::NotPlaced, it.stranded.as_ref()?)));
            for (host, code, why) in undrainable.chain(stranded) {
                state
                    .in_nomad
                    .push(BackendError { node: Some(host.clone()), why: Refusal::new(code, why) });
            }
        }
        self.standalone.publish_troubles(self.hub);
    }
}

/// Nomad names a client by its full host name, and an agent often has the short one.
fn by_host(
    nodes: Vec<NomadNode>,
    is_a_host: impl Fn(&str) -> bool,
) -> BTreeMap<String, Vec<NomadNode>> {
    let names: BTreeSet<_> = nodes.iter().map(|node| node.name.to_lowercase()).collect();
    let mut by_host = BTreeMap::<_, Vec<_>>::new();
    for node in nodes {
        let full = node.name.to_lowercase();
        let short = full.split('.').next().unwrap_or_default();
        let goes_by_its_short_name = !is_a_host(&full) && !names.contains(short);
        let host = if goes_by_its_short_name { short } else { &full };
        by_host.entry(host.to_owned()).or_default().push(node);
    }
    by_host
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_name_finds_its_client_unless_another_has_a_better_claim() {
        let names = ["A.example.com", "b", "b.example.com", "c.example.com"];
        let node = |name: &str| {
            let mut node = NomadNode::default();
            node.name = name.into();
            node
        };
        let found = by_host(names.map(node).into(), |host| host == "c.example.com");
        assert_eq!(found.keys().collect::<Vec<_>>(), ["a", "b", "b.example.com", "c.example.com"]);
    }
}
