//! Plans whenever something has changed, and gives each Node the directive that the plan has for it.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use anyhow::{Context, Result};
use tokio::time::{Instant, sleep, timeout};

use super::Hub;
use crate::{
    cluster::{Cluster, WriteError},
    config::{Config, Mode},
    model::Directive,
    rebalance::{self, Plan, plan::Scope, view::Node},
};

/// Also how late silence is noticed, and how soon a failed write is tried again.
const AT_LEAST_EVERY: Duration = Duration::from_secs(5);
const SHORTEST_REST: Duration = Duration::from_millis(100);

/// A write that the watch has not shown yet. It is guarded by `version`, so while the Node is
/// still at that version it may have succeeded, and once the Node moves on we see whether it did.
#[derive(Debug)]
struct Unseen {
    version: String,
    directive: Option<Directive>,
    /// The API server has answered, so sending it again would only conflict.
    answered: bool,
}

pub(super) async fn keep_planning(
    hub: &Hub,
    config: &Config,
    cluster: Option<&Cluster>,
) -> Result<Infallible> {
    let mut unseen = BTreeMap::new();
    loop {
        let _ = timeout(AT_LEAST_EVERY, hub.plan_is_stale.notified()).await;
        hub.notice_silence();
        let started = Instant::now();
        let Some(mut view) = hub.view() else { continue };
        let watched: Vec<_> = view.nodes.iter().map(|node| node.directive.clone()).collect();
        assume_unseen_grants(&mut view.nodes, &mut unseen);

        let settings = config.quarantine;
        let planning =
            tokio::task::spawn_blocking(move || (rebalance::plan(&view, settings), view.nodes));
        let (plan, nodes) = planning.await.context("planning failed")?;
        let took = started.elapsed();
        hub.activity.plans.fetch_add(1, Relaxed);
        hub.activity.planning_nanos.fetch_add(took.as_nanos() as u64, Relaxed);
        let plan = Arc::new(plan);
        log_wide_events(hub.plan().as_deref(), &plan);
        hub.publish(&plan);

        if let Some(cluster) = cluster {
            for (node, watched) in nodes.iter().zip(watched) {
                let wanted =
                    plan.directives.get(&node.name).filter(|_| config.mode != Mode::Observe);
                if wanted != watched.as_ref() {
                    direct(hub, cluster, node, wanted, &mut unseen).await;
                }
            }
        }
        // A busy cluster must not keep a core planning.
        sleep(SHORTEST_REST.max(4 * took)).await;
    }
}

/// Without this, a grant that the watch has yet to show would leave its slot free for a second.
fn assume_unseen_grants(nodes: &mut [Node], unseen: &mut BTreeMap<String, Unseen>) {
    let mut earlier = std::mem::take(unseen);
    for node in nodes {
        if let Some(write) =
            earlier.remove(&node.name).filter(|write| write.version == node.version)
        {
            if let Some(grant @ Directive::Quarantine { .. }) = &write.directive {
                node.directive = Some(grant.clone());
            }
            unseen.insert(node.name.clone(), write);
        }
    }
}

async fn direct(
    hub: &Hub,
    cluster: &Cluster,
    node: &Node,
    wanted: Option<&Directive>,
    unseen: &mut BTreeMap<String, Unseen>,
) {
    // A grant names its episode, which is not known until the agent has repaired its annotation.
    if wanted.is_some_and(|directive| directive.quarantines(""))
        || unseen.get(&node.name).is_some_and(|write| write.answered)
    {
        return;
    }
    let result = cluster.set_directive(&node.name, &node.version, wanted).await;
    let directive = wanted.map_or("none", Into::into);
    let count = match &result {
        Ok(()) => {
            tracing::info!(node = node.name, directive, "directed a node");
            &hub.activity.writes
        }
        Err(WriteError::Conflict) => &hub.activity.write_conflicts,
        Err(WriteError::Failed(error)) => {
            tracing::warn!(
                node = node.name,
                directive,
                "cannot direct a node; will retry: {error:#}"
            );
            &hub.activity.write_failures
        }
    };
    count.fetch_add(1, Relaxed);
    let answered = !matches!(result, Err(WriteError::Failed(_)));
    let write = Unseen { version: node.version.clone(), directive: wanted.cloned(), answered };
    unseen.insert(node.name.clone(), write);
}

fn log_wide_events(earlier: Option<&Plan>, plan: &Plan) {
    let earlier = earlier.map(|earlier| earlier.wide_events.clone()).unwrap_or_default();
    for (scope, name) in plan.wide_events.difference(&earlier).map(Scope::kind_and_name) {
        tracing::warn!(scope, name, "a wide event has begun");
    }
    for (scope, name) in earlier.difference(&plan.wide_events).map(Scope::kind_and_name) {
        tracing::info!(scope, name, "a wide event has ended");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grant_holds_its_slot_until_the_watch_moves_past_the_write() {
        let grant = Some(Directive::Quarantine { episode: "e".into() });
        let write = Unseen { version: "7".into(), directive: grant.clone(), answered: false };
        let mut unseen = BTreeMap::from([("a".to_owned(), write)]);
        for (version, assumed) in [("7", &grant), ("7", &grant), ("9", &None), ("7", &None)] {
            let mut nodes = [Node { name: "a".into(), version: version.into(), ..Node::default() }];
            assume_unseen_grants(&mut nodes, &mut unseen);
            assert_eq!(&nodes[0].directive, assumed);
        }
    }
}
