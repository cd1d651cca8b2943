//! Compiles the gRPC definitions, in Rust alone, so that no `protoc` is needed, and hands
//! `layout.ld` to the linker.

use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    let files = ["partywall/v1/ingest.proto", "partywall/v1/query.proto"];
    let descriptors = protox::compile(files, ["proto"])?;
    let for_reflection = PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin");
    fs::write(for_reflection, descriptors.encode_to_vec())?;
    let builder = tonic_prost_build::configure().btree_map(".");
    builder.codec_path("crate::rpc::codec::Frugal").compile_fds(descriptors)?;

    println!("cargo::rerun-if-changed=layout.ld");
    // A linker of the user's choice, such as mold, may not read scripts.
    let has_chosen = env::var("CARGO_ENCODED_RUSTFLAGS")?.contains("link")
        || env::var_os("RUSTC_LINKER").is_some();
    if env::var("PROFILE")? == "release" && !has_chosen {
        println!("cargo::rustc-link-arg-bins=-T{}/layout.ld", env::var("CARGO_MANIFEST_DIR")?);
    }
    Ok(())
}
