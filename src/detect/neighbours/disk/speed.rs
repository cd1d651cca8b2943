//! Judges one disk's last seconds against its baseline, and learns from them once they are old
//! enough not to hold the start of a fault.

use std::{collections::VecDeque, sync::Arc};

use super::{
    baseline::{Baseline, Estimate, OtherDisks},
    busy_clock::BusyClock,
    light_work::LightWork,
    own_queue::OwnQueue,
    rates::IoWork,
    slowdown::Slowdown,
};
use crate::model::UsualWork;

/// The window is this long, or as long as it takes to hold enough requests.
const SHORTEST_WINDOW_SECONDS: f64 = 4.5;
const LONGEST_WINDOW_SECONDS: f64 = 30.0;
const ENOUGH_REQUESTS: f64 = 40.0;
/// Even over the longest window, fewer give a mean that one slow request decides.
const FEWEST_REQUESTS: f64 = 10.0;
/// A disk under sustained load shows a fault within a window, so that is learned sooner.
const SUSTAINED_LAG_SECONDS: f64 = 8.0;
const REFIT_EVERY_SECONDS: f64 = 10.0;
/// Work that takes this much longer, and costs this share of the time, may be a decline that has
/// just begun. It is learned with little weight, or the baseline would follow a slow ramp.
const DECLINING_FACTOR: f64 = 1.3;
const DECLINING_RATIO: f64 = 0.03;
const DECLINING_WEIGHT: f64 = 0.02;
/// Under a queue, a load this much above the usual one may have met a cap.
const A_LITTLE_MORE: f64 = 1.02;
/// With no queue it takes a surge. That may be work of another kind, whose price is only a guess.
const SURGE: f64 = 4.0;
/// Where light work shows that the disk is slow, heavy work needs only this part of the factor.
const PART_ONCE_SLOW: f64 = 2.0 / 3.0;
/// With no history to go by, a deep queue that moves faster than this may just be a parallel device.
const SURELY_QUEUED_SECONDS: f64 = 1e-3;

#[derive(Debug, Default)]
pub(super) struct Speed {
    pub baseline: Baseline,
    pub summary: Arc<[UsualWork]>,
    /// Oldest first.
    intervals: VecDeque<Interval>,
    /// These two, in seconds, spare a walk through all intervals, which is most of a disk's cost.
    span_of_all: f64,
    since_a_discard: f64,
    busy_clock: BusyClock,
    since_refit: f64,
    light_work: LightWork,
    pub own_queue: OwnQueue,
}

#[derive(Clone, Copy, Debug)]
struct Interval {
    work: IoWork,
    excuse: Option<Excuse>,
    /// It is among some seconds in which a queue never emptied, or leads up to them.
    is_under_a_queue: bool,
    /// How far it is trusted to be normal. Zero near a fault.
    weight: f64,
    others: OtherDisks,
}

impl Interval {
    /// A disk that lives at its limit can still get slower, so its own load is no excuse here.
    fn is_up_to_the_disk(&self) -> bool {
        self.excuse.is_none_or(|excuse| excuse == Excuse::OwnLoad)
    }
}

/// Why slow requests say nothing against the disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Excuse {
    /// A starved CPU submits and completes requests late.
    Steal,
    /// A trim holds up everything else.
    Discards,
    /// The provider counts the node's own demand as over its allowance.
    OverAllowance,
    /// The node's own load has reached the most that the disk is known to deliver.
    OwnLoad,
    /// Another disk has used up a cap on the whole machine.
    SharedCap,
}

/// What the rest of the node means for one interval.
#[derive(Clone, Copy, Debug)]
pub(super) struct Conditions {
    pub slow_factor: f64,
    pub excuse: Option<Excuse>,
    pub others: OtherDisks,
    /// Another rule has found it slow, or its host was emptied for it. Nothing is learned then.
    pub is_suspect: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Comparison {
    pub excuse: Option<Excuse>,
    /// There was enough work of a known kind to tell.
    pub is_tested: bool,
    pub slowdown: Option<Slowdown>,
    /// What the latest work should take.
    pub usual_latency: Option<f64>,
}

impl Speed {
    pub(super) fn with(baseline: Baseline) -> Self {
        Self { summary: baseline.summary(), baseline, ..Self::default() }
    }

    /// Comes first for every disk, so that each can be judged beside the others. Returns the work as
    /// it is judged.
    pub(super) fn add(&mut self, mut work: IoWork, has_requests_in_flight: bool) -> IoWork {
        let recent = self.sum_of_last(SHORTEST_WINDOW_SECONDS - work.span) + work;
        work.discard_time = self.baseline.usual.own_discard_time(&work, &recent);
        let whole_window = (recent.span >= SHORTEST_WINDOW_SECONDS).then_some(&recent);
        self.baseline.ceiling.note_delivery(&work, whole_window);
        let excuse = self.is_held_back_by_own_load(&work, &recent).then_some(Excuse::OwnLoad);
        let work = self.busy_clock.corrected(work, has_requests_in_flight);
        let (is_under_a_queue, others) = (recent.has_a_standing_queue(), OtherDisks::default());
        self.intervals.push_back(Interval { work, excuse, is_under_a_queue, weight: 1.0, others });
        if is_under_a_queue {
            self.mark_the_start_of_the_queue();
        }
        self.span_of_all += work.span;
        self.since_a_discard =
            if work.discard_time > 0.0 { 0.0 } else { self.since_a_discard + work.span };
        work
    }

    /// A queue takes a window to show. Its first seconds would otherwise set the price of its work.
    fn mark_the_start_of_the_queue(&mut self) {
        let mut age = 0.0;
        for interval in self.intervals.iter_mut().rev() {
            if age > 2.0 * SHORTEST_WINDOW_SECONDS {
                break;
            }
            interval.is_under_a_queue = true;
            age += interval.work.span;
        }
    }

    fn is_held_back_by_own_load(&self, work: &IoWork, recent: &IoWork) -> bool {
        let Baseline { ceiling, cost, usual, .. } = &self.baseline;
        if self.own_queue.stands() && work.is_deep() {
            return true;
        }
        let more = if work.is_deep() || work.is_waited_on() { A_LITTLE_MORE } else { SURGE };
        // Each burst of the usual work is above its mean, and no more load for that.
        let lately = || self.sum_of_last(LONGEST_WINDOW_SECONDS - work.span) + *work;
        (cost.is_ready() || work.has_a_standing_queue())
            && usual.is_exceeded_by(recent, more)
            && ceiling.may_cap(work)
            && usual.is_exceeded_by(&lately(), A_LITTLE_MORE)
            && self.requests_wait_for_each_other(work)
    }

    /// They take twice as long as on an unhurried disk.
    pub(super) fn requests_wait_for_each_other(&self, work: &IoWork) -> bool {
        let cost = &self.baseline.cost;
        match cost.estimate(work).zip(cost.usual_request()) {
            Some((estimate, _)) if estimate.is_of_familiar_work() => {
                work.wait() >= 2.0 * estimate.likely.wait
            }
            Some((_, usual)) => work.latency() >= 2.0 * usual.latency(),
            None => work.is_deep() && work.latency() >= SURELY_QUEUED_SECONDS,
        }
    }

    /// Judges what was last added.
    pub(super) fn judge(&mut self, conditions: &Conditions) -> Comparison {
        let recent = self.recent();
        let Some(mut latest) = self.intervals.pop_back() else { return Comparison::default() };
        latest.excuse = self.excuse_for(&latest, &recent, conditions);
        latest.others = conditions.others;
        self.intervals.push_back(latest);

        self.light_work.observe(&latest.work, latest.excuse.is_some(), &self.baseline.cost);

        let factor = conditions.slow_factor;
        let is_light_work_slow = self.light_work.is_slow(factor);
        let load_excuses = !is_light_work_slow && !self.own_queue.has_collapsed(&recent, factor);
        let counts =
            |it: &Interval| if load_excuses { it.excuse.is_none() } else { it.is_up_to_the_disk() };
        let window = if counts(&latest) { self.window(counts) } else { None };
        let judged = window.and_then(|work| Some((work, self.baseline.cost.estimate(&work)?)));
        let sustained = if latest.is_up_to_the_disk() { self.unexcused() } else { None };

        let is_new_load = load_excuses && latest.excuse == Some(Excuse::OwnLoad);
        let by_throughput = sustained
            .filter(|work| !self.own_queue.explains(work))
            .and_then(|work| self.baseline.sustained.slowdown(&work, factor, is_new_load));
        let by_cost = judged.and_then(|(work, cost)| {
            let part = if is_light_work_slow { PART_ONCE_SLOW } else { 1.0 };
            Slowdown::by_cost(&work, &cost, part * factor)
        });
        let slowdown = by_throughput.or(by_cost);
        self.own_queue.observe(&latest.work, &recent, slowdown.is_some());

        // A shared cap lets a burst through first, and that is no load that this disk tolerates.
        let is_capped = latest.excuse == Some(Excuse::SharedCap);
        if conditions.is_suspect || is_capped || slowdown.is_some_and(|it| it.is_harmful()) {
            self.intervals.iter_mut().for_each(|interval| interval.weight = 0.0);
        } else if judged.is_some_and(|(window, estimate)| is_declining(&window, &estimate))
            && let Some(latest) = self.intervals.back_mut()
        {
            latest.weight = DECLINING_WEIGHT;
        }
        self.learn_sustained_load();
        self.learn_from_old_intervals();

        let familiar = judged.filter(|(_, estimate)| estimate.is_of_familiar_work());
        let is_known_load = sustained.is_some_and(|work| self.baseline.sustained.knows(&work));
        Comparison {
            excuse: if slowdown.is_none() { latest.excuse } else { None },
            is_tested: familiar.is_some() || is_known_load,
            slowdown,
            usual_latency: self.usual_latency(),
        }
    }

    fn excuse_for(
        &self,
        latest: &Interval,
        recent: &IoWork,
        conditions: &Conditions,
    ) -> Option<Excuse> {
        let shares_a_cap = self.baseline.usual.may_share_a_cap_with(conditions.others);
        // A discard is booked when it ends, and one can take many seconds.
        let lately = || self.sum_of_last(LONGEST_WINDOW_SECONDS - latest.work.span);
        let is_trimming = |work: &IoWork| work.discard_time > work.busy_time / 2.0;
        let has_discarded = self.since_a_discard < LONGEST_WINDOW_SECONDS;
        if conditions.excuse.is_some() {
            conditions.excuse
        } else if is_trimming(recent) || has_discarded && is_trimming(&lately()) {
            Some(Excuse::Discards)
        } else if latest.excuse.is_none()
            && shares_a_cap
            && self.requests_wait_for_each_other(recent)
        {
            Some(Excuse::SharedCap)
        } else {
            latest.excuse
        }
    }

    fn usual_latency(&self) -> Option<f64> {
        let window = self.window(|_| true)?;
        let estimate = self.baseline.cost.estimate(&window)?;
        estimate.is_of_familiar_work().then(|| estimate.likely.wait / window.requests())
    }

    fn learn_from_old_intervals(&mut self) {
        while let Some(oldest) = (self.intervals)
            .pop_front_if(|oldest| self.span_of_all - oldest.work.span >= LONGEST_WINDOW_SECONDS)
        {
            self.span_of_all -= oldest.work.span;
            self.learn(&oldest);
        }
        if self.since_refit >= REFIT_EVERY_SECONDS {
            self.since_refit = 0.0;
            self.baseline.cost.refit();
            self.summary = self.baseline.summary();
        }
    }

    fn learn(&mut self, interval: &Interval) {
        let &Interval { work, excuse, is_under_a_queue, weight, others } = interval;
        self.since_refit += work.span;
        if weight == 0.0 || !interval.is_up_to_the_disk() {
            return;
        }
        self.own_queue.learn(&work);
        if excuse.is_some() {
            return;
        }
        self.light_work.learn(&work, &self.baseline.cost);
        // Under a standing queue, the wait follows the queue and not the work.
        if !is_under_a_queue {
            self.baseline.cost.learn(&work, weight);
        }
        self.baseline.ceiling.learn(&work);
        self.baseline.usual.learn(&work, others);
    }

    /// From each interval that the latest one has made old enough.
    fn learn_sustained_load(&mut self) {
        let latest_span = self.intervals.back().map_or(0.0, |latest| latest.work.span);
        let mut age = 0.0;
        for interval in self.intervals.iter().rev() {
            if age - latest_span > SUSTAINED_LAG_SECONDS {
                break;
            }
            let has_come_of_age = age > SUSTAINED_LAG_SECONDS;
            if has_come_of_age && interval.weight > 0.0 && interval.is_up_to_the_disk() {
                self.baseline.sustained.learn(&interval.work);
            }
            age += interval.work.span;
        }
    }

    /// The last few seconds.
    pub(super) fn recent(&self) -> IoWork {
        self.sum_of_last(SHORTEST_WINDOW_SECONDS)
    }

    fn sum_of_last(&self, seconds: f64) -> IoWork {
        let mut sum = IoWork::default();
        for interval in self.intervals.iter().rev() {
            if sum.span >= seconds {
                break;
            }
            sum = sum + interval.work;
        }
        sum
    }

    /// The last few seconds that count, or as many as it takes. `None` if they hold too little.
    fn window(&self, counts: impl Fn(&Interval) -> bool) -> Option<IoWork> {
        let mut sum = IoWork::default();
        for interval in self.intervals.iter().rev().filter(|interval| counts(interval)) {
            sum = sum + interval.work;
            let is_full = sum.span >= SHORTEST_WINDOW_SECONDS && sum.requests() >= ENOUGH_REQUESTS;
            if is_full || sum.span >= LONGEST_WINDOW_SECONDS {
                break;
            }
        }
        (sum.requests() >= FEWEST_REQUESTS).then_some(sum)
    }

    /// All that it remembers, apart from what something else than its own load may have slowed.
    pub(super) fn lately_unexcused(&self) -> IoWork {
        self.intervals.iter().filter(|it| it.is_up_to_the_disk()).map(|it| it.work).sum()
    }

    /// The last seconds in which nothing but its own load may have slowed it.
    pub(super) fn unexcused(&self) -> Option<IoWork> {
        self.window(Interval::is_up_to_the_disk)
    }
}

fn is_declining(window: &IoWork, Estimate { at_most, .. }: &Estimate) -> bool {
    window.wait() > DECLINING_FACTOR * at_most.wait
        && window.busy() - at_most.busy > DECLINING_RATIO * window.span
}
