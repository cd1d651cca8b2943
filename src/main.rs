//! The `partywall` command.

use std::{env, process::ExitCode};

/// Each agent's connection has buffers that it hardly touches. This allocator keeps blocks of one size
/// together, so those pages stay out of memory. With glibc's, 5,000 nodes take a quarter more, and rising.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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
