use super::Workload;

/// An Agones `GameServer`. Whether players are on it shows here alone, never on its pod.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct GameServer {
    pub uid: String,
    pub version: String,
    /// `Shutdown` also while it is being deleted.
    pub state: String,
    /// Its `GameServerSet`, without which nothing replaces it.
    pub set: Option<Workload>,
    /// As `namespace/name`.
    pub fleet: String,
    /// By its own spec, which its Fleet's overrides.
    pub is_distributed: bool,
    /// Otherwise Agones chooses a free host port for the replacement.
    pub has_static_port: bool,
    /// The value of our label that steers allocations away from it.
    pub cause_label: Option<String>,
}

impl GameServer {
    /// It waits for players.
    pub(crate) fn is_idle(&self) -> bool {
        self.state == "Ready"
    }

    pub(crate) fn is_in_use(&self) -> bool {
        matches!(&*self.state, "Allocated" | "Reserved")
    }
}
