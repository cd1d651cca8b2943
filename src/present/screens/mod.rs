//! One file for each screen.

mod bad_instances;
mod costs;
mod history;
mod incident;
mod node;
mod plan;
mod status;
mod workload;

pub(crate) use bad_instances::bad_instances;
pub(crate) use costs::{Price, Prices, cost_summary};
pub(crate) use history::{history_of_a_node, history_screen, incident_list};
pub(crate) use incident::{incident_screen, ticket};
pub(crate) use node::{node_screen, step_in_words};
pub(crate) use plan::{plan_screen, steps_by_pool};
pub(crate) use status::{banners, demo_banner, node_list, status_screen, troubles};
pub(crate) use workload::{exposures_screen, workload_list, workload_screen};
