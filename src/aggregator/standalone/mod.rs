//! Stands where the API server does, for hosts without Kubernetes. It decides nothing.
//!
//! What closes a host is stored before it takes effect. What opens one takes effect at once, and is
//! stored when that is possible. So a kill loses no budget, and a full disk strands no quarantine.

mod control;
mod files;
mod host;
mod hosts;
mod namesakes;
mod nomad_keeper;
mod order_clock;
mod presence;
mod server;

use std::convert::Infallible;

use futures::future::OptionFuture;

use super::Hub;
use nomad_keeper::NomadKeeper;

pub(crate) use control::Control;
pub(crate) use server::Standalone;

impl Standalone {
    pub(super) async fn keep_running(&self, hub: &Hub) -> Infallible {
        let holds = std::mem::take(&mut self.state().earlier.holds);
        let keeper = self.nomad.as_ref().map(|nomad| NomadKeeper::new(self, hub, nomad, holds));
        tokio::select! {
            never = self.keep_saving(hub) => never,
            Some(never) = OptionFuture::from(keeper.map(NomadKeeper::keep_running)) => never,
        }
    }
}
