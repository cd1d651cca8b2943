//! An agent's latest report, as the aggregator keeps it.

use crate::{history::Loss, model::Moment, rpc::v1};

#[derive(Debug)]
pub(crate) struct LatestReport {
    pub at: Moment,
    pub report: v1::Report,
    /// All that it rests on was measured since its agent last came back.
    pub is_all_new: bool,
}

impl LatestReport {
    pub(crate) fn steal_ratio(&self) -> Option<f64> {
        self.report.signals.as_ref()?.cpu_steal_ratio
    }

    /// Until the `next` report, which comes `now`. Its steal is taken to hold until then.
    pub(crate) fn loss_until(&self, next: &v1::Report, now: Moment, cpus: u32) -> Loss {
        let seconds = now.since(self.at).as_secs_f64();
        let is_a_neighbours =
            self.report.findings.iter().all(|it| it.cause() != v1::Cause::CpuCredits);
        let [earlier, harm] =
            [&self.report, next].map(|it| it.harm.clone().and_then(v1::Harm::read));
        let fault = harm.and_then(|harm| {
            let lost = Loss::growth(earlier.as_ref(), &harm, seconds);
            // A harm is still reported after its cause has stopped.
            let is_seen = next.findings.iter().any(|it| it.cause().known() == Some(harm.cause));
            (lost.is_some() || is_seen).then_some((harm.cause, lost))
        });
        let steal_ratio = self.steal_ratio().filter(|_| is_a_neighbours).map(|it| it.min(1.0));
        Loss { seconds, cpus, steal_ratio, fault }
    }
}
