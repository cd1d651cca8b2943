//! `plan --snapshot`, on a synthetic cluster.

mod platforms;

use std::fs;

use serde_json::Value;

use crate::support::{
    cluster::brief,
    in_repository,
    process::{Finish, partywall},
};

fn snapshot() -> String {
    fs::read_to_string(in_repository("tests/fixtures/snapshot.yaml")).unwrap()
}

fn plan(snapshot: &str) -> Value {
    let command = ["plan", "--snapshot", "-", "--output", "json"];
    serde_json::from_str(&partywall(&command).fed(snapshot).succeeds()).unwrap()
}

#[test]
fn the_plan_moves_what_fits_and_says_why_the_rest_stays() {
    let plan = plan(&snapshot());
    let [steps, refused] = brief(&plan);
    assert_eq!(
        steps,
        ["quarantine games-1 cpu-steal", "move shop/web-1 cpu-steal", "advise games grow-pool"]
    );
    assert_eq!(plan["steps"][1]["to"], "games-3");
    assert_eq!(refused, ["move shop/search-0 no-room", "move ci/build-7 job"]);
}

#[test]
fn a_snapshot_as_people_save_it_gives_the_same_plan() {
    let clean = snapshot();
    for saved in [
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{clean}"),
        clean.replace("partywall.io/cause:", "revision: 1234e567\n        partywall.io/cause:"),
        format!("{clean}\n---\n{clean}---\n"),
    ] {
        assert_eq!(plan(&saved), plan(&clean));
    }
}

#[test]
fn a_snapshot_and_a_config_from_powershell_give_the_same_plan() {
    let directory = tempfile::tempdir().unwrap();
    let plan_of = |encode: fn(&str) -> Vec<u8>| {
        fs::write(directory.path().join("snapshot"), encode(&snapshot())).unwrap();
        fs::write(directory.path().join("config"), encode("mode: observe\n")).unwrap();
        let mut command = partywall(&["plan", "--snapshot=snapshot", "--config=config"]);
        command.current_dir(&directory).succeeds()
    };
    let utf_16 = |text: &str| {
        let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    };
    assert_eq!(plan_of(utf_16), plan_of(|text| text.into()));
}

#[test]
fn missing_pods_and_unknown_kinds_are_told() {
    let only_nodes = "{apiVersion: v1, kind: Node, metadata: {name: a, labels: {agentpool: p}}}\n---\n\
        {apiVersion: example.org/v1, kind: Widget, metadata: {name: w}}";
    let output = partywall(&["plan", "--snapshot", "-"]).fed(only_nodes).output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(said.contains("no pods") && said.contains("Widget.example.org (1)"), "{said}");
    let migrate = ["migrate", "--snapshot", "-", "--pool", "p", "--to", "q"];
    assert!(partywall(&migrate).fed(only_nodes).fails().contains("no pods"));
}

#[test]
fn the_clusters_text_cannot_steer_the_terminal() {
    let snapshot = snapshot().replace("name: web-1", r#"name: "web\e[2J""#);
    let text = partywall(&["plan", "--snapshot", "-"]).fed(&snapshot).succeeds();
    assert!(text.starts_with("Pool games\n") && text.contains(r"shop/web\u{1b}[2J"), "{text}");
}

#[test]
fn a_bad_snapshot_gets_an_error_that_names_the_cause() {
    let aliases = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)));
    let bomb = format!("a0: &a0 x\n{}", aliases.collect::<String>());
    for (snapshot, cause) in [
        (
            snapshot().replace("cpu: 500m", "cpu: half"),
            r#"Pod web-1: requests: cpu: "half" is not a quantity"#,
        ),
        (snapshot().replace("nodeName: games-2", "nodeName: [x]"), "Pod db-0: spec.nodeName"),
        ("{\"kind\": \"List\",\n\"items\": [}".to_owned(), "line 2"),
        ("NAME STATUS\na Ready\n".to_owned(), "other than Kubernetes objects"),
        (String::new(), "it has no Node"),
        (snapshot().repeat(2), "put --- between"),
        (bomb, "budget"),
        (
            snapshot()
                + "---\napiVersion: v1\nitems:\n- {kind: Pod, metadata: {name: a}, spec: {}}\n",
            "cut off",
        ),
    ] {
        let error = partywall(&["plan", "--snapshot", "-"]).fed(&snapshot).fails();
        assert!(error.contains(cause), "{error}");
    }
}
