//! What is wrong for a pod where it is, or with a host. A problem says where the pod would be better off, and a
//! remedy says how to get it there.

pub(super) mod away_from_home;
pub(super) mod bad_host;
pub(super) mod disk_victim;
pub(super) mod drain;
mod fence;
mod kind;
pub(super) mod lasting_fault;
mod laxer_pool;
pub(super) mod migration;
pub(super) mod offender;
pub(super) mod piled_up;
mod route;
mod statement;
pub(super) mod victim;

pub(super) use kind::ProblemKind;
pub(super) use lasting_fault::HostProblem;
pub(super) use route::{route, wait_for_a_safe_landing};
pub(super) use statement::{Problem, Route};
