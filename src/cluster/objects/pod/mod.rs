//! Reading a Pod.

mod arrival;
mod cpu_request;
mod fields;
mod local_volumes;
mod rules;

pub(crate) use arrival::Arrival;
pub(crate) use fields::project;
