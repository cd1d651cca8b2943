//! The hosts, their workloads, and what happens to them when.

use std::ops::Range;

use fastrand::Rng;

use super::programs::Kind;

pub(super) const HOSTS: [&str; 8] =
    ["games-0", "games-1", "games-2", "games-3", "ci-0", "ci-1", "ci-2", "ci-3"];

/// There are eight, so each lives for three minutes.
const SECONDS_BETWEEN_BUILDERS: f64 = 22.5;

pub(super) struct Workload {
    pub name: &'static str,
    pub kind: Kind,
    /// On each of `HOSTS`, at the start.
    pub pods: [usize; 8],
}

impl Workload {
    pub(super) fn pool(&self) -> Pool {
        if self.kind == Kind::Game { Pool::Games } else { Pool::Ci }
    }
}

const fn game(name: &'static str) -> Workload {
    Workload { name, kind: Kind::Game, pods: [2, 1, 1, 1, 0, 0, 0, 0] }
}

const fn on_each_ci_host(name: &'static str, kind: Kind) -> Workload {
    Workload { name, kind, pods: [0, 0, 0, 0, 1, 1, 1, 1] }
}

pub(super) const WORKLOADS: [Workload; 15] = [
    game("game-0"),
    game("game-1"),
    game("game-2"),
    game("game-3"),
    game("game-4"),
    game("game-5"),
    game("game-6"),
    game("game-7"),
    game("game-8"),
    game("game-9"),
    on_each_ci_host("service-0", Kind::Service),
    on_each_ci_host("service-1", Kind::Service),
    on_each_ci_host("build-0", Kind::Build),
    on_each_ci_host("build-1", Kind::Build),
    Workload { name: "backup", kind: Kind::Backup, pods: [0, 0, 0, 0, 0, 0, 1, 0] },
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pool {
    Games,
    Ci,
}

impl Pool {
    pub(super) fn of(host: usize) -> Self {
        if host < 4 { Self::Games } else { Self::Ci }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Games => "games",
            Self::Ci => "ci",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trouble {
    SteadySteal,
    BurstySteal,
    BriefSteal,
    GameSurge,
    SlowDisk,
    /// Slow enough for the usual alert, at 100 ms a request.
    VerySlowDisk,
    NoisyPod,
    BuildSurge,
}

impl Trouble {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::SteadySteal => "Steady steal",
            Self::BurstySteal => "Bursty steal",
            Self::BriefSteal => "Brief steal",
            Self::GameSurge => "Surge of players",
            Self::SlowDisk => "Slow disk",
            Self::VerySlowDisk => "Very slow disk",
            Self::NoisyPod => "Noisy pod",
            Self::BuildSurge => "Surge of builds",
        }
    }

    /// The host that is at fault. A pod's load goes where the pod does.
    pub(super) fn host(self) -> Option<usize> {
        match self {
            Self::SteadySteal => Some(0),
            Self::BurstySteal => Some(1),
            Self::BriefSteal => Some(2),
            Self::SlowDisk => Some(4),
            Self::VerySlowDisk => Some(5),
            Self::GameSurge | Self::NoisyPod | Self::BuildSurge => None,
        }
    }

    /// As a share of a lasting fault's time.
    fn length(self) -> f64 {
        match self {
            Self::SteadySteal
            | Self::BurstySteal
            | Self::SlowDisk
            | Self::VerySlowDisk
            | Self::NoisyPod => 1.0,
            Self::GameSurge | Self::BuildSurge => 0.5,
            Self::BriefSteal => 0.1,
        }
    }

    fn changes(self, is_on: bool) -> Vec<Change> {
        let host = self.host().unwrap_or_default();
        let disk =
            |factor| vec![Change::DiskFactor { host, factor: if is_on { factor } else { 1 } }];
        let load = |workload| Change::Load { workload, is_high: is_on };
        match self {
            Self::SteadySteal | Self::BurstySteal | Self::BriefSteal => {
                vec![Change::Steal { host, is_on }]
            }
            Self::SlowDisk => disk(10),
            Self::VerySlowDisk => disk(100),
            Self::NoisyPod => vec![load("backup")],
            Self::GameSurge => ["game-0", "game-1", "game-2", "game-3"].map(load).into(),
            Self::BuildSurge => vec![load("build-0")],
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Change {
    Steal {
        host: usize,
        is_on: bool,
    },
    DiskFactor {
        host: usize,
        factor: u32,
    },
    Load {
        workload: &'static str,
        is_high: bool,
    },
    /// Its oldest pod is done, and a new one takes its place. That is all that a taint can steer.
    Finish {
        workload: &'static str,
    },
}

pub(super) struct Episode {
    pub trouble: Trouble,
    pub pool: Pool,
    pub time: Range<f64>,
}

pub(super) struct Schedule {
    pub start: f64,
    /// Nothing happens before this.
    pub calm_until: f64,
    pub end: f64,
    pub episodes: Vec<Episode>,
    /// Oldest first.
    pub changes: Vec<(f64, Change)>,
}

impl Schedule {
    /// The seed gives the order in each pool, the gaps and the bursts. The pools run at once.
    pub(super) fn draw(seed: u64, start: f64, fault: f64) -> Self {
        use Trouble::{
            BriefSteal, BuildSurge, BurstySteal, GameSurge, NoisyPod, SlowDisk, SteadySteal,
            VerySlowDisk,
        };
        let mut rng = Rng::with_seed(seed);
        let calm_until = start + 0.4 * fault;
        let mut schedule =
            Self { start, calm_until, end: start, episodes: Vec::new(), changes: Vec::new() };
        for (pool, mut troubles) in [
            (Pool::Games, [SteadySteal, BurstySteal, BriefSteal, GameSurge]),
            (Pool::Ci, [SlowDisk, VerySlowDisk, NoisyPod, BuildSurge]),
        ] {
            rng.shuffle(&mut troubles);
            let mut begins = calm_until;
            for trouble in troubles {
                let time = begins..begins + fault * trouble.length();
                let gap = if pool == Pool::Games { 0.3 } else { 0.1 };
                begins = time.end + fault * gap * (1.0 + rng.f64() / 2.0);
                schedule.add(Episode { trouble, pool, time }, &mut rng);
            }
            schedule.end = schedule.end.max(begins);
        }
        let times = (0..).map(|turn| calm_until + f64::from(turn) * SECONDS_BETWEEN_BUILDERS);
        for (time, workload) in times.zip(["build-0", "build-1"].into_iter().cycle()) {
            if time > schedule.end {
                break;
            }
            schedule.changes.push((time, Change::Finish { workload }));
        }
        schedule.changes.sort_by(|a, b| a.0.total_cmp(&b.0));
        schedule
    }

    fn add(&mut self, episode: Episode, rng: &mut Rng) {
        let Episode { trouble, time, .. } = &episode;
        let mut on = time.start;
        while on < time.end {
            let burst = if *trouble == Trouble::BurstySteal { rng.u32(10..30) } else { u32::MAX };
            let off = time.end.min(on + f64::from(burst));
            self.changes.extend(trouble.changes(true).into_iter().map(|change| (on, change)));
            self.changes.extend(trouble.changes(false).into_iter().map(|change| (off, change)));
            on = off + f64::from(rng.u32(10..30));
        }
        self.episodes.push(episode);
    }

    /// The latest episode that has begun in the pool.
    pub(super) fn episode_at(&self, pool: Pool, time: f64) -> Option<usize> {
        self.episodes.iter().rposition(|it| it.pool == pool && it.time.start <= time)
    }
}
