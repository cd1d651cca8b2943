//! Events that tell an owner what its pods have lost: on each pod, and on its Job or Deployment. They
//! are all that someone with no right outside a namespace can read.

use std::{collections::BTreeMap, sync::Arc};

use super::events::JUDGE;
use crate::{
    aggregator::pace::Pace,
    cluster::Event,
    history::{Exposure, Exposures},
    model::{Cause, Moment, RecentLoss},
    present::loss_in_words,
    rebalance::view::{Catalogue, ObjectRef, Pod},
};

const AT_ONCE: u32 = 1000;
const A_SECOND: u32 = 2;
/// Harm that goes on is told after a minute, and then ever more seldom. An Event lasts an hour.
const FIRST_WAIT: i64 = 60;
const LONGEST_WAIT: i64 = 1800;
/// Between two ends of harm that comes and goes.
const BETWEEN_ENDS: i64 = 300;

#[derive(Debug, Default)]
pub(super) struct LossEvents {
    /// By the pod's UID, the cause and the beginning.
    followed: BTreeMap<(String, Cause, i64), Followed>,
    pace: Pace,
}

#[derive(Debug)]
struct Followed {
    pod: Arc<Pod>,
    exposure: Exposure,
    /// How far it had gone when it was last told.
    told_until: i64,
    end_told_at: Option<i64>,
}

impl Followed {
    fn is_due(&self, now: i64) -> bool {
        let untold = self.exposure.until - self.told_until;
        if self.exposure.goes_on(now) {
            let told = self.told_until - self.exposure.began;
            return untold >= (3 * told).clamp(FIRST_WAIT, LONGEST_WAIT);
        }
        untold > 0 && self.end_told_at.is_none_or(|at| now - at >= BETWEEN_ENDS)
    }

    fn mark_as_told(&mut self, now: i64) {
        self.told_until = self.exposure.until;
        if !self.exposure.goes_on(now) {
            self.end_told_at = Some(now);
        }
    }
}

impl LossEvents {
    pub(super) fn follow(&mut self, pod: Arc<Pod>, exposure: Exposure) {
        let key = (pod.uid.clone(), exposure.cause, exposure.began);
        if let Some(known) = self.followed.get_mut(&key) {
            known.exposure = exposure;
        } else if self.followed.len() < Exposures::MOST {
            let told_until = exposure.began;
            self.followed.insert(key, Followed { pod, exposure, told_until, end_told_at: None });
        }
    }

    /// For a replica that does not lead. If it comes to, it tells only of what is new by then.
    pub(super) fn skip_what_is_due(&mut self, now: i64) {
        let due = self.followed.values_mut().filter(|it| it.is_due(now));
        due.for_each(|it| it.mark_as_told(now));
        self.forget_what_is_told(now);
    }

    /// Up to `room`. Final figures go first, and the pods of DaemonSets last.
    pub(super) fn due(&mut self, moment: Moment, catalogue: &Catalogue, room: usize) -> Vec<Event> {
        let now = moment.unix_seconds();
        let mut due: Vec<_> = self.followed.values_mut().filter(|it| it.is_due(now)).collect();
        due.sort_by_key(|it| (it.pod.belongs_to_its_node(), it.exposure.goes_on(now)));
        let mut events = Vec::new();
        let mut by_owner = BTreeMap::<_, Vec<_>>::new();
        for followed in due {
            // A pod may bring an Event for its owner with it.
            let is_full = events.len() + by_owner.len() + 2 > room;
            if is_full || !self.pace.allows(moment, A_SECOND, AT_ONCE) {
                break;
            }
            followed.mark_as_told(now);
            let Followed { pod, exposure, .. } = &*followed;
            events.push(event(&[exposure], pod, None, now));
            if let Some(owner) = catalogue.owner_to_tell(pod) {
                by_owner
                    .entry((owner, &exposure.node, exposure.cause))
                    .or_default()
                    .push(&*followed);
            }
        }
        for ((owner, ..), all) in by_owner {
            let exposures: Vec<_> = all.iter().map(|it| &it.exposure).collect();
            events.push(event(&exposures, &all[0].pod, Some(owner), now));
        }
        self.forget_what_is_told(now);
        events
    }

    fn forget_what_is_told(&mut self, now: i64) {
        self.followed.retain(|_, it| {
            it.told_until < it.exposure.until || now - it.told_until <= RecentLoss::REACH
        });
    }
}

/// `exposures` are of one node and one cause.
fn event(exposures: &[&Exposure], pod: &Pod, owner: Option<&ObjectRef>, now: i64) -> Event {
    Event {
        node: exposures[0].node.clone(),
        pod: Some(pod.full_name()),
        uid: pod.uid.clone(),
        owner: owner.cloned(),
        is_warning: true,
        action: JUDGE,
        reason: Event::TIME_LOST,
        note: loss_in_words(exposures, now),
        exposure: owner.is_none().then(|| Box::new(exposures[0].clone())),
        ..Event::default()
    }
}
