use std::fmt;

use serde::{Deserialize, Serialize};

use super::{
    Cause,
    text::{percent, spelled_out},
};

/// The time that work has lost to one fault.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Harm {
    pub cause: Cause,
    /// The device or pod that did it last, or `cpu`.
    pub subject: String,
    /// From the fault's first sign to its latest, lulls included.
    pub over_seconds: f64,
    /// The part of that in which the fault was there.
    pub present_seconds: f64,
    /// `None` where the signal cannot tell, as with an SSD's warning or steal that is not reported.
    pub lost_seconds: Option<f64>,
}

impl Harm {
    /// Work that loses less of a few seconds to a disk or to a pod is not harmed.
    pub(crate) const LEAST_LOSS: f64 = 0.10;
    /// Stands in for a loss that cannot be measured.
    pub(crate) const USUAL_LOSS: f64 = 0.2;

    pub(crate) fn lost_ratio(&self) -> Option<f64> {
        self.lost_seconds.map(|lost| self.share(lost))
    }

    /// From 0 to 1, for comparing nodes.
    pub(crate) fn weight(&self) -> f64 {
        if self.cause.host_fault().is_some_and(|fault| fault.if_fatal.is_some()) {
            return 1.0;
        }
        self.lost_ratio().unwrap_or(Self::USUAL_LOSS * self.share(self.present_seconds))
    }

    fn share(&self, seconds: f64) -> f64 {
        if self.over_seconds > 0.0 { (seconds / self.over_seconds).min(1.0) } else { 0.0 }
    }
}

impl fmt::Display for Harm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cause, subject, .. } = self;
        let time = spelled_out(self.over_seconds);
        let Some((lost, who_lost)) = self.lost_ratio().zip(cause.info().harm) else {
            let present = percent(self.share(self.present_seconds));
            return write!(f, "The node had {cause} for {present} of {time}.");
        };
        let who_lost = who_lost.replace("{lost}", &percent(lost)).replace("{subject}", subject);
        write!(f, "{who_lost} over {time}.")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn harm_reads_as_a_share_of_a_time() {
        let words = |cause, lost_seconds| {
            let subject = "sda".to_owned();
            Harm { cause, subject, over_seconds: 360.0, present_seconds: 180.0, lost_seconds }
                .to_string()
        };
        assert_eq!(
            words(Cause::CpuSteal, Some(137.0)),
            "The node lost 38% of its CPU time over 6 minutes."
        );
        assert_eq!(
            words(Cause::SlowDisk, Some(90.0)),
            "Work on sda lost 25% of its time over 6 minutes."
        );
        assert_eq!(words(Cause::CpuSteal, None), "The node had cpu-steal for 50% of 6 minutes.");
    }
}
