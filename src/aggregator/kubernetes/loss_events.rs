//! Events that tell an owner what its pods have lost: on each pod, and on its Job or Deployment. They
//! are all that someone with no right outside a namespace can read.

use std::collections::BTreeMap;

use super::events::JUDGE;
use crate::{
    aggregator::pace::Pace,
    cluster::Event,
    history::{Exposure, Exposures, History},
    model::{Cause, Moment},
    present::loss_in_words,
    rebalance::view::{Catalogue, ObjectRef, Pod},
};

const AT_ONCE: u32 = 1000;
const A_SECOND: u32 = 2;
/// Harm that goes on is told at once, and then ever more seldom. An Event lasts an hour.
const FIRST_WAIT: i64 = 60;
const LONGEST_WAIT: i64 = 1800;
/// Between two ends of harm that comes and goes.
const BETWEEN_ENDS: i64 = 300;
/// A new leader cannot know what the last one told, so it tells again what has ended since then.
const TOLD_AGAIN_FOR: i64 = 600;
const LEAST_LOST_SECONDS: f64 = 0.5;

#[derive(Debug, Default)]
pub(super) struct LossEvents {
    /// By the pod's name, its creation and the cause.
    followed: BTreeMap<(String, i64, Cause), Followed>,
    has_read_the_store: bool,
    pace: Pace,
}

#[derive(Debug)]
struct Followed {
    exposure: Exposure,
    /// `None` for one that is known only from the store.
    pod: Option<Addressee>,
    /// How far it had gone when it was last told.
    told_until: Option<i64>,
    end_told_at: Option<i64>,
}

#[derive(Debug)]
struct Addressee {
    uid: String,
    owner: Option<ObjectRef>,
    is_a_daemon: bool,
}

impl Followed {
    fn is_due(&self, now: i64) -> bool {
        let Exposure { began, until, lost_seconds, pod_left, .. } = self.exposure;
        match self.told_until {
            _ if lost_seconds.is_some_and(|lost| lost < LEAST_LOST_SECONDS) => false,
            None => true,
            Some(told) if self.exposure.goes_on(now) => {
                until - told >= (3 * (told - began)).clamp(FIRST_WAIT, LONGEST_WAIT)
            }
            Some(told) => self
                .end_told_at
                .is_none_or(|at| told < until && (pod_left || now - at >= BETWEEN_ENDS)),
        }
    }
}

impl LossEvents {
    pub(super) fn follow(&mut self, pod: &Pod, exposure: Exposure, catalogue: &Catalogue) {
        if let Some(followed) = self.entry(exposure) {
            followed.pod.get_or_insert_with(|| Addressee {
                uid: pod.uid.clone(),
                owner: catalogue.owner_to_tell(pod).cloned(),
                is_a_daemon: pod.belongs_to_its_node(),
            });
        }
    }

    /// Once. `stored` have just been merged with those of an earlier leader.
    pub(super) fn recall<'a>(&mut self, now: i64, stored: impl Iterator<Item = &'a Exposure>) {
        if !std::mem::replace(&mut self.has_read_the_store, true) {
            let recent = stored.filter(|it| now - it.until < TOLD_AGAIN_FOR);
            recent.for_each(|exposure| _ = self.entry(exposure.clone()));
        }
    }

    fn entry(&mut self, exposure: Exposure) -> Option<&mut Followed> {
        let key = (exposure.pod.clone(), exposure.pod_created, exposure.cause);
        let earlier = self.followed.remove(&key).filter(|it| it.exposure.overlaps(&exposure));
        let followed = match earlier {
            Some(earlier) => Followed { exposure, ..earlier },
            None if self.followed.len() >= Exposures::MOST => return None,
            None => Followed { exposure, pod: None, told_until: None, end_told_at: None },
        };
        Some(self.followed.entry(key).or_insert(followed))
    }

    /// A replica that does not lead only calls this.
    pub(super) fn forget_what_is_old(&mut self, now: i64, leads: bool) {
        self.followed
            .retain(|_, it| now - it.exposure.until < TOLD_AGAIN_FOR || leads && it.is_due(now));
    }

    /// Up to `room`. Final figures go first, and the pods of DaemonSets last.
    pub(super) fn due(&mut self, moment: Moment, history: &History, room: usize) -> Vec<Event> {
        let now = moment.unix_seconds();
        let mut due: Vec<_> = self.followed.values_mut().filter(|it| it.is_due(now)).collect();
        due.sort_by_key(|it| {
            (it.pod.as_ref().is_some_and(|it| it.is_a_daemon), it.exposure.goes_on(now))
        });
        let mut events = Vec::new();
        let mut by_owner = BTreeMap::<_, Vec<_>>::new();
        for followed in due {
            // A pod may bring an Event for its owner with it.
            let is_full = events.len() + by_owner.len() + 2 > room;
            if is_full || !self.pace.allows(moment, A_SECOND, AT_ONCE) {
                break;
            }
            let is_the_first = followed.told_until.replace(followed.exposure.until).is_none();
            let goes_on = followed.exposure.goes_on(now);
            followed.end_told_at = if goes_on { followed.end_told_at } else { Some(now) };
            let Followed { exposure, pod, .. } = &*followed;
            let mut explained = Box::new(exposure.clone());
            history.explain(&mut explained);
            let uid = pod.as_ref().map(|it| it.uid.clone()).unwrap_or_default();
            events.push(Event { uid, exposure: Some(explained), ..event(&[exposure], now) });
            // The owner has just been told of the breach.
            let owner = pod
                .as_ref()
                .and_then(|it| it.owner.as_ref())
                .filter(|_| !(is_the_first && goes_on));
            if let Some(owner) = owner {
                by_owner.entry((owner, &exposure.node, exposure.cause)).or_default().push(exposure);
            }
        }
        for ((owner, ..), exposures) in by_owner {
            events.push(Event { owner: Some(owner.clone()), ..event(&exposures, now) });
        }
        self.forget_what_is_old(now, true);
        events
    }
}

/// `exposures` are of one node and one cause.
fn event(exposures: &[&Exposure], now: i64) -> Event {
    let first @ Exposure { node, pod, cause, until, .. } = exposures[0];
    Event {
        node: node.clone(),
        pod: Some(pod.clone()),
        is_warning: true,
        action: JUDGE,
        reason: Event::TIME_LOST,
        note: loss_in_words(exposures, now),
        // So that the API server refuses most of what is told again.
        once_in: Some(format!("{pod} {cause} {until} {}", first.goes_on(now))),
        ..Event::default()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn exposure(until: i64) -> Exposure {
        let stored = r#"{"pod":"ci/a","podCreated":0,"workload":"Pod ci/a","node":"n","pool":"p",
            "cause":"cpu-steal","began":0,"until":0,"lostSeconds":9}"#;
        Exposure { until, ..serde_json::from_str(stored).unwrap() }
    }

    fn is_told(events: &mut LossEvents, second: i64) -> bool {
        let now = Moment::START + Duration::from_secs(second as u64);
        !events.due(now, &History::default(), 9).is_empty()
    }

    #[test]
    fn harm_is_told_at_once_then_ever_more_seldom_and_at_its_end() {
        let mut events = LossEvents::default();
        let told = (20..9000).step_by(10).filter(|&second| {
            if second <= 4000 {
                events.follow(&Pod::default(), exposure(second), &Catalogue::default());
            }
            is_told(&mut events, second)
        });
        assert_eq!(told.collect::<Vec<_>>(), [20, 80, 320, 1280, 3080, 4030]);
    }

    #[test]
    fn a_new_leader_tells_what_has_lately_ended_whether_it_saw_that_or_finds_it_stored() {
        for (second, is_due) in [(100, true), (700, false)] {
            let [mut follower, mut successor] = <[LossEvents; 2]>::default();
            follower.follow(&Pod::default(), exposure(20), &Catalogue::default());
            follower.forget_what_is_old(second, false);
            successor.recall(second, [exposure(20)].iter());
            assert_eq!([&mut follower, &mut successor].map(|it| is_told(it, second)), [is_due; 2]);
        }
    }
}
