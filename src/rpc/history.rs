//! The history goes on the wire, and comes off it. What a newer aggregator sends and we do not know is
//! left out.

use super::{convert, overview, v1};
use crate::history::{
    AffectedWorkloads, Cost, Effect, Entry, Excerpt, FollowUp, Incident, Place, Query, Reach,
};

impl v1::ListIncidentsRequest {
    pub(super) fn of(Query { node, since, with_signals }: Query) -> Self {
        Self { node, since_unix_seconds: since, with_signals }
    }

    pub(crate) fn read(self) -> Query {
        Query { node: self.node, since: self.since_unix_seconds, with_signals: self.with_signals }
    }
}

impl v1::ListIncidentsResponse {
    pub(crate) fn of(Excerpt { incidents, costs, not_stored, reach }: Excerpt) -> Self {
        let reach = reach.map(|it| v1::Reach {
            watched_seconds: it.watched_seconds,
            dropped_until_unix_seconds: it.dropped_until,
            node_state: it.node_state.map_or(v1::State::Unspecified.into(), Into::into),
        });
        let incidents = incidents.into_iter().map(v1::Incident::of).collect();
        Self { incidents, costs: costs.into_iter().map(v1::Cost::of).collect(), not_stored, reach }
    }

    pub(super) fn read(self) -> Excerpt {
        Excerpt {
            incidents: self.incidents.into_iter().map(v1::Incident::read).collect(),
            costs: self.costs.into_iter().map(v1::Cost::read).collect(),
            not_stored: self.not_stored,
            reach: self.reach.map(|it| Reach {
                watched_seconds: it.watched_seconds,
                dropped_until: it.dropped_until_unix_seconds,
                node_state: it.node_state().known(),
            }),
        }
    }
}

impl v1::Incident {
    fn of(incident: Incident) -> Self {
        let AffectedWorkloads { workloads, namespaces, moved, to_move, blocked, staying } =
            incident.hurt;
        let (workloads, namespaces) = (Vec::from_iter(workloads), Vec::from_iter(namespaces));
        Self {
            id: incident.id,
            node: incident.node,
            node_uid: incident.node_uid,
            pool: incident.pool,
            zone: incident.zone,
            machine_type: incident.machine_type,
            provider_id: incident.provider_id,
            cause: incident.cause.map_or(v1::Cause::Unspecified.into(), Into::into),
            evidence: incident.evidence,
            first_sign_unix_seconds: incident.first_sign,
            began_unix_seconds: incident.began,
            ended_unix_seconds: incident.ended,
            harm: incident.harm.as_ref().map(convert::harm),
            hurt: Some(v1::Hurt { workloads, namespaces, moved, to_move, blocked, staying }),
            entries: incident.entries.into_iter().map(v1::Entry::of).collect(),
            signals: incident.signals.into_iter().map(v1::Series::of).collect(),
        }
    }

    fn read(self) -> Incident {
        let cause = self.cause().known();
        let v1::Hurt { workloads, namespaces, moved, to_move, blocked, staying } =
            self.hurt.unwrap_or_default();
        let [workloads, namespaces] = [workloads, namespaces].map(|it| it.into_iter().collect());
        Incident {
            id: self.id,
            node: self.node,
            node_uid: self.node_uid,
            pool: self.pool,
            zone: self.zone,
            machine_type: self.machine_type,
            provider_id: self.provider_id,
            cause,
            evidence: self.evidence,
            first_sign: self.first_sign_unix_seconds,
            began: self.began_unix_seconds,
            ended: self.ended_unix_seconds,
            harm: self.harm.and_then(v1::Harm::read),
            hurt: AffectedWorkloads { workloads, namespaces, moved, to_move, blocked, staying },
            entries: self.entries.into_iter().filter_map(v1::Entry::read).collect(),
            signals: self.signals.into_iter().filter_map(overview::series).collect(),
            bookkeeping: <_>::default(),
        }
    }
}

impl v1::Entry {
    fn of(Entry { id, t, kind, text, code, serial, uid, pod, follow_up }: Entry) -> Self {
        let follow_up = follow_up.map(|FollowUp { before, after, node, effect }| v1::FollowUp {
            before,
            after,
            node,
            effect: effect.to_string(),
        });
        let (kind, code) = (kind.to_string(), code.map(String::from));
        Self { id, unix_seconds: t, kind, text, code, serial, uid, pod, follow_up }
    }

    fn read(self) -> Option<Entry> {
        let Self { id, unix_seconds: t, kind, text, code, serial, uid, pod, follow_up } = self;
        let follow_up = follow_up.map(|v1::FollowUp { before, after, node, effect }| FollowUp {
            before,
            after,
            node,
            effect: effect.parse().unwrap_or(Effect::Unknown),
        });
        let (kind, code) = (kind.parse().ok()?, code.map(Into::into));
        Some(Entry { id, t, kind, text, code, serial, uid, pod, follow_up })
    }
}

impl v1::Cost {
    fn of(cost: Cost) -> Self {
        let Cost { place, node_seconds, cpu_seconds, stolen_cpu_seconds, lost_disk_seconds } = cost;
        let Place { pool, zone, machine_type } = place;
        Self {
            pool,
            zone,
            machine_type,
            node_seconds,
            cpu_seconds,
            stolen_cpu_seconds,
            lost_disk_seconds,
        }
    }

    fn read(self) -> Cost {
        let Self {
            pool,
            zone,
            machine_type,
            node_seconds,
            cpu_seconds,
            stolen_cpu_seconds,
            lost_disk_seconds,
        } = self;
        let place = Place { pool, zone, machine_type };
        Cost { place, node_seconds, cpu_seconds, stolen_cpu_seconds, lost_disk_seconds }
    }
}
