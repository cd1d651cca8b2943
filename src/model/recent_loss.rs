use super::Cause;

/// What one cause has cost in each of the last seconds. Reports overlap, so one that is missed loses
/// nothing, and a pod can be given its share of a fault that is confirmed only later.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RecentLoss {
    pub cause: Cause,
    /// The cgroup UID of the one pod that lost it. `None` if any pod on the node did.
    pub victim: Option<String>,
    /// If not, `thousandths` only tell when the fault was there.
    pub is_measured: bool,
    /// Of each second, the latest first. It ends with the earliest loss.
    pub thousandths: Vec<u32>,
}

impl RecentLoss {
    /// Three times the default `verdict.breachAfter`.
    pub(crate) const REACH: i64 = 180;
    pub(crate) const SECONDS: usize = Self::REACH as usize;
    /// In one report. More than a node has pods.
    pub(crate) const MOST: usize = 256;
    pub(crate) const WHOLE_SECOND: u32 = 1000;
    /// A loss is the mean of the last five seconds, so it belongs to their middle.
    pub(crate) const LAG_SECONDS: i64 = 2;

    /// In the seconds that are at least `newest` and less than `oldest` back.
    pub(crate) fn lost_seconds(&self, newest: usize, oldest: usize) -> Option<f64> {
        let lost: u32 = self.thousandths.iter().take(oldest).skip(newest).sum();
        self.is_measured.then(|| f64::from(lost) / f64::from(Self::WHOLE_SECOND))
    }
}
