//! Samples the host, and publishes what the monitor makes of it.

use std::{
    mem,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use anyhow::Result;
use tokio::sync::{mpsc, watch};

use super::{
    Standalone,
    published::{NodeNews, Published},
    shared::Agent,
};
use crate::{
    config::{Config, EVERY_POOL, LiveConfig, Loaded},
    detect::{Monitor, NodeFacts, Rates, SavedVerdict, Status},
    host::{LiveHost, Sampler, Ticker},
    model::{Moment, Report, State},
};

/// A sample that is later than this was held up by more than a busy CPU.
const SHORTEST_GAP: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(crate) struct Measurer {
    agent: Arc<Agent>,
    facts: NodeFacts,
    /// The config as it holds in its pool.
    measures_by: Config,
    configs: watch::Receiver<Loaded>,
    host: LiveHost,
    ticker: Ticker,
    last_sample: Option<Moment>,
    sampler: Sampler,
    monitor: Monitor,
    news: mpsc::Receiver<NodeNews>,
    adopted: bool,
    /// Its Node had no verdict to adopt, as in mode observe and just after it.
    has_no_marks: bool,
}

impl Measurer {
    pub(crate) fn new(
        config: LiveConfig,
        node: String,
        host: LiveHost,
        standalone: Option<Arc<Standalone>>,
    ) -> Result<(Self, mpsc::Sender<NodeNews>)> {
        let measures_by = config.config().for_pool(EVERY_POOL);
        let monitor = Monitor::new(&measures_by, fastrand::u64(..));
        let status = monitor.status().clone();
        let status = watch::Sender::new(Published { status, adopted: false, is_stopping: false });
        let (sender, news) = mpsc::channel(4);
        let measurer = Self {
            configs: config.changes(),
            agent: Arc::new(Agent { node, config, status, standalone, ..Agent::default() }),
            facts: NodeFacts::default(),
            host,
            ticker: Ticker::every(measures_by.sample_interval)?,
            last_sample: None,
            sampler: Sampler::new(&measures_by),
            measures_by,
            monitor,
            news,
            adopted: false,
            has_no_marks: false,
        };
        Ok((measurer, sender))
    }

    pub(crate) fn agent(&self) -> Arc<Agent> {
        Arc::clone(&self.agent)
    }

    pub(crate) fn status(&self) -> &Status {
        self.monitor.status()
    }

    /// Waits until a sample is due, and takes it.
    pub(crate) async fn sample(&mut self) -> (Moment, Rates) {
        let now = loop {
            tokio::select! {
                now = self.ticker.tick() => break now,
                Some(news) = self.news.recv() => self.handle_node(news),
                Ok(()) = self.configs.changed() => self.follow_the_config(),
            }
        };
        let started = Instant::now();
        self.catch_up();
        self.pass_on_guidance();
        let pauses = self.status().pauses.count;
        let rates = self.sampler.sample_for(&mut self.monitor, &mut self.host, now);
        self.note_gap(now, self.status().pauses.count > pauses);
        if let Some(burst) = rates.burst {
            tracing::info!(asked = burst.asked, lost = burst.lost, "put the idle node to the test");
        }
        self.publish();
        self.agent.activity.samples.fetch_add(1, Relaxed);
        self.agent.activity.sampling_nanos.fetch_add(started.elapsed().as_nanos() as u64, Relaxed);
        (now, rates)
    }

    /// With no aggregator, what the peers were last known to have may be long out of date.
    fn pass_on_guidance(&mut self) {
        let mut guidance = self.agent.guidance.borrow().clone();
        if let Some(guidance) =
            guidance.as_mut().filter(|_| self.agent.activity.open_streams() == 0)
        {
            guidance.peer_medians.clear();
        }
        self.monitor.handle_guidance(guidance);
    }

    /// The kernel has gone on counting, so the sample that follows covers the gap.
    fn note_gap(&mut self, now: Moment, is_a_pause: bool) {
        let last = self.last_sample.replace(now).unwrap_or(now);
        let gap = now.since(last).saturating_sub(self.measures_by.sample_interval);
        if is_a_pause {
            tracing::warn!(
                seconds = self.status().pauses.latest_seconds,
                "the whole machine stood still"
            );
        } else if gap >= SHORTEST_GAP {
            let seconds = gap.as_secs_f64();
            tracing::warn!(seconds, "the agent was stalled; that time is judged as one sample");
            self.agent.activity.gap_millis.fetch_add(gap.as_millis() as u64, Relaxed);
        }
    }

    pub(super) fn finish(&mut self) {
        self.monitor.save_harm();
        self.publish();
        self.agent.status.send_modify(|published| published.is_stopping = true);
    }

    /// The Node has the harm as of its last write, and an aggregator as of the last report.
    fn catch_up(&mut self) {
        if !self.adopted || self.agent.earlier.borrow().is_none() {
            return;
        }
        if let Some(Report { verdict, harm: Some(harm), .. }) =
            self.agent.earlier.send_replace(None)
            && let Some(saved) = SavedVerdict::with_harm(verdict, harm)
        {
            self.monitor.catch_up(&saved, self.has_no_marks);
        }
    }

    /// For a new config, or a new pool. Measuring begins before the Node is seen.
    fn follow_the_config(&mut self) {
        let pool = self.agent.pool.borrow().clone().unwrap_or(EVERY_POOL.to_owned());
        let of_pool = self.agent.config.config().for_pool(&pool);
        if of_pool.measures_like(&self.measures_by) {
            return;
        }
        tracing::info!(pool, "measuring by the settings of its pool");
        self.sampler = Sampler::new(&of_pool);
        self.ticker.set_period(of_pool.sample_interval);
        let earlier = mem::replace(&mut self.monitor, Monitor::new(&of_pool, fastrand::u64(..)));
        // What it found until then was by thresholds that were never this node's.
        if self.adopted {
            self.monitor.succeed(earlier);
            self.monitor.handle_node(self.facts.clone());
        }
        self.measures_by = of_pool;
    }

    fn handle_node(&mut self, news: NodeNews) {
        self.agent.pool.send_replace(Some(news.pool.clone()));
        self.follow_the_config();
        self.facts = news.facts.clone();
        if let Some((verdict, baselines)) = news.left {
            if let Some(episode) = &verdict.episode {
                tracing::info!(episode = episode.id, "adopting an earlier agent's episode");
            }
            self.monitor.adopt(&verdict, baselines);
            self.has_no_marks = self.agent.standalone.is_none()
                && (verdict.state == State::Unknown
                    || !self.agent.config.policy().of_pool(&news.pool).marks_nodes());
            self.adopted = true;
        }
        if self.monitor.handle_node(news.facts) {
            tracing::info!("the baselines are reset, as an operator asked");
        }
        self.publish();
    }

    fn publish(&self) {
        let status = self.monitor.status();
        self.agent.status.send_if_modified(|published| {
            let earlier = &published.status;
            let is_news = status.report.is_news_after(&earlier.report)
                || status.saved != earlier.saved
                || !Arc::ptr_eq(&status.baselines, &earlier.baselines)
                || status.pauses != earlier.pauses
                || status.warming_up != earlier.warming_up
                || self.adopted != published.adopted;
            if is_news {
                log_changes(&earlier.report, &status.report);
            }
            *published =
                Published { status: status.clone(), adopted: self.adopted, is_stopping: false };
            is_news
        });
    }
}

fn log_changes(earlier: &Report, report: &Report) {
    for finding in earlier.findings_not_in(report) {
        tracing::info!(cause = %finding.cause, subject = finding.subject, "a finding has ended");
    }
    for finding in report.findings_not_in(earlier) {
        let evidence = &finding.message;
        tracing::info!(cause = %finding.cause, subject = finding.subject, evidence, "a finding");
    }
    if report.verdict != earlier.verdict {
        let episode = report.verdict.episode.as_ref();
        tracing::info!(
            state = %report.verdict.state,
            cause = episode.map(|episode| episode.cause.as_ref()),
            episode = episode.map(|episode| &episode.id),
            harm = report.harm.as_ref().map(ToString::to_string),
            blind_spots = ?report.blind_spots,
            "the verdict has changed",
        );
    }
}
