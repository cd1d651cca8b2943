//! What the detectors make of one sample.

use crate::model::{Cause, Finding, Signal, Signals};

/// Work that loses less of a few seconds to a disk or to a pod is not harmed.
pub(super) const HARMFUL_RATIO: f64 = 0.10;

#[derive(Clone, Debug, Default)]
pub(crate) struct Assessment {
    /// Those that have held for some seconds.
    pub findings: Vec<Finding>,
    /// What harmed work in this sample. Bursts are too short to become findings, but they add up.
    pub losses: Vec<Loss>,
    /// How the open episode's subject did, if this sample put it to the test.
    pub healthy: Option<bool>,
    /// Some signal could have shown a breach.
    pub usable: bool,
    pub warming_up: bool,
    pub blind_spots: Vec<Signal>,
    /// A disk that fails for good drops off the bus.
    pub misses_accused_disk: bool,
    pub signals: Signals,
}

#[derive(Clone, Debug)]
pub(crate) struct Loss {
    pub finding: Finding,
    /// The share of the sample's time that was lost. `None` where the signal cannot tell.
    pub ratio: Option<f64>,
}

impl Assessment {
    pub(super) fn is_blind_to(&self, cause: Cause) -> bool {
        let (signals, is_of_a_disk): (&[Signal], bool) = match cause {
            Cause::CpuSteal | Cause::CpuCredits => (&[Signal::Steal, Signal::Probe], false),
            Cause::NoisyPod | Cause::StarvedPod => (&[Signal::PodPressure], false),
            Cause::SelfThrottled => (&[Signal::PodUsage], false),
            Cause::FailingSsd | Cause::WornSsd => {
                (&[Signal::SsdTemperature, Signal::SsdSmart], true)
            }
            Cause::SlowDisk | Cause::SlowVolume | Cause::DiskSaturated => (&[Signal::Disks], true),
            Cause::SsdFull => (&[Signal::SsdSpace], true),
        };
        let lacks_signals = signals.iter().all(|signal| self.blind_spots.contains(signal));
        lacks_signals || is_of_a_disk && self.misses_accused_disk
    }

    /// The greatest, where several disks or pods did harm.
    pub(super) fn loss_to(&self, cause: Cause) -> Option<&Loss> {
        let ratio = |loss: &Loss| loss.ratio.unwrap_or(0.0);
        let of_cause = self.losses.iter().filter(|loss| loss.finding.cause == cause);
        of_cause.reduce(|worst, other| if ratio(other) > ratio(worst) { other } else { worst })
    }
}
