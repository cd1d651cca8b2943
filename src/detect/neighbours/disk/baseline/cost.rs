//! What work costs on one disk: busy time and waiting time, each fitted as a non-negative sum over
//! reads, writes, flushes, bytes read and bytes written. A few running sums are the whole state.

use nalgebra::{Cholesky, Const, SMatrix, SVector};
use serde::{Deserialize, Serialize};

use crate::detect::neighbours::disk::rates::{BYTES_LIKE_A_REQUEST, IoWork};

const KINDS: usize = 5;
/// The amount of each kind of work in an average request.
type Mix = SVector<f64, KINDS>;
type Matrix = SMatrix<f64, KINDS, KINDS>;

/// A second with this many requests is a whole second of evidence. A busier one counts no more, or
/// one burst would outweigh an hour of ordinary work.
const TELLING_REQUESTS: f64 = 10.0;
const LEAST_EVIDENCE_SECONDS: f64 = 15.0;
/// Long, so that a slow decline is not followed.
const MOST_EVIDENCE_SECONDS: f64 = 7.0 * 86_400.0;
/// A kind of work that was never seen counts as seen for this long, which keeps the sums solvable.
const UNSEEN_SECONDS: f64 = 0.0025;
/// Work that was seen for one second may cost this much more than its fit, as a share of that. The margin falls
/// with the square root of the evidence.
const MARGIN: f64 = 1.0;

/// Seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Cost {
    pub busy: f64,
    pub wait: f64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Estimate {
    pub likely: Cost,
    /// Far above `likely` for work unlike any that the disk has done.
    pub at_most: Cost,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct CostModel {
    /// The sums of a weighted least-squares fit: of mix times mix, and of mix times each cost.
    products: Matrix,
    busy_sums: Mix,
    wait_sums: Mix,
    fit: Option<Box<Fit>>,
}

#[derive(Clone, Debug)]
struct Fit {
    busy: Mix,
    wait: Mix,
    usual_mix: Mix,
    evidence: Cholesky<f64, Const<KINDS>>,
}

/// Enough to rebuild the sums, even when rounded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SavedCost {
    /// Seconds for a read, a write, a flush, 64 KiB read and 64 KiB written.
    busy: [f64; KINDS],
    wait: [f64; KINDS],
    /// The lower Cholesky factor of the products, row by row.
    evidence: [f64; KINDS * (KINDS + 1) / 2],
}

impl Estimate {
    pub(crate) fn is_of_familiar_work(&self) -> bool {
        self.at_most.wait <= 2.0 * self.likely.wait
    }
}

impl CostModel {
    /// `weight` is 1 for work that is surely normal. Nothing changes until [`Self::refit`].
    pub(crate) fn learn(&mut self, work: &IoWork, weight: f64) {
        let Some(mix) = mix_of(work) else { return };
        let seconds = weight * work.span.min(work.requests() / TELLING_REQUESTS);
        self.products += seconds * mix * mix.transpose();
        self.busy_sums += seconds * work.busy() / work.requests() * mix;
        self.wait_sums += seconds * work.wait() / work.requests() * mix;
    }

    pub(crate) fn refit(&mut self) {
        let kept = (MOST_EVIDENCE_SECONDS / self.evidence_seconds()).min(1.0);
        self.products *= kept;
        self.busy_sums *= kept;
        self.wait_sums *= kept;
        self.fit = self.solve().map(Box::new);
    }

    fn solve(&self) -> Option<Fit> {
        let seconds = self.evidence_seconds();
        if seconds < LEAST_EVIDENCE_SECONDS {
            return None;
        }
        let products = self.products + unseen();
        Some(Fit {
            busy: non_negative_solution(&products, self.busy_sums)?,
            wait: non_negative_solution(&products, self.wait_sums)?,
            usual_mix: self.products * any_request() / seconds,
            evidence: products.cholesky()?,
        })
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.fit.is_some()
    }

    pub(crate) fn evidence_seconds(&self) -> f64 {
        any_request().dot(&(self.products * any_request()))
    }

    /// `None` until the disk has done enough work.
    pub(crate) fn estimate(&self, work: &IoWork) -> Option<Estimate> {
        let (fit, mix) = (self.fit.as_ref()?, mix_of(work)?);
        let margin_of = |mix: &Mix| MARGIN * mix.dot(&fit.evidence.solve(mix)).sqrt();
        let margin = margin_of(&mix);
        // No cost is negative, so twice the usual amount of every kind costs twice as much at most.
        let times_usual = mix.zip_fold(&fit.usual_mix, 0.0, |most: f64, amount, usual| {
            if amount > 0.0 { most.max(amount / usual.abs()) } else { most }
        });
        let ceiling = times_usual * (1.0 + MARGIN / self.evidence_seconds().sqrt());
        let cost = |prices: &Mix| {
            let (likely, usual) = (prices.dot(&mix), prices.dot(&fit.usual_mix));
            let at_most = (likely + margin * likely.max(usual)).min(ceiling * usual);
            [likely, at_most].map(|seconds| seconds * work.requests())
        };
        let (busy, wait) = (cost(&fit.busy), cost(&fit.wait));
        Some(Estimate {
            likely: Cost { busy: busy[0], wait: wait[0] },
            at_most: Cost { busy: busy[1], wait: wait[1] },
        })
    }

    /// The disk's average request, with its wait as a read's.
    pub(crate) fn usual_request(&self) -> Option<IoWork> {
        let fit = self.fit.as_ref()?;
        let [reads, writes, flushes, read, written] = fit.usual_mix.into();
        Some(IoWork {
            reads,
            writes,
            flushes,
            read_bytes: read * BYTES_LIKE_A_REQUEST,
            write_bytes: written * BYTES_LIKE_A_REQUEST,
            read_time: fit.wait.dot(&fit.usual_mix),
            ..IoWork::default()
        })
    }

    pub(crate) fn save(&self) -> Option<SavedCost> {
        let fit = self.fit.as_ref()?;
        let factor = fit.evidence.l();
        let evidence: Vec<_> = lower_triangle().map(|at| rounded(factor[at])).collect();
        Some(SavedCost {
            busy: fit.busy.map(rounded).into(),
            wait: fit.wait.map(rounded).into(),
            evidence: evidence.try_into().ok()?,
        })
    }

    /// Figures that make no sense give a model that knows nothing.
    pub(crate) fn restore(saved: &SavedCost) -> Self {
        const LARGEST: f64 = 1e6;
        let is_a_price = |seconds: &f64| (0.0..LARGEST).contains(seconds);
        if !saved.busy.iter().chain(&saved.wait).all(is_a_price)
            || saved.evidence.iter().any(|figure| figure.abs() >= LARGEST)
        {
            return Self::default();
        }
        let mut factor = Matrix::zeros();
        for (at, figure) in lower_triangle().zip(saved.evidence) {
            factor[at] = figure;
        }
        let products = factor * factor.transpose();
        let mut model = Self {
            products: products - unseen(),
            busy_sums: products * Mix::from(saved.busy),
            wait_sums: products * Mix::from(saved.wait),
            fit: None,
        };
        model.refit();
        if model.fit.is_some() { model } else { Self::default() }
    }
}

/// To three digits.
pub(crate) fn rounded(figure: f64) -> f64 {
    format!("{figure:.2e}").parse().unwrap_or(figure)
}

fn mix_of(work: &IoWork) -> Option<Mix> {
    let amounts = Mix::new(
        work.reads,
        work.writes,
        work.flushes,
        work.read_bytes / BYTES_LIKE_A_REQUEST,
        work.write_bytes / BYTES_LIKE_A_REQUEST,
    );
    (work.requests() > 0.0).then(|| amounts / work.requests())
}

/// Each request is a read or a write, so this times any mix is 1.
fn any_request() -> Mix {
    Mix::new(1.0, 1.0, 0.0, 0.0, 0.0)
}

fn unseen() -> Matrix {
    Matrix::from_diagonal_element(UNSEEN_SECONDS)
}

fn lower_triangle() -> impl Iterator<Item = (usize, usize)> {
    (0..KINDS).flat_map(|row| (0..=row).map(move |column| (row, column)))
}

/// Least squares, again and again without the kind whose price came out the most negative.
fn non_negative_solution(products: &Matrix, mut sums: Mix) -> Option<Mix> {
    let mut products = *products;
    for _ in 0..=KINDS {
        let prices = products.cholesky()?.solve(&sums);
        let (kind, lowest) = prices.argmin();
        if lowest >= 0.0 {
            return Some(prices);
        }
        products.fill_row(kind, 0.0);
        products.fill_column(kind, 0.0);
        products[(kind, kind)] = 1.0;
        sums[kind] = 0.0;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    /// On a disk that takes 0.5 ms a read, 1 ms a write and 4 ms a MiB.
    fn work(reads: f64, writes: f64, kib: f64) -> IoWork {
        let for_size = kib / 1024.0 * 4e-3;
        let (read_time, write_time) = (reads * (0.5e-3 + for_size), writes * (1e-3 + for_size));
        IoWork {
            span: 1.0,
            reads,
            writes,
            read_bytes: reads * kib * 1024.0,
            write_bytes: writes * kib * 1024.0,
            read_time,
            write_time,
            busy_time: read_time + write_time,
            ..IoWork::default()
        }
    }

    fn after(seconds: &[IoWork]) -> CostModel {
        let mut model = CostModel::default();
        seconds.iter().cycle().take(600).for_each(|work| model.learn(work, 1.0));
        model.refit();
        model
    }

    fn varied() -> CostModel {
        after(&[
            work(80.0, 0.0, 4.0),
            work(20.0, 0.0, 256.0),
            work(0.0, 50.0, 8.0),
            work(0.0, 30.0, 128.0),
        ])
    }

    #[test]
    fn a_mix_that_never_occurred_is_priced_from_its_parts() {
        let mixed = work(300.0, 100.0, 32.0);
        let estimate = varied().estimate(&mixed).unwrap();
        assert!((estimate.likely.wait / mixed.wait() - 1.0).abs() < 0.01, "{estimate:?}");
        assert!(estimate.at_most.wait < 1.2 * mixed.wait(), "{estimate:?}");
    }

    #[test]
    fn an_unseen_kind_of_work_may_cost_far_more() {
        let model = after(&[work(80.0, 0.0, 4.0)]);
        for unseen in [work(0.0, 80.0, 4.0), work(80.0, 0.0, 1024.0)] {
            let estimate = model.estimate(&unseen).unwrap();
            assert!(estimate.at_most.wait > 10.0 * unseen.wait(), "{estimate:?}");
            assert!(!estimate.is_of_familiar_work());
        }
    }

    #[test]
    fn smaller_requests_cost_no_more_than_the_usual_ones() {
        let usual = work(80.0, 0.0, 256.0);
        let estimate = after(&[usual]).estimate(&work(80.0, 0.0, 4.0)).unwrap();
        assert!(estimate.at_most.wait < 1.1 * usual.wait(), "{estimate:?}");
    }

    #[test]
    fn a_model_that_is_saved_and_restored_again_and_again_gives_the_same_prices() {
        for (first, work) in [
            (varied(), work(300.0, 100.0, 32.0)),
            (after(&[work(70.0, 30.0, 16.0)]), work(70.0, 30.0, 16.0)),
        ] {
            let last =
                (0..100).fold(first.clone(), |model, _| CostModel::restore(&model.save().unwrap()));
            let [first, last] = [first, last].map(|it| it.estimate(&work).unwrap().at_most.wait);
            assert!((last / first - 1.0).abs() < 0.02, "{first} became {last}");
        }
    }
}
