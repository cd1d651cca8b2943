//! Compiles the gRPC definitions, in Rust alone, so that no `protoc` is needed.

use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    let files = ["control", "ingest", "query"].map(|name| format!("partywall/v1/{name}.proto"));
    let descriptors = protox::compile(files, ["proto"])?;
    let for_reflection = PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin");
    fs::write(for_reflection, descriptors.encode_to_vec())?;
    let generator = tonic_prost_build::configure().codec_path("crate::rpc::codec::SmallCodec");
    generator.btree_map(".").compile_fds(descriptors)?;
    Ok(())
}
