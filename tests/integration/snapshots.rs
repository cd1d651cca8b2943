//! `plan --snapshot`, on a synthetic cluster.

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
    ] {
        let error = partywall(&["plan", "--snapshot", "-"]).fed(&snapshot).fails();
        assert!(error.contains(cause), "{error}");
    }
}
