//! `slow-host`: the same instructions take longer here, though no CPU time is withheld.

mod counters;
mod detector;

pub(crate) use counters::LoopTimes;
pub(crate) use detector::SpeedDetector;
