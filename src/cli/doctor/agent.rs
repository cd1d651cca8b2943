//! The signals of a running agent, from its metrics.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    time::Duration,
};

use anyhow::{Context, Result, ensure};

use crate::{cli::listen::AGENT_PORT, http_client, model::Signal};

pub(super) const USUAL_ADDRESS: SocketAddr =
    SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), AGENT_PORT);

#[derive(Debug, Default)]
pub(super) struct AgentSignals {
    pub offered: Vec<Signal>,
    pub blind: Vec<Signal>,
}

impl AgentSignals {
    pub(super) fn ask(address: SocketAddr) -> Result<Self> {
        let url = format!("http://{address}/metrics").parse()?;
        let answer = http_client::agent_for(&url, Duration::from_secs(5)).get(&url).call();
        let metrics = answer
            .and_then(|mut answer| answer.body_mut().read_to_string())
            .with_context(|| format!("no agent answers at {address}"))?;
        let mut signals = Self::default();
        let series = metrics
            .lines()
            .filter_map(|it| it.strip_prefix("partywall_signal_available{signal=\""));
        for (name, value) in series.filter_map(|rest| rest.split_once("\"} ")) {
            let list = if value == "1" { &mut signals.offered } else { &mut signals.blind };
            list.extend(name.parse::<Signal>().ok());
        }
        ensure!(
            !signals.offered.is_empty() || !signals.blind.is_empty(),
            "what answers at {address} is no agent, or has taken no sample yet"
        );
        Ok(signals)
    }
}
