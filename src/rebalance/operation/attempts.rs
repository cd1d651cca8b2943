//! Paces a call that is repeated until it has taken effect, also by a later leader.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    remaining::Remaining,
    state::{OperationState, Progress},
};
use crate::{model::Code, rebalance::Command};

const BETWEEN_ATTEMPTS: Duration = Duration::from_secs(15);
const MOST_ATTEMPTS: u32 = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Attempts(u32);

impl Attempts {
    pub(crate) fn have_begun(self) -> bool {
        self.0 > 0
    }

    /// Makes the call, or waits with `code` until it is due again. `None` after five minutes of that.
    pub(crate) fn make(
        &mut self,
        command: Command,
        code: Code,
        operation: &mut OperationState,
    ) -> Option<Progress> {
        if self.have_begun() && !operation.remaining.is_over() {
            return Some(Progress::Wait(code));
        }
        if self.0 >= MOST_ATTEMPTS {
            return None;
        }
        self.0 += 1;
        operation.remaining = Remaining::of(BETWEEN_ATTEMPTS);
        Some(Progress::Call(code, vec![command]))
    }
}
