use std::{fs, io::Cursor, time::Duration};

use super::*;
use crate::{
    host::{LiveHost, source::Source},
    model::Moment,
};

const CLEAN: &str = r#"{"t": 1.0, "files": {"a": "1", "b": "kept"}, "later": [1]}
{"t": 2.5, "files": {"a": null}}
{"t": 3}
"#;

type Seen = (f64, Option<String>, Option<String>);

fn play(playback: &mut Playback) -> anyhow::Result<Vec<Seen>> {
    let mut seen = Vec::new();
    while let Some(now) = playback.advance()? {
        seen.push((now.seconds(), playback.files.attribute("a"), playback.files.attribute("b")));
    }
    Ok(seen)
}

fn of(text: &str) -> Playback {
    Playback::new(Cursor::new(text.to_owned()))
}

#[test]
fn a_file_keeps_its_text_until_a_line_changes_or_removes_it() {
    let kept = || Some("kept".to_owned());
    let expected = [(1.0, Some("1".into()), kept()), (2.5, None, kept()), (3.0, None, kept())];
    assert_eq!(play(&mut of(CLEAN)).unwrap(), expected);
}

#[test]
fn a_recording_as_people_save_it_reads_like_a_clean_one() {
    for saved in [
        CLEAN.replace('\n', "\r\n"),
        format!("\u{feff}{CLEAN}"),
        format!("# node-7\n\n{CLEAN}\n  \n"),
        CLEAN.trim_end().to_owned(),
    ] {
        let mut playback = of(&saved);
        assert_eq!(play(&mut playback).unwrap(), play(&mut of(CLEAN)).unwrap(), "{saved:?}");
        assert_eq!(playback.cut_off_at(), None);
    }
}

#[test]
fn a_cut_off_last_line_loses_only_itself() {
    for end in ["", "\n"] {
        let mut playback = of(&format!("{CLEAN}{{\"t\": 4, \"files\": {{\"a\": \"12{end}"));
        assert_eq!(play(&mut playback).unwrap().len(), 3);
        assert_eq!(playback.cut_off_at(), Some(4));
    }
}

#[test]
fn damage_is_an_error_that_names_the_line() {
    for (text, expected) in [
        ("{\"t\": 1}\n{\"t\": 2,\n{\"t\": 3}\n", "line 2: not a sample: EOF"),
        ("{\"t\": 1}\n{\"files\": {}}\n", "line 2: not a sample: missing field `t`"),
        ("{\"t\": 5}\n\n{\"t\": 4}\n", "line 3: t goes back from 5 to 4"),
        ("{\"t\": -1}\n", "line 1: t is -1"),
        ("{\"version\": 2, \"t\": 1}\n", "line 1: the recording is version 2"),
        ("{\"version\": 2, \"t\": \"another shape\"}\n", "line 1: the recording is version 2"),
        ("", "it holds no whole sample"),
        (&"\n".repeat(2 << 20), "line 1048577: over 1 MiB of blank lines"),
        (&"x".repeat(33 << 20), "line 1: it is longer than 32 MiB"),
    ] {
        let error = format!("{:#}", play(&mut of(text)).unwrap_err());
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn a_replay_sees_what_the_recorder_saw_even_if_it_was_killed() {
    let root = tempfile::tempdir().unwrap();
    let path = root.path().join("out.jsonl.gz");
    let mut recorder = Recorder::create(LiveHost::new(root.path()).unwrap(), &path).unwrap();
    let look = |source: &mut dyn Source| {
        (source.list("d", |name| name != "skip"), source.attribute("d/x/f"), source.attribute("a"))
    };
    let at = |path: &str| root.path().join(path);
    let steps: [&dyn Fn(); 3] = [
        &|| ["d/x", "d/empty", "d/skip"].iter().for_each(|d| fs::create_dir_all(at(d)).unwrap()),
        &|| ["d/x/f", "a"].iter().for_each(|f| fs::write(at(f), "text").unwrap()),
        &|| fs::remove_dir_all(at("d/x")).unwrap(),
    ];
    let mut live = Vec::new();
    for (second, step) in (0..).zip(steps) {
        step();
        live.push(look(&mut recorder));
        let now = Moment::START + Duration::from_secs(second);
        recorder.end_sample(now, jiff::Timestamp::UNIX_EPOCH).unwrap();
    }
    std::mem::forget(recorder);

    let mut playback = Playback::open(&path).unwrap();
    let mut replayed = Vec::new();
    while playback.advance().unwrap().is_some() {
        replayed.push(look(&mut playback.files));
    }
    assert_eq!(replayed, live);
    assert_eq!(live[1].0, ["empty", "x"]);
    assert_eq!(playback.cut_off_at(), Some(4));
    assert!(Recorder::create(Files::default(), &path).is_err(), "it would overwrite a recording");
}

#[test]
fn a_pod_that_has_gone_leaves_every_hierarchy_of_a_recording() {
    let root = tempfile::tempdir().unwrap();
    let path = root.path().join("out.jsonl");
    let mut recorder = Recorder::create(LiveHost::new(root.path()).unwrap(), &path).unwrap();
    let files = ["cpu/pod1/usage", "memory/pod1/usage", "cpu/pod12/usage", "memory/pod12/usage"]
        .map(|file| format!("sys/fs/cgroup/{file}"));
    for file in &files {
        fs::create_dir_all(root.path().join(file).parent().unwrap()).unwrap();
        fs::write(root.path().join(file), "1").unwrap();
        recorder.read(file).unwrap();
    }
    recorder.end_sample(Moment::START, jiff::Timestamp::UNIX_EPOCH).unwrap();
    fs::remove_dir_all(root.path().join("sys/fs/cgroup/cpu/pod1")).unwrap();
    recorder.list("sys/fs/cgroup/cpu", |_| true);
    recorder.end_sample(Moment::START, jiff::Timestamp::UNIX_EPOCH).unwrap();

    let mut playback = Playback::open(&path).unwrap();
    play(&mut playback).unwrap();
    assert_eq!(files.map(|file| playback.files.get(&file).is_some()), [false, false, true, true]);
}
