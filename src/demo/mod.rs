//! One incident on a made-up fleet. The machines, the API server and the controllers are stand-ins.
//! The detector, the verdict, the planner and the executor are the real ones, with shorter waits.

mod fleet;
mod machine;
mod manifests;

use std::time::Duration;

use anyhow::Result;
pub(crate) use fleet::Fleet;

use crate::{
    aggregator::Hub,
    config::{Config, Mode, MoveSettings, OrAuto, VerdictSettings},
};

/// The node that gets the neighbour.
pub(crate) const HURT: &str = "demo-games-2";
const STOLEN: f64 = 0.35;
const CALM_SECONDS: u32 = 3;
/// Time to read, and to try a command.
const PAUSE_SECONDS: u32 = 10;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Turn {
    NeighbourCame,
    Drained,
    NeighbourLeft,
    Released,
}

pub(crate) fn config() -> Config {
    let seconds = Duration::from_secs;
    Config {
        mode: Mode::Rebalance,
        verdict: VerdictSettings { breach_after: seconds(10), hold: seconds(10), ..<_>::default() },
        moves: MoveSettings {
            after: OrAuto::Fixed(seconds(5)),
            cool_down: OrAuto::Fixed(seconds(2)),
            ..<_>::default()
        },
        ..Config::default()
    }
}

/// It decides only what the neighbour does. The rest follows from the measurements.
pub(crate) async fn play(
    fleet: &Fleet,
    hub: &Hub,
    tell: impl Fn(Turn) -> Result<()>,
) -> Result<()> {
    fleet.pass(hub, CALM_SECONDS).await?;
    fleet.set_steal(HURT, STOLEN);
    tell(Turn::NeighbourCame)?;
    while !fleet.is_drained(HURT) {
        fleet.pass(hub, 1).await?;
    }
    fleet.pass(hub, 2).await?;
    tell(Turn::Drained)?;

    fleet.pass(hub, PAUSE_SECONDS).await?;
    fleet.set_steal(HURT, 0.0);
    tell(Turn::NeighbourLeft)?;
    while !fleet.is_open(HURT) {
        fleet.pass(hub, 1).await?;
    }
    fleet.pass(hub, 1).await?;
    tell(Turn::Released)?;
    fleet.pass(hub, PAUSE_SECONDS).await
}
