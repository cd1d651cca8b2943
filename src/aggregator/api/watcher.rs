//! One `Watch` call: a snapshot or what was missed, and then each change.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use tokio::sync::watch;
use tonic::Status;

use crate::{
    aggregator::{
        Hub,
        hub::{Change, Expired},
        state::NodeState,
    },
    rebalance::Plan,
    rpc::{
        v1::{self, watch_response::Item},
        wire::Twin,
    },
};

const FELL_BEHIND: &str = "this consumer fell behind; watch again";
const MUST_LIST: &str = "that cursor is too old, or of another replica; watch again without it";

pub(crate) struct Watcher {
    hub: Arc<Hub>,
    filter: Filter,
    has_grown: watch::Receiver<()>,
    stage: Stage,
    position: u64,
    /// So that a run of changes to the plan is sent as one.
    last_plan: Option<Arc<Plan>>,
}

enum Stage {
    /// With the request's `deeds_after`.
    Starting(Option<u64>),
    Listing(VecDeque<Item>, v1::Synced),
    /// Up to this position.
    CatchingUp(u64, v1::Synced),
    Following,
}

impl Watcher {
    pub(crate) fn new(hub: Arc<Hub>, request: v1::WatchRequest) -> Result<Self, Status> {
        let v1::WatchRequest { pools, nodes, resume_from, deeds_after } = request;
        let mut watcher = Self {
            filter: Filter::new(pools, nodes),
            has_grown: hub.feed.subscribe(),
            stage: Stage::Starting(deeds_after),
            position: 0,
            last_plan: None,
            hub,
        };
        if !resume_from.is_empty() {
            watcher.resume(&resume_from).map_err(|Expired| Status::out_of_range(MUST_LIST))?;
        }
        Ok(watcher)
    }

    fn resume(&mut self, cursor: &str) -> Result<(), Expired> {
        let feed = &self.hub.feed;
        self.position = feed.position_of(cursor)?;
        self.filter.assume_told_of(feed.nodes_at(self.position)?);
        let present = feed.present(None);
        self.stage = Stage::CatchingUp(present.position, present.synced);
        Ok(())
    }

    pub(crate) async fn next(&mut self) -> Result<v1::WatchResponse, Status> {
        loop {
            let item = self.next_of_all().await?;
            if let Some(item) = item.and_then(|item| self.filter.pass(item)) {
                let is_listing = matches!(self.stage, Stage::Listing(..));
                let cursor =
                    if is_listing { String::new() } else { self.hub.feed.cursor(self.position) };
                return Ok(v1::WatchResponse { item: Some(item), cursor });
            }
        }
    }

    /// `None` for a turn that has nothing to send.
    async fn next_of_all(&mut self) -> Result<Option<Item>, Status> {
        let synced = match &mut self.stage {
            &mut Stage::Starting(deeds_after) => {
                // A replica that has just started would show every node as unknown.
                self.hub.first_reports().await;
                self.take_a_snapshot(deeds_after);
                return Ok(None);
            }
            Stage::Listing(items, _) if !items.is_empty() => return Ok(items.pop_front()),
            Stage::CatchingUp(end, _) if self.position < *end => return self.next_change().await,
            Stage::Following => return self.next_change().await,
            Stage::Listing(_, synced) | Stage::CatchingUp(_, synced) => *synced,
        };
        self.stage = Stage::Following;
        Ok(Some(Item::Synced(synced)))
    }

    fn take_a_snapshot(&mut self, deeds_after: Option<u64>) {
        // The position is taken first, so that nothing can fall between the two.
        let present = self.hub.feed.present(deeds_after);
        let nodes =
            self.hub.each_node(NodeState::summary).into_iter().map(v1::Node::of).map(Item::Node);
        let deeds = present.actions.into_iter().map(Item::Deed);
        self.position = present.position;
        self.stage =
            Stage::Listing(nodes.chain(self.plan()).chain(deeds).collect(), present.synced);
    }

    async fn next_change(&mut self) -> Result<Option<Item>, Status> {
        let change = self.hub.feed.change_at(self.position);
        let Some(change) = change.map_err(|Expired| Status::resource_exhausted(FELL_BEHIND))?
        else {
            // The hub holds the sender.
            let _ = self.has_grown.changed().await;
            return Ok(None);
        };
        self.position += 1;
        let hub = &self.hub;
        Ok(match change {
            Change::Item(item) => Some(Arc::unwrap_or_clone(item)),
            Change::LargeNode(name) => hub.with_node(&name, |it, _| {
                Item::Node(v1::Node::of(it.summary(&hub.policy(), hub.now())))
            }),
            Change::Plan => self.plan(),
        })
    }

    fn plan(&mut self) -> Option<Item> {
        let plan = self.hub.plan()?;
        let earlier = self.last_plan.replace(Arc::clone(&plan));
        let is_new = earlier.is_none_or(|it| !Arc::ptr_eq(&it, &plan));
        is_new.then(|| Item::Plan(v1::Plan::of(Arc::unwrap_or_clone(plan))))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Filter {
    pools: BTreeSet<String>,
    nodes: BTreeSet<String>,
    /// The nodes that the consumer has been told of, with their pools.
    told: BTreeMap<String, String>,
    plan: Option<v1::Plan>,
}

impl Filter {
    pub(crate) fn new(pools: Vec<String>, nodes: Vec<String>) -> Self {
        Self {
            pools: BTreeSet::from_iter(pools),
            nodes: BTreeSet::from_iter(nodes),
            ..<_>::default()
        }
    }

    /// For a consumer that resumes. `nodes` are all that there were, with their pools.
    pub(crate) fn assume_told_of(&mut self, mut nodes: BTreeMap<String, String>) {
        nodes.retain(|name, pool| allows(&self.pools, pool) && allows(&self.nodes, name));
        self.told = nodes;
    }

    pub(crate) fn pass(&mut self, item: Item) -> Option<Item> {
        if self.pools.is_empty() && self.nodes.is_empty() {
            return Some(item);
        }
        match item {
            Item::Node(node)
                if allows(&self.pools, &node.pool) && allows(&self.nodes, &node.name) =>
            {
                self.told.insert(node.name.clone(), node.pool.clone());
                Some(Item::Node(node))
            }
            Item::Node(v1::Node { name, .. }) | Item::RemovedNode(name) => {
                self.told.remove(&name).map(|_| Item::RemovedNode(name))
            }
            Item::Plan(mut plan) => {
                plan.steps.retain(|step| self.concerns(step));
                plan.refused.retain(|step| self.concerns(step));
                plan.blockers.retain(|step| self.concerns(step));
                if self.plan.as_ref() == Some(&plan) {
                    return None;
                }
                self.plan = Some(plan.clone());
                Some(Item::Plan(plan))
            }
            Item::Deed(deed) => self.concerns(deed.step.as_ref()?).then_some(Item::Deed(deed)),
            Item::Synced(_) => Some(item),
        }
    }

    fn concerns(&self, step: &v1::Step) -> bool {
        match (&step.node, &step.pool) {
            (Some(node), _) => {
                [node].into_iter().chain(&step.to).any(|it| self.told.contains_key(it))
            }
            (None, Some(pool)) if self.nodes.is_empty() => self.pools.contains(pool),
            (None, Some(pool)) => self.told.values().any(|its| its == pool),
            (None, None) => true,
        }
    }
}

fn allows(names: &BTreeSet<String>, name: &str) -> bool {
    names.is_empty() || names.contains(name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{cluster::Update, config::Config, rebalance::view::Node};

    fn hub() -> Arc<Hub> {
        let hub = Arc::new(Hub::new(&Config::default()));
        hub.feed.publish_plan(&<_>::default());
        ["a", "b"].into_iter().for_each(|name| put(&hub, name, "p"));
        hub
    }

    fn put(hub: &Hub, name: &str, pool: &str) {
        let node = Node { name: name.into(), pool: pool.into(), ..Node::default() };
        hub.update_nodes(hub.now(), Update::Set(name.into(), node));
    }

    fn deed(serial: u64) -> v1::Deed {
        v1::Deed { serial, step: Some(<_>::default()), ..<_>::default() }
    }

    /// Of pool `p`, with the last cursor.
    async fn until_synced(
        hub: &Arc<Hub>,
        resume_from: &str,
        deeds_after: Option<u64>,
    ) -> (String, String) {
        let (pools, resume_from) = (vec!["p".into()], resume_from.into());
        let request = v1::WatchRequest { pools, nodes: vec![], resume_from, deeds_after };
        let (mut watcher, mut said) =
            (Watcher::new(Arc::clone(hub), request).unwrap(), String::new());
        loop {
            let v1::WatchResponse { item, cursor } = watcher.next().await.unwrap();
            let word = match item.unwrap() {
                Item::Node(node) => format!("{} ", node.name),
                Item::RemovedNode(name) => format!("-{name} "),
                Item::Deed(deed) => format!("{} ", deed.serial),
                Item::Plan(_) => "plan ".into(),
                Item::Synced(it) => {
                    return (said + if it.deeds_missing { "gap" } else { "end" }, cursor);
                }
            };
            said += &word;
        }
    }

    #[tokio::test]
    async fn a_resumed_watch_gets_what_it_missed_and_loses_a_node_that_left_its_pool() {
        let hub = hub();
        let (listed, cursor) = until_synced(&hub, "", None).await;
        put(&hub, "a", "q");
        put(&hub, "c", "q");
        hub.feed.publish_action(deed(4));
        put(&hub, "d", "p");
        assert_eq!(
            [listed, until_synced(&hub, &cursor, None).await.0],
            ["a b plan end", "-a 4 d end"]
        );
    }

    #[tokio::test]
    async fn a_cursor_that_is_foreign_or_too_old_is_refused() {
        let (hub, other) = (hub(), hub());
        let (_, resume_from) = until_synced(&hub, "", None).await;
        let request = v1::WatchRequest { resume_from, ..<_>::default() };
        let refusal = |hub: &Arc<Hub>| {
            Watcher::new(Arc::clone(hub), request.clone()).err().map(|it| it.code())
        };
        (0..8192).for_each(|serial| hub.feed.publish_action(deed(serial)));
        assert_eq!([refusal(&hub), refusal(&other)], [None, Some(tonic::Code::OutOfRange)]);
        put(&hub, "c", "p");
        assert_eq!(refusal(&hub), Some(tonic::Code::OutOfRange));
    }

    #[tokio::test]
    async fn a_new_list_has_the_deeds_that_were_missed_or_says_that_some_are_lost() {
        let hub = hub();
        hub.feed.recall_actions([7, 9].map(deed).into_iter(), 6);
        assert_eq!(until_synced(&hub, "", Some(7)).await.0, "a b plan 9 end");
        assert_eq!(until_synced(&hub, "", Some(5)).await.0, "a b plan 7 9 gap");
    }

    fn node(name: &str, pool: &str) -> Item {
        Item::Node(v1::Node { name: name.into(), pool: pool.into(), ..v1::Node::default() })
    }

    fn plan(places: &[[&str; 2]]) -> Item {
        let step = |place: &[&str; 2]| {
            let [pool, node] = place.map(|it| (!it.is_empty()).then(|| it.to_owned()));
            v1::Step { pool, node, ..v1::Step::default() }
        };
        Item::Plan(v1::Plan { steps: places.iter().map(step).collect(), ..v1::Plan::default() })
    }

    #[test]
    fn a_node_that_leaves_the_pool_is_removed_and_one_that_was_never_sent_is_not() {
        let mut filter = Filter::new(vec!["p".into()], vec![]);
        let removed = |name: &str| Item::RemovedNode(name.into());
        let items = [node("a", "p"), node("b", "q"), node("a", "q"), removed("a"), removed("b")];
        let passed: Vec<_> = items.into_iter().filter_map(|item| filter.pass(item)).collect();
        assert_eq!(passed, [node("a", "p"), removed("a")]);
    }

    #[test]
    fn the_plan_is_cut_down_and_sent_only_when_that_part_changes() {
        let mut filter = Filter::new(vec![], vec!["a".into()]);
        filter.pass(node("a", "p"));
        let own = [["p", "a"], ["p", ""], ["", ""]];
        let whole = plan(&[&own[..], &[["p", "b"], ["q", ""]]].concat());
        assert_eq!([filter.pass(whole), filter.pass(plan(&own))], [Some(plan(&own)), None]);
    }
}
