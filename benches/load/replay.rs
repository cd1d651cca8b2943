//! A real recording, repeated to length.

use std::{
    fs::File,
    io::{self, Write},
    time::Instant,
};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use tempfile::NamedTempFile;

use crate::{
    meter,
    support::{
        in_repository,
        process::{json_lines, partywall},
    },
};

pub(crate) fn run() {
    for name in ["disk-neighbour-long", "noisy-pod-io"] {
        let file = File::open(in_repository(&format!("tests/fixtures/recordings/{name}.jsonl.gz")));
        let samples = json_lines(&io::read_to_string(GzDecoder::new(file.unwrap())).unwrap());
        for hours in [1, 24] {
            let recording = NamedTempFile::with_suffix(".jsonl.gz").unwrap();
            let mut out = GzEncoder::new(&recording, Compression::fast());
            for (second, mut sample) in (0..hours * 3600).zip(samples.iter().cloned().cycle()) {
                sample["t"] = second.into();
                out.write_all(format!("{sample}\n").as_bytes()).unwrap();
            }
            out.finish().unwrap();
            let (start, mut file) = (Instant::now(), GzDecoder::new(recording.reopen().unwrap()));
            let megabytes = io::copy(&mut file, &mut io::sink()).unwrap() / 1_000_000;
            println!("{name}, {hours} h: {megabytes} MB, which unpack in {:.2?}", start.elapsed());
            for format in ["text", "json"] {
                let (_, cost) =
                    meter::finish(partywall(&["replay", "-o", format]).arg(recording.path()));
                println!("{name}, {hours} h, as {format}: {cost}");
            }
        }
    }
}
