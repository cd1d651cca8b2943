//! The cgroups that pods lie in. Their limits hold for all below them together.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    files::{self, field, number},
    layout::Layout,
    pod::{cpu_weight, throttled_micros},
};
use crate::{
    detect::{ParentCounters, PodsWanted, Selection},
    host::source::Source,
    model::Resource,
};

/// Each is read once for all of its pods.
#[derive(Debug, Default)]
pub(super) struct Parents(BTreeMap<String, Arc<ParentCounters>>);

impl Parents {
    /// Outermost first. `path` is a pod's, below the directories of the layout.
    pub(super) fn of(
        &mut self,
        source: &mut impl Source,
        layout: &Layout,
        path: &str,
        wanted: &PodsWanted,
    ) -> Vec<Arc<ParentCounters>> {
        let ends = [0].into_iter().chain(path.match_indices('/').map(|(at, _)| at));
        let counters = |end: usize| {
            let parent = format!("/{}", &path[..end]).trim_end_matches('/').to_owned();
            let known = self.0.entry(parent);
            Arc::clone(known.or_insert_with_key(|it| Arc::new(read(source, layout, it, wanted))))
        };
        ends.map(counters).collect()
    }
}

fn read(
    source: &mut impl Source,
    layout: &Layout,
    path: &str,
    wanted: &PodsWanted,
) -> ParentCounters {
    let directory = format!("{}{path}", layout.cpu);
    let stat = source.poll(&format!("{directory}/cpu.stat")).unwrap_or_default().into_owned();
    let mut parent = ParentCounters {
        path: directory.as_str().into(),
        throttled_micros: throttled_micros(&stat),
        cpu_micros: field(&stat, "usage_usec").unwrap_or(0),
        ..ParentCounters::default()
    };
    if let Some(v1) = layout.v1.as_ref().filter(|_| parent.throttled_micros > 0) {
        let nanos = number(source, &format!("{}{path}/cpuacct.usage", v1.cpuacct));
        parent.cpu_micros = nanos.unwrap_or(0) / 1000;
    }
    if wanted.usage == Selection::All {
        parent.cpu_weight = cpu_weight(source, layout, &directory);
    }
    if wanted.usage == Selection::All || wanted.pressure[Resource::Memory as usize] {
        let events = source.read(&format!("{directory}/memory.events.local"));
        parent.memory_limit_hits = events.and_then(|it| files::memory_limit_hits(&it));
    }
    parent
}
