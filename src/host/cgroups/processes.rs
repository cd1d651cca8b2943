//! The processes of a pod, as the host's `/proc` has them. The cgroups' own lists would do only in
//! the host's PID namespace.

use std::{collections::BTreeMap, time::Duration};

use super::files::{Class, PodCgroup};
use crate::{detect::ThreadTime, host::source::Source, model::Moment};

const SCAN_EVERY: Duration = Duration::from_secs(10);
/// A process may be moved at any time, so its cgroup is read again in one of so many scans.
const TURNS: u32 = 12;
/// Of each pod.
const MOST_THREADS: usize = 128;

#[derive(Debug, Default)]
pub(in crate::host) struct Processes {
    by_id: BTreeMap<u32, Process>,
    scanned: Option<Moment>,
    turn: u32,
}

#[derive(Debug)]
struct Process {
    /// With a slash at its end. It may begin with `/..`, for it is told from the agent's own.
    cgroup: String,
    /// A runtime moves a new process into its cgroup, so the first answer may not stand.
    is_settled: bool,
}

impl Processes {
    pub(super) fn oldest_in(
        &mut self,
        source: &mut impl Source,
        now: Moment,
        pod: &PodCgroup,
    ) -> Option<u32> {
        self.of(source, now, pod).first().map(|(process, _)| *process)
    }

    pub(in crate::host) fn threads_in(
        &mut self,
        source: &mut impl Source,
        now: Moment,
        pod: &PodCgroup,
    ) -> BTreeMap<u32, ThreadTime> {
        let mut threads = BTreeMap::new();
        for (process, _) in self.of(source, now, pod) {
            let room = MOST_THREADS - threads.len();
            if room == 0 {
                break;
            }
            let directory = format!("proc/{process}/task");
            for thread in ids_in(source, &directory).into_iter().take(room) {
                let stat = source.read(&format!("{directory}/{thread}/schedstat"));
                threads.extend(stat.and_then(|it| thread_time(&it)).map(|time| (thread, time)));
            }
        }
        threads
    }

    /// One for each container.
    pub(super) fn oom_scores_in(
        &mut self,
        source: &mut impl Source,
        now: Moment,
        pod: &PodCgroup,
    ) -> Vec<i16> {
        let mut by_container = BTreeMap::new();
        for (process, cgroup) in self.of(source, now, pod) {
            by_container.entry(cgroup).or_insert(process);
        }
        let score = |id| source.attribute(&format!("proc/{id}/oom_score_adj"))?.parse().ok();
        by_container.into_values().filter_map(score).collect()
    }

    /// Each with its cgroup.
    fn of(&mut self, source: &mut impl Source, now: Moment, pod: &PodCgroup) -> Vec<(u32, &str)> {
        if self.scanned.is_none_or(|then| now.since(then) >= SCAN_EVERY) {
            self.scan(source);
            self.scanned = Some(now);
        }
        let name = match pod.class {
            Class::Tenant => format!("/{}/", pod.uid),
            _ => format!("/{}/", pod.path.rsplit('/').next().unwrap_or_default()),
        };
        let all = self.by_id.iter().map(|(id, process)| (*id, &*process.cgroup));
        all.filter(|(_, cgroup)| cgroup.contains(&name)).collect()
    }

    fn scan(&mut self, source: &mut impl Source) {
        let mut earlier = std::mem::take(&mut self.by_id);
        self.turn = (self.turn + 1) % TURNS;
        for id in ids_in(source, "proc") {
            let process = match earlier.remove(&id) {
                Some(known) if known.is_settled && id % TURNS != self.turn => known,
                known => {
                    let Some(file) = source.read(&format!("proc/{id}/cgroup")) else { continue };
                    Process {
                        cgroup: format!("{}/", cpu_cgroup(&file)),
                        is_settled: known.is_some(),
                    }
                }
            };
            self.by_id.insert(id, process);
        }
    }
}

/// Oldest first, unless the ids have wrapped.
fn ids_in(source: &mut impl Source, directory: &str) -> Vec<u32> {
    let names = source.list(directory, |name| name.bytes().all(|byte| byte.is_ascii_digit()));
    let mut ids: Vec<_> = names.iter().filter_map(|name| name.parse().ok()).collect();
    ids.sort_unstable();
    ids
}

/// That of v1's CPU controller, or else the unified one.
fn cpu_cgroup(file: &str) -> &str {
    let with = |controller: &str| {
        let mut lines = file.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
        lines.find(|(controllers, _)| controllers.split(',').any(|it| it == controller))
    };
    with("cpu").or_else(|| with("")).map_or("", |(_, path)| path)
}

/// With accounting off, a thread is said never to have had a turn.
fn thread_time(schedstat: &str) -> Option<ThreadTime> {
    let mut fields = schedstat.split_ascii_whitespace().map(|field| field.parse().ok());
    let time = ThreadTime { running_nanos: fields.next()??, waiting_nanos: fields.next()?? };
    (fields.next()?? > 0).then_some(time)
}
