//! Gives libFuzzer the parser that `PARSER` names. `scripts/fuzz` builds and runs it.
#![no_main]

use std::{env, sync::LazyLock};

use partywall::unstable::fuzzing::{PARSERS, Parser};

static PARSER: LazyLock<Parser> = LazyLock::new(|| {
    let wanted = env::var("PARSER").unwrap_or_default();
    PARSERS.iter().find(|(name, _)| *name == wanted).expect("PARSER names a parser").1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    PARSER(input);
});
