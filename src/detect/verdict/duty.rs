use std::{collections::VecDeque, time::Duration};

use crate::model::Moment;

/// The recent stretches of time in which one cause was found.
#[derive(Debug, Default)]
pub(super) struct Duty(VecDeque<(Moment, Moment)>);

impl Duty {
    pub(super) fn add(&mut self, from: Moment, to: Moment) {
        match self.0.back_mut() {
            Some((_, end)) if *end >= from => *end = to,
            _ => self.0.push_back((from, to)),
        }
    }

    /// Returns whether anything is left.
    pub(super) fn keep_last(&mut self, span: Duration, now: Moment) -> bool {
        while self.0.pop_front_if(|(_, end)| now.since(*end) >= span).is_some() {}
        if let Some((start, _)) = self.0.front_mut() {
            *start = *start + now.since(*start).saturating_sub(span);
        }
        !self.0.is_empty()
    }

    pub(super) fn total(&self) -> Duration {
        self.0.iter().map(|(start, end)| end.since(*start)).sum()
    }
}
