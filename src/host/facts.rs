use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use crate::model::HostFacts;

/// Of the machine that this process runs on: a container sees the same, so no host root applies.
pub(crate) fn host_facts() -> HostFacts {
    let wanted = RefreshKind::nothing()
        .with_cpu(CpuRefreshKind::nothing())
        .with_memory(MemoryRefreshKind::nothing().with_ram());
    let system = System::new_with_specifics(wanted).ok();
    let cpus = system.as_ref().map(System::cpus).unwrap_or_default();
    HostFacts {
        kernel: System::kernel_version().unwrap_or_default(),
        cpu_model: cpus.first().map(|cpu| cpu.brand().trim().to_owned()).unwrap_or_default(),
        cpus: cpus.len() as u32,
        memory_bytes: system.as_ref().map_or(0, System::total_memory),
        agent_version: env!("CARGO_PKG_VERSION").to_owned(),
    }
}
