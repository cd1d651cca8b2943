//! What `node_exporter` left in Prometheus becomes `Counters`, a page at a time.

mod client;
mod machines;
mod page_size;
mod readings;
mod search;

use anyhow::Result;

use machines::Machine;

pub(crate) use client::{Endpoint, Prometheus};
pub(crate) use machines::Identity;
pub(crate) use readings::{DiskFacts, Reading};
pub(crate) use search::{Grid, Search};

const STEPS_IN_A_WINDOW: i64 = 720;
/// About 12 MB of JSON, and a hundredth of what Prometheus allows one query.
const POINTS_IN_A_PAGE: usize = 400_000;
/// Their names go into one regular expression.
const MACHINES_IN_A_PAGE: usize = 100;

/// One node's readings within one window and one boot.
#[derive(Debug)]
pub(crate) struct Stretch {
    pub identity: Identity,
    pub disks: Vec<DiskFacts>,
    /// Oldest first, and never empty.
    pub readings: Vec<Reading>,
}

#[derive(Debug)]
pub(crate) struct Page {
    /// Of its window.
    pub start: i64,
    pub stretches: Vec<Stretch>,
    /// The share of the search that is done.
    pub progress: f64,
}

impl Search {
    /// Each node's stretches come in order. It stops when `take` returns false.
    pub(crate) fn read(&self, from: &Prometheus, mut take: impl FnMut(Page) -> bool) -> Result<()> {
        let windows: Vec<_> = self.grid.pieces(STEPS_IN_A_WINDOW).collect();
        for (number, &window) in windows.iter().enumerate() {
            let machines = machines::find(from, self, window)?;
            let mut left = &machines[..];
            while !left.is_empty() {
                let page;
                (page, left) = left.split_at(page_size(left, window));
                let stretches = self.stretches(from, page, window)?;
                let within = 1.0 - left.len() as f64 / machines.len() as f64;
                if !take(Page {
                    start: window.start,
                    stretches,
                    progress: (number as f64 + within) / windows.len() as f64,
                }) {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn stretches(&self, from: &Prometheus, page: &[Machine], window: Grid) -> Result<Vec<Stretch>> {
        let instances: Vec<_> = page.iter().map(|it| regex_of(&it.key.instance)).collect();
        let pattern = serde_json::to_string(&instances.join("|"))?;
        let matchers = format!("instance=~{pattern},{}", self.selector);
        let mut read = readings::read(from, &matchers, window)?;
        let mut stretches = Vec::new();
        for machine in page {
            let Some((disks, readings)) = read.remove(&machine.key) else { continue };
            for boot in readings.chunk_by(|before, after| !after.is_of_a_later_boot_than(before)) {
                let span = boot[0].at.unix_seconds()..=boot[boot.len() - 1].at.unix_seconds();
                let (identity, disks) = (machine.identity(&span), disks.clone());
                stretches.push(Stretch { identity, disks, readings: boot.to_vec() });
            }
        }
        Ok(stretches)
    }
}

/// One machine always fits.
fn page_size(machines: &[Machine], window: Grid) -> usize {
    let mut points = 0;
    let fits = |machine: &&Machine| {
        points += machine.series * window.len() as usize;
        points <= POINTS_IN_A_PAGE
    };
    machines.iter().take(MACHINES_IN_A_PAGE).take_while(fits).count().max(1)
}

/// Matches `text` and nothing else.
fn regex_of(text: &str) -> String {
    let escape = |c: char| r"\.+*?()|[]{}^$".contains(c).then_some('\\').into_iter().chain([c]);
    text.chars().flat_map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_cover_a_grid_once_and_its_coarse_form_reaches_back_to_its_start() {
        let grid = Grid { start: 1000, end: 1600, step: 60 };
        let pieces: Vec<_> = grid.pieces(4).map(|piece| (piece.start, piece.end)).collect();
        assert_eq!(pieces, [(1000, 1180), (1240, 1420), (1480, 1600)]);
        for steps in [1, 23, 24, 25, 720] {
            let coarse = Grid { end: 1000 + 60 * (steps - 1), ..grid }.coarse();
            assert!(coarse.start - coarse.step < 1000 && coarse.len() == 24, "{coarse:?}");
        }
    }
}
