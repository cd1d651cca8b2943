//! Losses add up to a verdict.

mod episode;
mod fault;
mod faults;
mod judge;

pub(crate) use judge::Judge;

#[cfg(test)]
mod tests;
