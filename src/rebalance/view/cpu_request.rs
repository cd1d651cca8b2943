/// The CPU request of a pod, as far as it can be changed while the pod runs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CpuRequest {
    Resizable(ContainerCpu),
    /// With why, as a sentence.
    Fixed(&'static str),
}

/// Of the container that requests the most. In millicores.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ContainerCpu {
    pub name: String,
    pub requested: u64,
    /// What the kubelet says that it runs with.
    pub granted: Option<u64>,
    pub limit: Option<u64>,
}

impl Default for CpuRequest {
    fn default() -> Self {
        Self::Fixed("It has no container.")
    }
}
