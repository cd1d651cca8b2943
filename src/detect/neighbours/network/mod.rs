//! `network-saturated` and `lossy-network`, and `noisy-pod` and `starved-pod` for the network.

mod cadence;
mod contention;
mod counters;
mod datagrams;
mod detector;
mod limits;
mod load;
mod lossy;
mod rates;
mod talkers;

pub(crate) use counters::{
    Allowance, Conntrack, Namespace, NetworkReading, PodNetwork, Sockets, Softnet, Traffic,
};
pub(crate) use detector::NetworkDetector;
pub(crate) use rates::NetworkRates;
