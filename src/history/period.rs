/// The time that is asked for, in Unix seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Period {
    /// `None` asks only for what is still open.
    pub since: Option<i64>,
    /// The first second that is left out. `None` is now.
    pub until: Option<i64>,
}

impl Period {
    pub(crate) const EVER: Self = Self::since(0);

    pub(crate) const fn since(time: i64) -> Self {
        Self { since: Some(time), until: None }
    }

    pub(super) fn overlaps(self, began: i64, ended: Option<i64>) -> bool {
        self.until.is_none_or(|until| began < until)
            && ended.is_none_or(|ended| self.since.is_some_and(|since| ended >= since))
    }

    pub(crate) fn end(self, now: i64) -> i64 {
        self.until.map_or(now, |until| until.min(now))
    }
}
