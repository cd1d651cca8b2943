//! Compiles the gRPC definitions, in Rust alone, so that no `protoc` is needed.

use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    let files = ["partywall/v1/ingest.proto", "partywall/v1/query.proto"];
    let descriptors = protox::compile(files, ["proto"])?;
    let for_reflection = PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin");
    fs::write(for_reflection, descriptors.encode_to_vec())?;
    tonic_prost_build::configure().btree_map(".").compile_fds(descriptors)?;
    Ok(())
}
