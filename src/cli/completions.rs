//! Completions, for a shell and for kubectl.

use std::io::{self, Write};

use clap::Command;
use clap_complete::Shell;

/// kubectl's directive for "offer no file names".
const NO_FILES: &str = ":4";

pub(super) fn for_shell(shell: Shell, mut command: Command) -> io::Result<()> {
    // The generator panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "partywall", &mut script);
    io::stdout().write_all(&script)
}

/// kubectl runs `kubectl_complete-partywall` with the words so far, of which the last is unfinished.
pub(super) fn for_kubectl(words: &[String], mut root: Command) -> io::Result<()> {
    root.build();
    let (last, before) = words.split_last().map_or(("", &[][..]), |(last, before)| (last, before));
    let command = before.iter().find_map(|word| root.find_subcommand(word)).unwrap_or(&root);
    let commands =
        command.get_subcommands().filter(|it| !it.is_hide_set()).map(|it| it.get_name().to_owned());
    let flags = command.get_arguments().filter_map(|it| Some(format!("--{}", it.get_long()?)));
    let offered =
        commands.chain(flags.filter(|_| last.starts_with('-'))).filter(|it| it.starts_with(last));
    offered.chain([NO_FILES.to_owned()]).try_for_each(|word| writeln!(io::stdout(), "{word}"))
}
