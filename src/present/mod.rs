//! What people are shown. Each screen is built once, as a `Document`, which is rendered as text for a
//! terminal or as HTML for the status page and for files.

mod check;
pub(crate) mod checkup;
mod config_rollout;
mod consequences;
pub(crate) mod csv;
mod document;
mod explanation;
mod exposures;
pub(crate) mod html;
mod incidents;
mod next_steps;
mod plot;
mod screens;
mod summary;
mod text;
mod upkeep;

pub(crate) use check::{Check, Level};
pub(crate) use config_rollout::ConfigRollout;
pub(crate) use consequences::Consequences;
pub(crate) use document::{Block, Document, Headline, Link, Plot, Row, Tone, fact};
pub(crate) use explanation::{Explanation, PastAction, is_a_move};
pub(crate) use exposures::loss_in_words;
pub(crate) use screens::{
    Price, Prices, bad_instances, banners, cost_summary, demo_banner, exposures_screen,
    history_of_a_node, history_screen, incident_list, incident_screen, node_list, node_screen,
    plan_screen, status_screen, step_in_words, steps_by_pool, ticket, troubles, workload_list,
    workload_screen,
};
pub(crate) use summary::{Attention, NodeSummary, Overview, PoolSummary, freezes_in_words};
pub(crate) use text::{block_as_text, or_dash, table, titled};
pub(crate) use upkeep::Upkeep;

#[cfg(test)]
mod tests;
