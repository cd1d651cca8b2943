use std::{fs, path::Path, sync::Arc, time::Duration};

use tokio::{net::TcpListener, sync::mpsc, time::timeout};
use tokio_stream::wrappers::ReceiverStream;

use super::{client::stream_reports, v1, wire::Twin};
use crate::{
    aggregator::{Backend, Hub, plan_and_serve},
    cluster::Update,
    config::Config,
    detect::Monitor,
    host::{Sampler, recording::Playback},
    model::Cause,
    rebalance::view::{Evidence, Node},
    rpc::wire::Wire,
};

#[test]
fn every_report_from_every_recording_is_within_the_bounds() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    let folders = fs::read_dir(fixtures).unwrap().flatten().flat_map(|it| fs::read_dir(it.path()));
    let files = folders.flatten().flatten().map(|file| file.path());
    let (config, mut findings) = (Config::default(), 0);
    for file in files.filter(|file| file.to_string_lossy().contains(".jsonl")) {
        let mut playback = Playback::open(&file).unwrap();
        let (mut sampler, mut monitor) = (Sampler::new(&config), Monitor::new(&config, 0));
        while let Some(now) = playback.advance().unwrap() {
            sampler.sample_for(&mut monitor, &mut playback.files, now);
            let report = v1::Report::of(monitor.status().report.clone());
            assert_eq!(report.check(), Ok(()), "{}: {report:?}", file.display());
            findings += report.findings.len();
        }
    }
    assert!(findings > 500);
}

#[test]
fn a_node_that_is_out_of_cpu_credit_is_no_place_to_move_a_pod_to() {
    let is_suspect = |cause: v1::Cause| {
        let findings = vec![v1::Finding { cause: cause.into(), ..<_>::default() }];
        Evidence::of(&v1::Report { findings, ..<_>::default() }.read().unwrap()).suspect
    };
    assert_eq!([v1::Cause::CpuCredits, v1::Cause::WornSsd].map(is_suspect), [true, false]);
}

#[test]
fn each_cause_has_a_number_on_the_wire_and_one_of_a_later_release_goes_by_its_name() {
    for cause in Cause::known() {
        let (number, name): (i32, String) = cause.to_wire();
        assert_ne!(number, 0, "add {name} to the enum Cause in types.proto");
        assert_eq!(Cause::from_wire((number, String::new())), Some(cause));
    }
    let later = v1::Finding { cause: 99, cause_name: "cache-thrash\n<".into(), ..<_>::default() };
    let again = v1::Finding::of(later.read().unwrap());
    assert_eq!((again.cause(), &*again.cause_name), (v1::Cause::Unspecified, "cache-thrash"));
}

#[tokio::test]
async fn reports_end_when_their_sender_is_dropped() {
    let (config, node) = (Config::default(), "n1".to_owned());
    let hub = Arc::new(Hub::new(&config));
    hub.update_nodes(hub.now(), Update::All(vec![(node.clone(), Node::default())]));
    hub.update_pods(Update::All(Vec::new()));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let agent = async {
        hub.first_plan().await;
        let ((queue, reports), (accept, mut accepted)) = (mpsc::channel(1), mpsc::channel(1));
        let report = Some(v1::Report { state: v1::State::Ok.into(), ..<_>::default() });
        queue.try_send(v1::StreamReportsRequest { node, report, ..<_>::default() }).unwrap();
        let reports = ReceiverStream::new(reports);
        tokio::select! {
            end = stream_reports(address, None, reports, |_| _ = accept.try_send(())) => panic!("{end:?}"),
            heard = accepted.recv() => heard.unwrap(),
        }
        timeout(Duration::from_mins(1), queue.closed()).await.expect("they are still being sent");
    };
    tokio::select! {
        failure = plan_and_serve(&hub, None::<&Backend>, listener, <_>::default()) => panic!("{failure:?}"),
        () = agent => {}
    }
}
