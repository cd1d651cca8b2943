//! Each `console` block of the docs is run, and must print what it shows.

use std::fs;

use crate::support::{
    in_repository,
    process::{Finish, partywall},
};

#[test]
fn the_examples_print_what_the_docs_show() {
    let pages = fs::read_dir(in_repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut examples = 0;
    for page in pages.filter(|path| path.is_file()).chain([in_repository("README.md")]) {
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
