//! Reading a Pod.

mod arrival;
mod cpu_request;
mod fields;
mod local_volumes;
mod requests;
mod rules;

pub(crate) use arrival::Arrival;
pub(crate) use fields::project;
pub(crate) use requests::effective as requests_of;
