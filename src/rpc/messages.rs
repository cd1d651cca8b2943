//! Each message, beside the type of the model that it stands for.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    v1::{self, NodeCommand, change_node_request::Change},
    wire::{Twin, Wire},
};
use crate::{
    history::{
        AffectedWorkloads, Cost, Entry, Excerpt, Exposure, FollowUp, Incident, IncidentKind,
        Period, Place, Query, Reach, Saving, Spell, WorkloadHistory, WorkloadName, WorkloadQuery,
    },
    model::{
        Cause, ConfigState, DiskSignals, Episode, Finding, Freezes, Guidance, Harm, HostFacts,
        NodeRequest, Order, OrderKind, PeerMedian, Point, Reading, RecentLoss, Report,
        ResourceUser, Series, Signals, Space, Stall, UsualWork, Verdict, Victim,
    },
    present::{
        ConfigRollout, Consequences, Explanation, NodeSummary, Overview, PastAction, PoolSummary,
        Upkeep,
    },
    rebalance::{Plan, Step, ledger::ActionRecord, view::TopOwner},
};

/// A field has the same name on the wire, unless another or several follow it. Those under `unsent`
/// come off the wire as their default.
macro_rules! messages {
    ($($model:ident as $message:ident { $($field:ident $(: $name:tt)?),+ $(,)? } $(unsent { $($unsent:ident),+ })?;)+) => {$(
        impl Wire<v1::$message> for $model {
            fn to_wire(self) -> v1::$message {
                let mut message = v1::$message::default();
                $(on_the_wire!(message, $field $(, $name)?) = self.$field.to_wire();)+
                message
            }

            fn from_wire(message: v1::$message) -> Option<Self> {
                Some(Self {
                    $($field: Wire::from_wire(on_the_wire!(message, $field $(, $name)?))?,)+
                    $($($unsent: <_>::default(),)+)?
                })
            }
        }

        wire!($model as Option<v1::$message>: |it| Some(it.to_wire()), |it| it.unwrap_or_default().read());

        impl Twin for v1::$message {
            type Model = $model;
        }
    )+};
}

macro_rules! on_the_wire {
    ($message:ident, $field:ident) => { $message.$field };
    ($message:ident, $field:ident, $name:ident) => { $message.$name };
    ($message:ident, $field:ident, ($($name:ident),+)) => { ($($message.$name),+) };
}

// What agents and the aggregator tell each other.
messages! {
    Report as Report {
        verdict: (state, episode), harm, hold_left_seconds, health, findings, blind_spots, signals,
        recent_losses, recent_seconds, config,
    };
    ConfigState as ConfigState { digest, refusal };
    RecentLoss as RecentLoss { cause: (cause, cause_name), victim, is_measured: measured, thousandths };
    Episode as Episode {
        id, cause: (cause, cause_name), subject, evidence, relapses, hold_seconds, is_emptied: emptied,
    };
    Finding as Finding {
        cause: (cause, cause_name), subject, pod, severity, message, evidence, victims, users,
    };
    Victim as Victim { uid, pod, resource, stall_ratio };
    ResourceUser as ResourceUser { uid, pod, used, request };
    Signals as Signals {
        readings, cpu_busy_ratio, cpu_steal_ratio, steal_ratio_by_cpu, wake_lateness_seconds,
        baseline_wake_lateness_seconds, pressure, disks, spaces, stalled_pods,
    } unsent { offered };
    Reading as Reading { gauge, subject, unit, value, baseline, limit };
    Stall as Pressure { resource, some_ratio, full_ratio };
    DiskSignals as Disk {
        name, role, model, raid_set, read_iops, write_iops, read_bytes_per_second,
        write_bytes_per_second, read_await_seconds, write_await_seconds, queue_depth,
        baseline_await_seconds, temperature_celsius, worn_ratio, history: usual_await_seconds,
    };
    Space as Space { mount, device, size_bytes, free_bytes } unsent { free_inode_ratio };
    HostFacts as Host { kernel, cpu_model, cpus, memory_bytes, agent_version };
    Guidance as Guidance { emptied_episode, peer_medians };
    PeerMedian as PeerMedian { gauge, median, nodes };
}

// What consumers are told of the present.
messages! {
    Overview as ListPoolsResponse { mode, pools, blockers, freezes, standalone, demo, config,
        later_freezes, upkeep,
    }
        unsent { nodes };
    Upkeep as Upkeep { version, leaderless_seconds, mismatched_agents, unmatched_pools, stuck_pools };
    Consequences as Consequences { follows, warnings };
    ConfigRollout as ConfigRollout { aggregator, awaits_restart, behind, refusing, refusal };
    PoolSummary as Pool {
        name, kind, mode, nodes, max_nodes, breached_nodes, quarantined_nodes, unknown_nodes, budget,
        budget_used, observed_seconds, breached_seconds, stolen_seconds, steal_observed_seconds,
        cpu_models,
    };
    NodeSummary as Node {
        name, uid, pool, zone, platform, in_nomad, state, since: since_unix_seconds, fresh, ready,
        paused, cordoned, order, unmeasured, episode, hold_left_seconds, health, taint, directive,
        findings, harm, blind_spots,
    } unsent { heat };
    Explanation as GetNodeResponse {
        node, mode, mode_rule, pool_rules, wide_event, host, report, report_age_seconds, offender,
        history, done: deeds, moving, plan, demo,
    } unsent { stalled_pods, blind_spots, next };
    Order as Order { action, by, reason, since: since_unix_seconds, until: until_unix_seconds,
        from: from_unix_seconds, only_moves,
    };
    Plan as Plan { steps, refused, blockers }
        unsent { would_stay, directives, emptied, wide_events, yielding, unknown_pools };
    Step as Step { action, pool, node, pod, to, nodes, code, reason, waits, due };
    PastAction as Deed { t: unix_seconds, record: (serial, uid, outcome, step) };
    Series as Series { signal, subject, unit, limit, points };
    Point as Point { t: unix_seconds, value, baseline };
}

// And of the past.
messages! {
    Query as ListIncidentsRequest {
        node, pool, period: (since_unix_seconds, until_unix_seconds), with_signals, by_day,
    };
    Excerpt as ListIncidentsResponse {
        incidents, costs, costs_since: costs_since_unix_seconds, costs_until: costs_until_unix_seconds,
        savings, not_stored, reach,
    };
    Saving as Saving { pool, moves, measured_moves, pod_seconds, node_seconds };
    WorkloadQuery as GetWorkloadHistoryRequest {
        workload: (kind, namespace, name), period: (since_unix_seconds, until_unix_seconds), pool,
    };
    WorkloadHistory as GetWorkloadHistoryResponse {
        exposures, lost_seconds, running_pods, unwatched_pods, not_stored, reach,
    };
    Exposure as Exposure {
        pod, pod_created: pod_created_unix_seconds, workload, controller, node, pool,
        cause: (cause, cause_name), began: began_unix_seconds, until: until_unix_seconds, lost_seconds,
        pod_left, incident, done,
    };
    Reach as Reach { watched_seconds, dropped_until: dropped_until_unix_seconds, node_state };
    Incident as Incident {
        id, node, node_uid, pool, zone, machine_type, provider_id, cpus, kind: (cause, cause_name), evidence,
        first_sign: first_sign_unix_seconds, began: began_unix_seconds, ended: ended_unix_seconds,
        harm, spells, hurt, entries, signals,
    } unsent { bookkeeping };
    Spell as Spell { first_sign: first_sign_unix_seconds, harm };
    AffectedWorkloads as Hurt { workloads, namespaces, moved, to_move, blocked, staying };
    Entry as Entry { id, t: unix_seconds, kind, text, code, serial, uid, pod, follow_up };
    FollowUp as FollowUp { before, after, node, effect };
    Cost as Cost {
        day: day_unix_seconds, place: (pool, zone, machine_type), node_seconds, cpu_seconds, stolen_cpu_seconds,
        stolen_node_seconds, disk_observed_seconds, lost_disk_seconds, other_lost_seconds,
    };
}

wire!(Verdict as (i32, Option<v1::Episode>):
    |it| (it.state.to_wire(), it.episode.to_wire()),
    |(state, episode)| Some(Self { state: Wire::from_wire(state)?, episode: Wire::from_wire(episode)? })
);
wire!(ActionRecord as (u64, String, i32, Option<v1::Step>):
    |it| (it.serial, it.uid, it.outcome.to_wire(), it.step.to_wire()),
    |(serial, uid, outcome, step)| {
        Some(Self { serial, uid, outcome: Wire::from_wire(outcome)?, step: step?.read()? })
    }
);
wire!(IncidentKind as (i32, String):
    |kind| Option::<Cause>::from(kind).to_wire(),
    |cause| Option::<Cause>::from_wire(cause).map(Self::from)
);
wire!(Place as (String, Option<String>, Option<String>):
    |it| (it.pool, it.zone, it.machine_type),
    |(pool, zone, machine_type)| Some(Self { pool, zone, machine_type })
);
wire!(Period as (Option<i64>, Option<i64>): |it| (it.since, it.until), |(since, until)| Some(Self { since, until }));
wire!(WorkloadName as (String, String, String):
    |it| (it.kind, it.namespace, it.name),
    |(kind, namespace, name)| Some(Self { kind, namespace, name })
);
wire!(TopOwner as String: |it| it.to_string(), |it| Some(it.into()));
wire!(Harm as Option<v1::Harm>: |it| Some(it.to_wire()), |it| Wire::<v1::Harm>::from_wire(it?));

/// With its sentence.
impl Wire<v1::Harm> for Harm {
    fn to_wire(self) -> v1::Harm {
        let (message, (cause, cause_name)) = (self.to_string(), self.cause.to_wire());
        let Self { subject, over_seconds, present_seconds, lost_seconds, .. } = self;
        v1::Harm {
            cause,
            subject,
            over_seconds,
            present_seconds,
            lost_seconds,
            message,
            cause_name,
        }
    }

    fn from_wire(harm: v1::Harm) -> Option<Self> {
        let v1::Harm { subject, over_seconds, present_seconds, lost_seconds, .. } = harm;
        let cause = Wire::from_wire((harm.cause, harm.cause_name))?;
        Some(Self { cause, subject, over_seconds, present_seconds, lost_seconds })
    }
}

impl Wire<BTreeMap<String, f64>> for Arc<[UsualWork]> {
    fn to_wire(self) -> BTreeMap<String, f64> {
        self.iter().map(|usual| (usual.kind.clone(), usual.await_seconds)).collect()
    }

    fn from_wire(by_kind: BTreeMap<String, f64>) -> Option<Self> {
        Some(
            by_kind
                .into_iter()
                .map(|(kind, await_seconds)| UsualWork { kind, await_seconds })
                .collect(),
        )
    }
}

impl Wire<Vec<v1::Freeze>> for Freezes {
    fn to_wire(self) -> Vec<v1::Freeze> {
        let freeze = |(pool, order): (Option<&str>, &Order)| v1::Freeze {
            pool: pool.map(str::to_owned),
            order: order.clone().to_wire(),
        };
        self.iter().map(freeze).collect()
    }

    fn from_wire(freezes: Vec<v1::Freeze>) -> Option<Self> {
        Some(freezes.into_iter().filter_map(|it| Some((it.pool, it.order?.read()?))).collect())
    }
}

impl v1::ChangeNodeRequest {
    pub(crate) fn of(node: &str, request: &NodeRequest) -> Self {
        let command = |command: NodeCommand| Change::Command(command.into());
        let change = match request {
            NodeRequest::Order(order) => Change::Order(v1::Order::of(order.clone())),
            NodeRequest::Resume => command(NodeCommand::Resume),
            NodeRequest::Release => command(NodeCommand::Release),
            NodeRequest::Retry => command(NodeCommand::Retry),
            NodeRequest::Rebaseline => command(NodeCommand::Rebaseline),
        };
        Self { node: node.to_owned(), change: Some(change) }
    }

    /// `None` for one that makes no sense, or is of a later release.
    pub(crate) fn request(&self) -> Option<NodeRequest> {
        match self.change.clone()? {
            Change::Order(order) => {
                order.checked().filter(|it| it.action != OrderKind::Freeze).map(NodeRequest::Order)
            }
            Change::Command(command) => match NodeCommand::try_from(command).ok()? {
                NodeCommand::Unspecified => None,
                NodeCommand::Resume => Some(NodeRequest::Resume),
                NodeCommand::Release => Some(NodeRequest::Release),
                NodeCommand::Retry => Some(NodeRequest::Retry),
                NodeCommand::Rebaseline => Some(NodeRequest::Rebaseline),
            },
        }
    }
}

impl v1::Order {
    /// One that is to be stored.
    pub(crate) fn checked(self) -> Option<Order> {
        const YEAR_9999: i64 = 253_370_764_800;
        let is_short = |text: &String| text.chars().count() <= Order::LONGEST_TEXT;
        self.read().filter(|order| {
            order.by.iter().chain(&order.reason).all(is_short)
                && order
                    .since
                    .iter()
                    .chain(&order.from)
                    .chain(&order.until)
                    .all(|it| (0..YEAR_9999).contains(it))
        })
    }
}
