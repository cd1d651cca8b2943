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
    aggregator::hub::CommandCount,
    cluster::WriteError,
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
    runner: Option<&impl CommandRunner>,
) -> Result<Infallible> {
    let mut executor = Executor::default();
    let mut patience = AT_LEAST_EVERY;
    loop {
        let _ = timeout(patience, hub.plan_is_stale.notified()).await;
        let (started, now) = (Instant::now(), hub.now());
        executor.set_policy(hub.policy());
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
            Some(_) => {
                let wait = hub.config.config().moves.longest_wait();
                (wait / 10).clamp(WHILE_MOVING, AT_LEAST_EVERY)
            }
        };
        hub.publish_plan(now, &Arc::new(plan));

        if let Some(runner) = runner {
            while let Some(command) = executor.next_command()
                && hub.leads()
            {
                is_busy = true;
                hub.is_busy.store(is_busy, Relaxed);
                let answer = execute(hub, runner, &command).await;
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

async fn execute(hub: &Hub, runner: &impl CommandRunner, command: &Command) -> Answer {
    let answer = runner.execute(command, hub).await.unwrap_or_else(Answer::from);
    // To an eviction, a refusal is an answer like any other.
    let is_eviction = matches!(command, Command::Evict(_));
    let result = match &answer {
        Answer::Unknown(error) => Err(WriteError::Failed(anyhow!("{error}"))),
        Answer::Denied(why) if !is_eviction => Err(WriteError::Failed(anyhow!("{}", why.reason))),
        Answer::Outdated if !is_eviction => Err(WriteError::Conflict),
        _ => Ok(()),
    };
    hub.activity.writes[CommandCount::of(command) as usize].count(&result);
    match result {
        // The next round puts the answer in the ledger.
        Ok(()) => hub.plan_is_stale.notify_one(),
        Err(WriteError::Failed(error)) => tracing::warn!("cannot {command}: {error}"),
        Err(WriteError::Conflict) => {}
    }
    answer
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
