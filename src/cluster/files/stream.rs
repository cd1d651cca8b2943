//! JSON or YAML becomes one value after another. A List is never held whole, since that of a large
//! cluster takes gigabytes.

use std::{
    cell::{Cell, OnceCell},
    fmt,
    io::{self, BufRead, BufReader, Read},
    sync::mpsc::{self, SyncSender},
    thread,
};

use anyhow::{Result, anyhow};
use encoding_rs_io::DecodeReaderBytes;
use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};
use serde_saphyr::options::NonFiniteFloatPolicy;

/// The API server stores none of over 1.5 MiB.
const LARGEST_OBJECT: usize = 16 << 20;
const MOST_OBJECTS: usize = 2_000_000;
const MOST_ANCHORED_BYTES: usize = 512 << 10;
const MOST_ALIASES_OF_AN_ANCHOR: usize = 1000;
const WAITING_OBJECTS: usize = 16;

// The YAML library can hand no state to the documents that it reads, so the parser has a thread of
// its own, and its state is that thread's.
thread_local! {
    static OUTLET: OnceCell<SyncSender<Value>> = const { OnceCell::new() };
    static BYTES_OF_THIS_OBJECT: Cell<usize> = const { Cell::new(0) };
}

/// Each item of a List comes by itself. The List follows, with the items whose kind it had not yet
/// told.
pub(crate) fn read(
    input: impl Read + Send,
    mut take: impl FnMut(Value) -> Result<()>,
) -> Result<()> {
    let (outlet, values) = mpsc::sync_channel(WAITING_OBJECTS);
    thread::scope(|scope| {
        let parser = scope.spawn(|| {
            OUTLET.with(|cell| _ = cell.set(outlet));
            parse(BufReader::new(Bounded(DecodeReaderBytes::new(input))))
        });
        for (value, count) in values.into_iter().zip(1..) {
            anyhow::ensure!(count <= MOST_OBJECTS, "it has over {MOST_OBJECTS} objects");
            take(value)?;
        }
        parser.join().map_err(|_| anyhow!("its parser failed"))?
    })
}

fn parse(mut input: impl BufRead) -> Result<()> {
    // JSON is YAML too, but kubectl puts no `---` between the outputs of two calls.
    let in_braces = input.fill_buf()?.trim_ascii_start().strip_prefix(b"{");
    if in_braces
        .is_some_and(|rest| !rest.trim_ascii_start().first().is_some_and(u8::is_ascii_alphabetic))
    {
        let mut documents = serde_json::Deserializer::from_reader(input).into_iter();
        return Ok(documents.try_for_each(|document| document.map(|Document| ()))?);
    }
    // The default budget suits config files. Together, the limits on anchors bound what aliases add.
    let unlimited = usize::MAX;
    let budget = serde_saphyr::budget! {
        max_reader_input_bytes: None, max_events: unlimited, max_nodes: unlimited,
        max_documents: MOST_OBJECTS, max_total_scalar_bytes: unlimited,
        max_recorded_anchor_bytes: MOST_ANCHORED_BYTES, enforce_alias_anchor_ratio: false
    };
    let aliases =
        serde_saphyr::alias_limits! { max_alias_expansions_per_anchor: MOST_ALIASES_OF_AN_ANCHOR };
    // kubectl does not quote a label such as 1234e567, since no float is that large.
    let options = serde_saphyr::options! {
        with_snippet: false, budget: budget, alias_limits: aliases, strict_booleans: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString
    };
    let mut documents = serde_saphyr::read_with_options(&mut input, options);
    documents.try_for_each(|document| document.map(|Document| ())).map_err(|error| match error {
        serde_saphyr::Error::DuplicateMappingKey { location, .. } => {
            let line = location.line();
            anyhow!("a key comes twice at line {line}; put --- between two outputs of kubectl")
        }
        serde_saphyr::Error::IOError { cause } => cause.into(),
        error => anyhow!("{error}"),
    })
}

fn hand_on<E: de::Error>(value: Value) -> Result<(), E> {
    BYTES_OF_THIS_OBJECT.set(0);
    let is_taken = OUTLET.with(|outlet| outlet.get().is_some_and(|it| it.send(value).is_ok()));
    if is_taken { Ok(()) } else { Err(E::custom("nobody reads on")) }
}

struct Bounded<R>(R);

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        BYTES_OF_THIS_OBJECT.set(BYTES_OF_THIS_OBJECT.get() + length);
        if BYTES_OF_THIS_OBJECT.get() > LARGEST_OBJECT {
            return Err(io::Error::other("one object is larger than 16 MiB"));
        }
        Ok(length)
    }
}

/// It has been handed on.
struct Document;

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Self)
    }
}

impl<'de> Visitor<'de> for Document {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Kubernetes objects")
    }

    fn visit_str<E: de::Error>(self, _: &str) -> Result<Self, E> {
        Err(E::custom("it holds something other than Kubernetes objects"))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut document = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            let value = match &*key {
                "items" => entries.next_value_seed(Items { list: &document })?,
                _ => entries.next_value()?,
            };
            document.insert(key, value);
        }
        hand_on(document.into()).map(|()| self)
    }
}

struct Items<'a> {
    /// As far as it has been read.
    list: &'a Map<String, Value>,
}

impl<'de> DeserializeSeed<'de> for Items<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Value, D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Items<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of Kubernetes objects")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut of_untold_kind = Vec::new();
        while let Some(item) = items.next_element::<Value>()? {
            if item["kind"].is_string() {
                hand_on(item)?;
            } else if ["kind", "apiVersion"].iter().all(|key| self.list.contains_key(*key)) {
                let mut list_of_one = self.list.clone();
                list_of_one.insert("items".to_owned(), vec![item].into());
                hand_on(list_of_one.into())?;
            } else {
                of_untold_kind.push(item);
            }
        }
        Ok(of_untold_kind.into())
    }
}
