//! Each parser, followed by what uses its result. Whatever the input, none of them may panic.

use std::{collections::BTreeMap, io::Cursor, sync::Arc, time::Duration};

use prost::Message;
use serde_json::json;

use crate::{
    aggregator::{Hub, take_request},
    cluster::{Update, snapshot},
    config::{Config, Mode, Policy, parse_duration, parse_quantity},
    detect::{Monitor, NodeOverrides, SavedBaselines, SavedVerdict, wanted_marks},
    host::{
        Sampler,
        recording::{Files, Playback},
    },
    model::{Directive, Moment, marks},
    rebalance::{
        self, ClusterView,
        executor::Executor,
        ledger::{self, Stored},
        view::Node,
    },
    rpc::wire::Twin,
    v1,
    web::{Scrape, Shown},
};

/// `None` is input that was refused.
pub type Parser = fn(&[u8]) -> Option<()>;

/// By name.
pub const PARSERS: [(&str, Parser); 8] = [
    ("kernel", kernel),
    ("recording", recording),
    ("nvme", nvme),
    ("quantity", quantity),
    ("annotations", annotations),
    ("report", report),
    ("config", config),
    ("snapshot", cluster),
];

/// Long, so that a few samples make a finding and then a breach.
const STEP: Duration = Duration::from_secs(4);

/// An agent, up to what it would write and send.
struct Agent {
    sampler: Sampler,
    monitor: Monitor,
    now: Moment,
}

impl Agent {
    fn new() -> Self {
        let mut config = Config::default();
        (config.disks.nvme_logs, config.verdict.breach_after) = (true, STEP);
        Self {
            sampler: Sampler::new(&config),
            monitor: Monitor::new(&config, 0),
            now: Moment::START,
        }
    }

    fn sample(&mut self, files: &mut Files) {
        self.sampler.sample_for(&mut self.monitor, files, self.now);
        let status = self.monitor.status();
        wanted_marks(status, &NodeOverrides::default(), Mode::Taint);
        v1::Report::of(status.report.clone()).encode_to_vec();
    }

    /// A line `@PATH` begins a file, and a line `@` ends a sample.
    fn follow(&mut self, script: &str) {
        let mut files = Files::default();
        for part in script.split("\n@") {
            let (path, text) = part.split_once('\n').unwrap_or((part, ""));
            if path.is_empty() {
                self.step(&mut files);
            } else {
                files.set(path, Some(text.to_owned()));
            }
        }
    }

    fn step(&mut self, files: &mut Files) {
        self.now = self.now + STEP;
        self.sample(files);
    }
}

fn kernel(input: &[u8]) -> Option<()> {
    Agent::new().follow(str::from_utf8(input).ok()?);
    Some(())
}

fn recording(input: &[u8]) -> Option<()> {
    let (mut playback, mut agent) = (Playback::new(Cursor::new(input.to_owned())), Agent::new());
    while let Some(now) = playback.advance().ok()? {
        agent.now = now;
        agent.sample(&mut playback.files);
    }
    Some(())
}

/// For each sample, 96 bytes of the vendor's page and then the SMART log.
fn nvme(input: &[u8]) -> Option<()> {
    let (mut files, mut agent) = (Files::default(), Agent::new());
    let mut set = |path, text: &str| files.set(path, Some(text.to_owned()));
    set("proc/diskstats", "259 0 nvme0n1 0 0 0 0 0 0 0 0 0 0 0");
    set("sys/block/nvme0n1/device/model", "Amazon EC2 NVMe Instance Storage");
    for pages in input.chunks(96 + 256) {
        let (vendors, smart) = pages.split_at_checked(96)?;
        files.set("calls/nvme-log/nvme0n1/d0", Some(hex::encode(vendors)));
        files.set("calls/nvme-log/nvme0n1/02", Some(hex::encode(smart)));
        agent.step(&mut files);
    }
    Some(())
}

fn quantity(input: &[u8]) -> Option<()> {
    let text = str::from_utf8(input).ok()?;
    let _ = parse_duration(text);
    parse_quantity(text, 0).and(parse_quantity(text, 3)).map(drop)
}

/// A line each for the verdict, the directive, the ledger and the baselines. Kernel files follow.
fn annotations(input: &[u8]) -> Option<()> {
    let mut lines = str::from_utf8(input).ok()?.splitn(5, '\n');
    let [verdict, directive, ledger, baselines, script] =
        [(); 5].map(|()| lines.next().unwrap_or_default());
    let mut agent = Agent::new();
    let saved = SavedVerdict::parse(verdict).unwrap_or_default();
    agent.monitor.adopt(&saved, SavedBaselines::parse(baselines).unwrap_or_default());
    agent.follow(script);
    let steering =
        NodeOverrides { directive: Directive::parse(directive), ..NodeOverrides::default() };
    let wanted = wanted_marks(agent.monitor.status(), &steering, Mode::Rebalance);

    let node = json!({ "kind": "Node", "metadata": {
        "name": "a",
        "labels": wanted.labels().into_iter().filter(|it| it.1.is_some()).collect::<BTreeMap<_, _>>(),
        "annotations": { marks::VERDICT_ANNOTATION: verdict, marks::DIRECTIVE_ANNOTATION: directive },
    } });
    let view = snapshot::read(node.to_string().as_bytes(), None).ok()?;
    let mut executor = Executor::new(rebalancing());
    executor.store.handle_ledger(Stored::Present { version: 1, ledger: ledger::parse(ledger) });
    for now in [Moment::START, agent.now] {
        executor.round(now, ClusterView::clone(&view));
    }
    Some(())
}

fn report(input: &[u8]) -> Option<()> {
    let request = v1::StreamReportsRequest::decode(input).ok()?;
    // The one mode in which reports decide.
    let hub = Arc::new(Hub::new(&Config { mode: Mode::Observe, ..Config::default() }));
    let node = Node { name: "a".into(), ready: true, ..Node::default() };
    hub.update_nodes(hub.now(), Update::All(vec![("a".into(), node)]));
    hub.update_pods(Update::All(Vec::new()));
    take_request(&hub, "a", request.clone()).and(take_request(&hub, "a", request)).ok()?;
    rebalance::plan(&hub.view()?, &rebalancing());
    hub.explain("a")?;
    Scrape::of(&[hub]);
    Some(())
}

fn config(input: &[u8]) -> Option<()> {
    Config::parse(str::from_utf8(input).ok()?).ok().map(drop)
}

fn cluster(input: &[u8]) -> Option<()> {
    rebalance::plan(&snapshot::read(input, None).ok()?, &rebalancing());
    Some(())
}

fn rebalancing() -> Policy {
    Policy::resolve(&Config { mode: Mode::Rebalance, ..Config::default() })
}
