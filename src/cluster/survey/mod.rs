//! What the command line reads once: the installation, its rights, and the cluster as it is now.

mod admission;
mod installation;
mod inventory;
mod listing;

pub(crate) use admission::Admission;
pub(crate) use installation::Replica;
pub(crate) use inventory::{Daemons, PodSurvey, Release, Right};
