//! The real binary, run as its users run it. One test program keeps the build short.
#![expect(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

mod agones;
mod blockers;
mod chart;
mod cleanup;
mod commands;
mod dedicated;
mod demo;
mod docs;
mod guest;
mod import_circles;
mod layers;
mod main_job;
mod make_room;
mod migrate;
mod moves;
mod noisy_pods;
mod operator;
mod outages;
mod pools;
mod real_cgroups;
mod real_network;
mod real_nodes;
mod recordings;
mod reload;
mod remedies;
mod replicas;
mod restarts;
mod scheduler;
mod score;
mod security;
mod snapshots;
mod standalone;
mod support;
mod upgrades;
mod workstation;
