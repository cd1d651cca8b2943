//! Cordons the pool, and drains it through the executor.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use futures::{FutureExt, StreamExt};
use indicatif::{ProgressBar, ProgressStyle};
use tokio::time::sleep;

use super::ledger::LedgerHome;
use crate::{
    aggregator::{Hub, keep_watching},
    cli::stop,
    cluster::Cluster,
    config::{Config, Mode, OrAuto, Policy, RateLimits},
    model::{
        Code, Freezes,
        text::{count, printable},
    },
    rebalance::{
        Answer, ClusterView, Command, Outcome, Plan, Step,
        executor::Migrator,
        migration::{Migration, Target, plan_with_cordons},
        view::Node,
    },
};

const BETWEEN_ROUNDS: Duration = Duration::from_millis(500);
/// Rounds in which nothing is left that could still move or end, before that is believed.
const STUCK_ROUNDS: usize = 10;

pub(super) async fn run(
    migration: &Migration,
    targets: &[Target],
    view: &ClusterView,
    cluster: &Cluster,
    config: &Config,
    per_minute: usize,
) -> Result<()> {
    let mut moving = config.everywhere_in(Mode::Rebalance);
    for moves in moving.all_move_settings() {
        let limit = OrAuto::Fixed(per_minute);
        moves.per_minute = RateLimits { node: limit, pool: limit, cluster: limit };
    }
    let policy = Policy::resolve(&moving);
    let waves: Vec<_> = migration.waves.iter().map(|wave| wave.nodes.clone()).collect();
    check(migration, targets, view, &policy, &waves)?;
    let ledger = LedgerHome::find(cluster).await?;
    if let Some(freeze) = ledger.freezes().await?.of_pool(&migration.pool) {
        bail!("nothing was changed, since the pool is frozen. {freeze} To end it: partywall thaw");
    }
    let stop = stop::requested(None)?;

    // In this mode the hub wants no ledger, and with no reports it goes by the marks.
    let watching = &config.everywhere_in(Mode::Observe);
    let hub = Hub::new(watching);
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} pods  {wide_msg}")?;
    let bar = ProgressBar::new(0).with_style(style);
    let migrator = Migrator::new(policy, waves);
    let drain =
        Drain { pool: &migration.pool, cluster, migrator, ledger, bar, shown: String::new() };
    tokio::select! {
        result = drain.run(&hub) => result?,
        never = keep_watching(&hub, cluster) => match never {},
        () = stop => bail!("interrupted. The pool stays cordoned; run the same command to go on"),
    }
    eprintln!("Pool {} is empty, and its nodes can be deleted.", printable(&migration.pool));
    Ok(())
}

/// Before anything is cordoned.
fn check(
    migration: &Migration,
    targets: &[Target],
    view: &ClusterView,
    policy: &Policy,
    waves: &[Vec<String>],
) -> Result<()> {
    let ([target], [_, report]) = (targets, &migration.shapes[..]) else {
        bail!("--apply takes one --to")
    };
    let misfits = report.misfits.iter().filter(|misfit| misfit.is_running).count();
    ensure!(
        misfits == 0,
        "{} would not fit on {}, so nothing was changed",
        count(misfits, "running pod"),
        report.name
    );
    let is_ruled_out = |node: &Node| match target {
        Target::Shape(_) => node.pool == migration.pool,
        Target::Pool(name) => node.pool != *name,
    };
    let plan = plan_with_cordons(view, policy, waves, is_ruled_out);
    let has_nowhere =
        plan.steps.is_empty() && plan.refused.iter().any(|it| it.code == Code::NoRoom);
    let has_a_node = view.nodes.iter().any(|it| it.ready && !it.cordoned && !is_ruled_out(it));
    ensure!(
        has_a_node && !has_nowhere,
        "there is no Ready node to move to, so nothing was changed"
    );
    Ok(())
}

struct Drain<'a> {
    pool: &'a str,
    cluster: &'a Cluster,
    migrator: Migrator,
    ledger: LedgerHome,
    bar: ProgressBar,
    /// The last line about what is left.
    shown: String,
}

impl Drain<'_> {
    async fn run(mut self, hub: &Hub) -> Result<()> {
        let (mut ledgers, mut stuck_rounds) = (self.ledger.watch(), 0);
        loop {
            sleep(BETWEEN_ROUNDS).await;
            while let Some(Some(stored)) = ledgers.next().now_or_never() {
                self.migrator.store.handle_ledger(stored);
            }
            let Some(mut view) = hub.view() else { continue };
            view.freezes = self
                .ledger
                .freezes()
                .await
                .unwrap_or(Freezes { is_unread: true, ..Freezes::default() });
            if !self.cordon(&view).await? {
                continue;
            }
            let plan = match self.migrator.round(hub.now(), view) {
                Ok(plan) => plan,
                Err(why) => {
                    self.show(format!("waiting: {}", why.reason));
                    continue;
                }
            };
            self.perform().await?;
            self.show_progress(&plan);

            let is_waiting = self.migrator.moves_in_flight() > 0
                || !plan.steps.iter().all(Migrator::waits_for_a_person)
                || plan.refused.iter().any(|it| it.code == Code::Finishing);
            stuck_rounds = if is_waiting { 0 } else { stuck_rounds + 1 };
            if !is_waiting && plan.steps.is_empty() && plan.refused.is_empty() {
                self.bar.finish_and_clear();
                return Ok(());
            }
            if stuck_rounds >= STUCK_ROUNDS {
                return self.give_up(&plan);
            }
        }
    }

    /// Also nodes that join the pool meanwhile. Returns whether the view had all of them cordoned.
    async fn cordon(&mut self, view: &ClusterView) -> Result<bool> {
        let mut all = true;
        for node in view.nodes.iter().filter(|node| node.pool == self.pool) {
            self.migrator.include(&node.name);
            if !node.cordoned {
                let cordoned = self.cluster.cordon(&node.name).await.map_err(anyhow::Error::from);
                cordoned.with_context(|| format!("cannot cordon {}", node.name))?;
                all = false;
            }
        }
        Ok(all)
    }

    async fn perform(&mut self) -> Result<()> {
        while let Some(command) = self.migrator.next_command() {
            let result = match command {
                Command::SaveLedger { .. } => self.ledger.save(&command).await,
                _ => self.cluster.perform(&command, || true).await,
            };
            let answer = match result {
                Ok(Answer::Denied(why)) if why.code == Code::Forbidden => bail!("{}", why.reason),
                result => result.unwrap_or_else(Answer::from),
            };
            if let Answer::Unknown(error) = &answer {
                self.say(&format!("cannot {command}: {error}"));
            }
            self.migrator.handle_answer(&command, &answer);
        }
        Ok(())
    }

    fn show_progress(&mut self, plan: &Plan) {
        for news in self.migrator.store.take_news() {
            let (outcome, step) = (news.record.outcome, news.record.step);
            if step.pool.as_deref() == Some(self.pool) && outcome != Outcome::Done {
                let (outcome, pod) = (<&str>::from(outcome), step.pod.unwrap_or_default());
                self.say(&format!("{outcome} {pod}: {}", step.reason));
            }
        }
        let left = (plan.steps.len() + plan.refused.len()) as u64;
        let all = self.bar.length().unwrap_or(0).max(left);
        self.bar.set_length(all);
        self.bar.set_position(all - left);
        if left > 0 {
            self.show(format!("left: {}", summary(plan)));
        }
    }

    fn show(&mut self, line: String) {
        if self.bar.is_hidden() && line != self.shown {
            self.say(&line);
        }
        self.bar.set_message(printable(&line));
        self.shown = line;
    }

    fn give_up(&self, plan: &Plan) -> Result<()> {
        self.bar.abandon();
        // What waits is among the blockers, with the reason.
        let left: Vec<_> = plan.blockers.iter().chain(&plan.refused).collect();
        for Step { pod, code, reason, .. } in &left {
            self.say(&format!("stays {} ({code}): {reason}", pod.as_deref().unwrap_or_default()));
        }
        bail!(
            "{} cannot be moved. The pool stays cordoned; run the same command to go on",
            count(left.len(), "pod")
        )
    }

    fn say(&self, line: &str) {
        self.bar.suspend(|| eprintln!("{}", printable(line)));
    }
}

/// The pods that are left, by what each waits for.
fn summary(plan: &Plan) -> String {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for step in plan.steps.iter().chain(&plan.refused) {
        let word = match &step.waits {
            Some(code) if *code == Code::DisruptionBudget || Migrator::waits_for_a_person(step) => {
                code.to_string()
            }
            Some(_) => "to move".to_owned(),
            None => step.code.to_string(),
        };
        *counts.entry(word).or_default() += 1;
    }
    counts.iter().map(|(word, pods)| format!("{pods} {word}")).collect::<Vec<_>>().join(", ")
}
