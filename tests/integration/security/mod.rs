//! TLS, tokens and the admission policies, on a real API server.

mod calls;
mod certificate;
mod faults;
mod policies;
mod remedies;
