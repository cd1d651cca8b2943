//! Runs a round of the executor whenever something has changed, and carries out its commands.

use std::{
    convert::Infallible,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use tokio::time::{Instant, sleep, timeout};

use super::Hub;
use crate::{
    cluster::WriteError,
    config::{Config, Policy},
    model::Code,
    rebalance::{Answer, Command, Plan, executor::Executor},
};

/// Also how late silence and the end of a wait are noticed, and how soon a write is tried again.
const AT_LEAST_EVERY: Duration = Duration::from_secs(5);
/// While a move waits for its turn.
const WHILE_MOVING: Duration = Duration::from_secs(1);
const SHORTEST_REST: Duration = Duration::from_millis(100);

/// The backend, or the demo's stand-in for it.
pub(crate) trait CommandRunner {
    async fn execute(&self, command: &Command, hub: &Hub) -> Result<Answer, WriteError>;
}

pub(super) async fn keep_running(
    hub: &Hub,
    config: &Config,
    cluster: Option<&impl CommandRunner>,
) -> Result<Infallible> {
    let mut executor = Executor::new(Policy::resolve(config));
    let mut patience = AT_LEAST_EVERY;
    loop {
        let _ = timeout(patience, hub.plan_is_stale.notified()).await;
        let (started, now) = (Instant::now(), hub.now());
        let Some(view) = hub.begin_round(now, &mut executor) else { continue };
        let round = tokio::task::spawn_blocking(move || (executor.round(now, view), executor));
        let plan;
        (plan, executor) = round.await.context("planning failed")?;
        let took = started.elapsed();
        hub.activity.plans.fetch_add(1, Relaxed);
        hub.activity.planning_nanos.fetch_add(took.as_nanos() as u64, Relaxed);
        log_wide_events(hub, &plan);
        let waits = || plan.steps.iter().filter_map(|step| step.waits.as_ref());
        let mut is_busy = waits().any(|wait| !wait.takes_long());
        patience = match waits().next() {
            None => AT_LEAST_EVERY,
            Some(_) if is_busy => WHILE_MOVING,
            Some(_) => (config.moves.after / 10).clamp(WHILE_MOVING, AT_LEAST_EVERY),
        };
        hub.publish_plan(now, &Arc::new(plan));

        if let Some(cluster) = cluster {
            while let Some(command) = executor.next_command()
                && hub.leads()
            {
                is_busy = true;
                hub.is_busy.store(is_busy, Relaxed);
                let answer = perform(hub, cluster, &command).await;
                executor.handle_answer(command, &answer);
            }
        }
        hub.end_round(&mut executor);
        if executor.waits_of_operations().any(|waits| !waits.is_some_and(Code::takes_long)) {
            (is_busy, patience) = (true, WHILE_MOVING);
        }
        hub.is_busy.store(is_busy, Relaxed);
        // However busy the cluster, planning takes at most a tenth of a core.
        sleep(SHORTEST_REST.max(9 * took)).await;
    }
}

async fn perform(hub: &Hub, cluster: &impl CommandRunner, command: &Command) -> Answer {
    let result = cluster.execute(command, hub).await;
    let counts = match command {
        Command::SaveLedger { .. } => &hub.activity.ledger_writes,
        Command::SetDirective { .. }
        | Command::TryDirective { .. }
        | Command::RemoveMarks { .. }
        | Command::EndOrder { .. } => &hub.activity.node_writes,
        Command::LabelGameServer { .. } => &hub.activity.game_server_writes,
        Command::CreatePlaceholder(_) | Command::DeletePlaceholder { .. } => {
            &hub.activity.placeholder_writes
        }
        Command::Evict(_) => &hub.activity.eviction_calls,
        Command::Surge(..) | Command::UndoSurge(_) => &hub.activity.surge_writes,
        Command::Resize(_) => &hub.activity.resize_writes,
        Command::RequestReplacement(_) | Command::WithdrawReplacement { .. } => {
            &hub.activity.replacement_writes
        }
    };
    // To an eviction, a refusal is an answer like any other.
    let is_eviction = matches!(command, Command::Evict(_));
    match &result {
        Ok(Answer::Denied(why)) if !is_eviction => {
            tracing::warn!("cannot {command}: {}", why.reason);
            counts.count::<()>(&Err(WriteError::Failed(anyhow!("refused"))));
        }
        Ok(Answer::Outdated) if !is_eviction => counts.count::<()>(&Err(WriteError::Conflict)),
        Ok(_) => {
            counts.count(&result);
            // The next round puts the answer in the ledger.
            hub.plan_is_stale.notify_one();
        }
        Err(_) => counts.count(&result),
    }
    match result {
        Ok(answer) => answer,
        Err(WriteError::Conflict) => Answer::Outdated,
        Err(WriteError::Failed(error)) => {
            tracing::warn!("cannot {command}: {error:#}");
            Answer::Unknown(error.root_cause().to_string())
        }
    }
}

fn log_wide_events(hub: &Hub, plan: &Plan) {
    let earlier = hub.plan().map(|earlier| earlier.wide_events.clone()).unwrap_or_default();
    for event in plan.wide_events.symmetric_difference(&earlier) {
        let ((scope, name), has_begun) = (event.kind_and_name(), !earlier.contains(event));
        if has_begun {
            tracing::warn!(scope, name, "a wide event has begun");
        } else {
            tracing::info!(scope, name, "a wide event has ended");
        }
    }
}
