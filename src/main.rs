//! The `partywall` command.

use std::{env, process::ExitCode};

fn main() -> ExitCode {
    // kubectl skips an empty entry, as after a last comma. The Kubernetes client would refuse it.
    for name in ["NO_PROXY", "no_proxy"] {
        if let Ok(list) = env::var(name) {
            let entries: Vec<_> = list.split([',', ' ']).filter(|it| !it.is_empty()).collect();
            // SAFETY: there is no other thread yet.
            #[expect(unsafe_code, reason = "the client reads only the environment")]
            unsafe {
                env::set_var(name, entries.join(","));
            }
        }
    }
    partywall::main()
}
