//! Keeps the losses of the last minutes, second by second, for the aggregator to share out to pods.

use std::{collections::BTreeMap, iter::repeat_n};

use super::Assessment;
use crate::model::{Cause, Finding, RecentLoss, Report, Resource};

/// The share of the time that was lost, by cause and victim. `None` where the signal cannot tell.
type Losses<'a> = BTreeMap<(Cause, Option<&'a str>), Option<f64>>;

/// `seconds` have passed since the last sample.
pub(super) fn extend(report: &mut Report, seconds: usize, seen: &Assessment) {
    report.recent_seconds =
        (report.recent_seconds as usize + seconds).clamp(1, RecentLoss::SECONDS) as u32;
    let recent = &mut report.recent_losses;
    let losses = losses_in(seen);
    for &(cause, victim) in losses.keys() {
        let is_its_own = |it: &RecentLoss| it.cause == cause && it.victim.as_deref() == victim;
        if recent.len() < RecentLoss::MOST && !recent.iter().any(is_its_own) {
            let victim = victim.map(str::to_owned);
            recent.push(RecentLoss { cause, victim, is_measured: false, thousandths: Vec::new() });
        }
    }
    for loss in recent.iter_mut() {
        let mut thousandths = 0;
        if let Some(ratio) = losses.get(&(loss.cause, loss.victim.as_deref())) {
            loss.is_measured = ratio.is_some();
            let share = ratio.unwrap_or(1.0).min(1.0);
            thousandths = (share * f64::from(RecentLoss::WHOLE_SECOND)).round() as u32;
        }
        loss.thousandths.splice(..0, repeat_n(thousandths, seconds.min(RecentLoss::SECONDS)));
        loss.thousandths.truncate(RecentLoss::SECONDS);
        while loss.thousandths.pop_if(|it| *it == 0).is_some() {}
    }
    recent.retain(|it| !it.thousandths.is_empty());
}

fn losses_in(seen: &Assessment) -> Losses<'_> {
    let mut losses = Losses::new();
    let mut add = |key, ratio: Option<f64>| {
        let known = losses.entry(key).or_default();
        if ratio > *known {
            *known = ratio;
        }
    };
    for loss in &seen.losses {
        let cause = loss.finding.cause;
        if cause.hurts_any_pod() {
            add((cause, None), loss.ratio);
        }
        victims_of(&loss.finding).for_each(|(uid, ratio)| add((cause, Some(uid)), ratio));
    }
    let starved = seen.findings.iter().filter(|it| it.cause == Cause::StarvedPod);
    for (uid, ratio) in starved.flat_map(victims_of) {
        // A noisy pod's victim can be starved as well, and loses its time only once.
        if !losses.contains_key(&(Cause::NoisyPod, Some(uid))) {
            losses.insert((Cause::StarvedPod, Some(uid)), ratio);
        }
    }
    losses
}

/// Lost packets are no share of the time.
fn victims_of(finding: &Finding) -> impl Iterator<Item = (&str, Option<f64>)> {
    let victims = finding.victims.iter();
    victims.map(|it| (&*it.uid, (it.resource != Resource::Network).then_some(it.stall_ratio)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{detect::Loss, model::Victim};

    fn losing(cause: Cause, ratio: Option<f64>, victims: &[(&str, f64)]) -> Assessment {
        let mut finding = Finding::new(cause, "", 1.0, String::new());
        finding.victims.extend(victims.iter().map(|&(uid, stall_ratio)| Victim {
            uid: uid.into(),
            pod: None,
            resource: Resource::Cpu,
            stall_ratio,
        }));
        Assessment { losses: vec![Loss { finding, ratio }], ..Assessment::default() }
    }

    #[test]
    fn a_loss_is_kept_for_three_minutes() {
        let (mut report, calm) = (Report::default(), Assessment::default());
        extend(&mut report, 2, &losing(Cause::CpuSteal, Some(0.4), &[]));
        extend(&mut report, 1, &calm);
        assert_eq!(
            (&*report.recent_losses[0].thousandths, report.recent_seconds),
            (&[0, 400, 400][..], 3)
        );
        extend(&mut report, 178, &calm);
        assert_eq!(report.recent_losses[0].lost_seconds(0, 180), Some(0.4));
        extend(&mut report, 1, &calm);
        assert_eq!((report.recent_losses, report.recent_seconds), (vec![], 180));
    }

    #[test]
    fn each_victim_has_its_own_loss_once_and_a_slow_volume_is_not_everyones() {
        let mut report = Report::default();
        let mut seen = losing(Cause::NoisyPod, Some(0.6), &[("a", 0.6), ("b", 0.3)]);
        let starved = losing(Cause::StarvedPod, None, &[("b", 0.3), ("c", 0.5)]);
        seen.findings.push(starved.losses[0].finding.clone());
        seen.losses.extend(losing(Cause::SlowVolume, Some(0.9), &[]).losses);
        extend(&mut report, 1, &seen);
        let told =
            report.recent_losses.iter().map(|it| format!("{} {:?}", it.cause, it.thousandths));
        let expected = ["noisy-pod [600]", "noisy-pod [300]", "starved-pod [500]"];
        assert_eq!(told.collect::<Vec<_>>(), expected);
    }
}
