use strum::{Display, EnumString, VariantNames};

/// What a notice tells of. The `type` of its event is this, after [`NoticeType::PREFIX`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumString, VariantNames)]
pub(crate) enum NoticeType {
    #[strum(serialize = "node.quarantined")]
    Quarantined,
    #[strum(serialize = "node.released")]
    Released,
    #[strum(serialize = "node.breached")]
    Breached,
    #[strum(serialize = "node.recovered")]
    Recovered,
    #[strum(serialize = "node.deleted")]
    Deleted,
    #[strum(serialize = "node.drained")]
    Drained,
    #[strum(serialize = "node.overruled")]
    Overruled,
    #[strum(serialize = "node.blocked")]
    Blocked,
    #[strum(serialize = "node.stopped")]
    Stopped,
    #[strum(serialize = "node.handed-over")]
    HandedOver,
    #[strum(serialize = "node.taken-back")]
    TakenBack,
    #[strum(serialize = "pod.moved")]
    PodMoved,
    #[strum(serialize = "pod.resized")]
    PodResized,
    #[strum(serialize = "pool.frozen")]
    Frozen,
    #[strum(serialize = "pool.thawed")]
    Thawed,
    #[strum(serialize = "wide-event.began")]
    WideEventBegan,
    #[strum(serialize = "wide-event.ended")]
    WideEventEnded,
}

impl NoticeType {
    pub(crate) const PREFIX: &str = "io.partywall.";

    pub(crate) fn of_node(is_closed: bool) -> Self {
        if is_closed { Self::Quarantined } else { Self::Released }
    }
}
