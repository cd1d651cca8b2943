//! How many steps to ask a server for at once.

#[derive(Debug, smart_default::SmartDefault)]
pub(super) struct PageSize {
    #[default(u16::MAX.into())]
    pub steps: i64,
    /// What the server's fixed limits allow.
    #[default(u16::MAX.into())]
    most: i64,
    /// The good answers in a row after which it doubles.
    #[default(1)]
    patience: u32,
    good_answers: u32,
    has_just_grown: bool,
}

impl PageSize {
    pub(super) fn handle_answer(&mut self) {
        self.good_answers += 1;
        self.has_just_grown = self.good_answers >= self.patience && self.steps < self.most;
        if self.has_just_grown {
            self.steps = self.most.min(2 * self.steps);
            self.good_answers = 0;
        }
    }

    /// A limit stays where it is.
    pub(super) fn handle_too_much(&mut self, asked: i64) {
        self.most = (asked / 2).max(1);
        self.steps = self.most;
    }

    /// A server is often slow only for a while. One that is always slow at a size is asked for it
    /// less and less often.
    pub(super) fn handle_timeout(&mut self, asked: i64) {
        if std::mem::take(&mut self.has_just_grown) {
            self.patience = self.patience.saturating_mul(4);
        }
        self.steps = (asked / 2).max(1);
        self.good_answers = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The requests and the timeouts that it takes to read 100 queries of 720 steps.
    fn read(mut times_out: impl FnMut(usize, i64) -> bool) -> (usize, usize) {
        let (mut size, mut requests, mut timeouts) = (PageSize::default(), 0, 0);
        for _ in 0..100 {
            let mut left = 720;
            while left > 0 {
                let asked = size.steps.min(left);
                requests += 1;
                if times_out(requests, asked) {
                    timeouts += 1;
                    size.handle_timeout(asked);
                } else {
                    left -= asked;
                    size.handle_answer();
                }
            }
        }
        (requests, timeouts)
    }

    #[test]
    fn it_grows_back_after_a_bad_moment_and_seldom_tries_what_is_always_too_slow() {
        let (requests, _) = read(|request, _| request <= 7);
        assert!(requests <= 120, "{requests}");
        let (requests, timeouts) = read(|_, steps| steps > 200);
        assert!(requests <= 450 && timeouts <= 10, "{requests} {timeouts}");
    }
}
