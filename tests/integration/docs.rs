//! Each `console` block of the docs is run, and must print what it shows. No link is dead.

use std::{fs, path::PathBuf};

use crate::support::{
    in_repository,
    process::{Finish, partywall},
};

fn pages() -> impl Iterator<Item = PathBuf> {
    let folders = ["docs", "docs/reference"].map(|it| fs::read_dir(in_repository(it)).unwrap());
    let docs = folders.into_iter().flatten().map(|entry| entry.unwrap().path());
    docs.filter(|path| path.is_file()).chain(["README.md", "CHANGELOG.md"].map(in_repository))
}

#[test]
fn the_examples_print_what_the_docs_show() {
    let mut examples = 0;
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        for block in text.split("```console\n$ partywall ").skip(1) {
            let (command, shown) = block.split("```").next().unwrap().split_once('\n').unwrap();
            let args: Vec<_> = command.split(' ').collect();
            let printed = partywall(&args).current_dir(in_repository("")).succeeds();
            // A line of three dots stands for any others.
            let mut rest = printed.as_str();
            for part in shown.split("...\n") {
                let at =
                    rest.find(part).unwrap_or_else(|| panic!("{}:\n{printed}", page.display()));
                rest = &rest[at + part.len()..];
            }
            assert!(rest.is_empty() || shown.ends_with("...\n"), "{}:\n{printed}", page.display());
            examples += 1;
        }
    }
    assert!(examples >= 5);
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let link = regex::Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    let anchor_of = |heading: &str| {
        let kept = heading.chars().filter(|it| it.is_alphanumeric() || " -".contains(*it));
        kept.collect::<String>().trim().replace(' ', "-").to_lowercase()
    };
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        for found in link.captures_iter(&text) {
            let file = &found[1];
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(target.exists(), "{}: {}", page.display(), &found[0]);
            let Some(anchor) = found.get(2) else { continue };
            let target = fs::read_to_string(target).unwrap();
            let mut headings = target.lines().filter(|line| line.starts_with('#'));
            let is_there = headings.any(|heading| anchor_of(heading) == anchor.as_str());
            assert!(is_there, "{}: {}", page.display(), &found[0]);
        }
    }
}
