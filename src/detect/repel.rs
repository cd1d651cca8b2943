//! A `repel` ends on the agent's own clock, so that it cannot outlive the aggregator that asked.

use std::time::Duration;

use super::marks::NodeOverrides;
use crate::model::{Directive, Moment};

const LONGEST: Duration = Duration::from_mins(15);

#[derive(Debug, Default)]
pub(crate) struct RepelTimer(Option<(String, Moment)>);

impl RepelTimer {
    /// Takes out a `repel` whose time is up.
    pub(crate) fn apply(&mut self, now: Moment, mut steering: NodeOverrides) -> NodeOverrides {
        let Some(Directive::Repel { id, seconds }) = &steering.directive else { return steering };
        if self.0.as_ref().is_none_or(|(seen, _)| seen != id) {
            self.0 = Some((id.clone(), now + Duration::from_secs(*seconds).min(LONGEST)));
        }
        if self.left(now).is_none() {
            steering.directive = None;
        }
        steering
    }

    pub(crate) fn left(&self, now: Moment) -> Option<Duration> {
        self.0.as_ref().map(|(_, end)| end.since(now)).filter(|left| !left.is_zero())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repel_runs_from_when_its_id_is_first_seen_and_no_longer_than_the_cap() {
        let mut timer = RepelTimer::default();
        let mut holds = |second, id: &str, seconds| {
            let directive = Some(Directive::Repel { id: id.to_owned(), seconds });
            let now = Moment::START + Duration::from_secs(second);
            timer
                .apply(now, NodeOverrides { directive, ..NodeOverrides::default() })
                .directive
                .is_some()
        };
        assert_eq!([100, 159, 160].map(|second| holds(second, "a", 60)), [true, true, false]);
        assert_eq!(
            [200, 1099, 1100].map(|second| holds(second, "b", u64::MAX)),
            [true, true, false]
        );
    }
}
