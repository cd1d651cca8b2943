use serde_json::Value;
use tempfile::TempDir;

use crate::{
    meter,
    support::{
        exporter::{Event, Machine, write_blocks},
        process::partywall,
        prometheus::Server,
    },
};

pub(crate) fn run() {
    let machine = |number: i64| {
        let machine =
            Machine::new(&format!("node-{number}"), ["web", "ci"][number as usize % 2], 60);
        let minutes = 600 + 150 * number..640 + 150 * number;
        match number % 10 {
            0 => machine.with(minutes, Event::Steal(0.3)),
            5 => machine.with(minutes, Event::SlowDisk(8.0)),
            7 => machine.with(minutes, Event::OwnLoad),
            _ => machine,
        }
    };
    let blocks = TempDir::new().unwrap();
    let span = write_blocks(&mut (0..50).map(machine).collect::<Vec<_>>(), 7 * 24, blocks.path());
    let prometheus = Server::prometheus_of(blocks.path(), &[]);
    let until = jiff::Timestamp::from_second(span.end).unwrap().to_string();
    let args = ["backtest", "--since=7d", "--until", &until, "--prometheus", &prometheus.url()];
    let (printed, cost) = meter::finish(partywall(&args).args(["-o", "json"]));
    let outcome: Value = serde_json::from_str(printed.lines().last().unwrap()).unwrap();
    let pools = outcome["pools"].as_array().unwrap().iter();
    let found: u64 = pools.filter_map(|pool| pool["episode_count"].as_u64()).sum();
    println!("50 nodes over 7 days: {cost}, {found} episodes where 10 were planted");
    println!("{}", meter::finish(&mut partywall(&args)).0);
}
