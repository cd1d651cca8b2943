//! The part of the chart's `values.schema.json` that describes `config`, made from the types that
//! read it. A schema bounds text only by a pattern, so it takes the usual spellings and not all.

use std::{borrow::Cow, fs, ops::RangeInclusive, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::{
    Config, NoticeType,
    pools::{Cpus, KEYS_OF_A_POLICY, Memory, MostNodes},
    tenants::CgroupPattern,
    url::ServerUrl,
    values::{
        Between, Count, Factor, HostPath, KindAndGroup, NamespaceName, NodeShare, Pattern, Share,
    },
};

use strum::VariantNames;

/// In milliseconds, each with the most of it that can follow a larger unit.
const TIME_UNITS: [(&str, u64, u64); 5] = [
    ("d", 86_400_000, 0),
    ("h", 3_600_000, 23),
    ("m", 60_000, 59),
    ("s", 1000, 59),
    ("ms", 1, 999),
];
const MEMORY_UNITS: [(&str, u64); 7] = [
    ("Ki", 1 << 10),
    ("Mi", 1 << 20),
    ("Gi", 1 << 30),
    ("Ti", 1 << 40),
    ("M", 1_000_000),
    ("G", 1_000_000_000),
    ("T", 1_000_000_000_000),
];
const BELOW_ONE: &str = r"0?\.0*[1-9][0-9]*";

/// A pattern for the whole numbers from `least` to `most`.
fn whole(mut least: u64, most: u64) -> String {
    let mut parts = Vec::new();
    while least <= most {
        let mut step = 1;
        while least > 0 && least.is_multiple_of(10 * step) && least + 10 * step - 1 <= most {
            step *= 10;
        }
        let (first, lead) = (least / step % 10, least / step / 10);
        let last = (first + (most + 1 - least) / step - 1).min(9);
        let lead = if lead > 0 { lead.to_string() } else { String::new() };
        let digit = if first == last { first.to_string() } else { format!("[{first}-{last}]") };
        parts.push(lead + &digit + &r"\d".repeat(step.ilog10() as usize));
        least += (last - first + 1) * step;
    }
    format!("({})", parts.join("|"))
}

/// Patterns for the numbers of `unit` that are within `range`, with up to `decimals` places.
fn amounts(range: &RangeInclusive<u64>, unit: u64, decimals: u32) -> Vec<String> {
    let (least, most) = (range.start().div_ceil(unit), range.end() / unit);
    if least > most {
        return Vec::new();
    }
    if decimals == 0 {
        return vec![whole(least, most)];
    }
    let mut patterns = vec![format!(r"{most}(\.0)?")];
    if least < most {
        patterns.push(format!(r"{}(\.\d{{1,{decimals}}})?", whole(least, most - 1)));
    }
    let hundredths = (100 * (range.start() % unit)).div_ceil(unit);
    if (1..100).contains(&hundredths) {
        let below = least.saturating_sub(1);
        let (tenths, rest) = (hundredths / 10, hundredths % 10);
        if rest > 0 {
            patterns.push(format!(r"{below}\.{tenths}[{rest}-9]\d?"));
        }
        if hundredths <= 90 {
            patterns.push(format!(r"{below}\.[{}-9]\d{{0,2}}", hundredths.div_ceil(10)));
        }
    }
    patterns
}

fn with_unit(numbers: &[String], unit: &str) -> Option<String> {
    (!numbers.is_empty()).then(|| format!("({}){unit}", numbers.join("|")))
}

fn any_of(patterns: impl IntoIterator<Item = String>) -> String {
    format!("^({})$", patterns.into_iter().collect::<Vec<_>>().join("|"))
}

fn durations(range: &RangeInclusive<u64>) -> String {
    let mut patterns = Vec::new();
    for (at, &(name, unit, _)) in TIME_UNITS.iter().enumerate() {
        let decimals = if matches!(name, "d" | "ms") { 0 } else { 3 };
        patterns.extend(with_unit(&amounts(range, unit, decimals), name));
        let (least, most) = (range.start().div_ceil(unit), range.end() / unit);
        let smaller = |up_to: fn(u64) -> u64| -> String {
            let each = |&(name, _, most)| format!("( ?{}{name})?", whole(0, up_to(most)));
            TIME_UNITS[at + 1..].iter().map(each).collect::<Vec<_>>().concat()
        };
        if least < most && name != "ms" {
            patterns.push(format!("{}{name}{}", whole(least, most - 1), smaller(|most| most)));
            patterns.push(format!("{most}{name}{}", smaller(|_| 0)));
        }
    }
    any_of(patterns)
}

fn shares() -> Vec<String> {
    vec![BELOW_ONE.to_owned(), format!(r"(100|{}(\.\d+)?|{BELOW_ONE})%", whole(1, 99))]
}

macro_rules! schema_of {
    ($kind:ty, $schema:tt $(, $parameter:ident)*) => {
        impl<$(const $parameter: u64),*> JsonSchema for $kind {
            fn schema_name() -> Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json!($schema).try_into().unwrap()
            }
        }
    };
}

schema_of!(
    Between<LEAST, MOST>,
    { "type": "string", "pattern": durations(&(LEAST..=MOST)) },
    LEAST,
    MOST
);
schema_of!(super::OrAuto<usize>, {
    "type": ["integer", "string"],
    "minimum": Count::RANGE.start(),
    "maximum": Count::RANGE.end(),
    "pattern": "^auto$",
});
schema_of!(super::OrAuto<std::time::Duration>, {
    "type": "string",
    "pattern": format!("^auto$|{}", durations(&(1000..=24 * 3_600_000))),
});
// `helm --set` gives a fraction as text.
schema_of!(Share, {
    "type": ["string", "number"],
    "exclusiveMinimum": 0,
    "exclusiveMaximum": 1,
    "pattern": any_of(shares()),
});
schema_of!(NodeShare, {
    "type": ["string", "number"],
    "exclusiveMinimum": 0,
    "maximum": Count::RANGE.end(),
    "anyOf": [{ "exclusiveMaximum": 1 }, { "type": "integer" }],
    "pattern": any_of(shares().into_iter().chain([whole(1, *Count::RANGE.end() as u64)])),
});
schema_of!(Factor, {
    "type": ["string", "number"],
    "minimum": Factor::RANGE.start(),
    "maximum": Factor::RANGE.end(),
    "pattern": any_of(amounts(
        &((Factor::RANGE.start() * 1e3) as u64..=(Factor::RANGE.end() * 1e3) as u64),
        1000,
        3,
    )),
});
schema_of!(Count, { "type": "integer", "minimum": Count::RANGE.start(), "maximum": Count::RANGE.end() });
schema_of!(MostNodes, { "type": "integer", "minimum": 0, "maximum": u16::MAX });
schema_of!(Cpus, {
    "type": ["string", "number"],
    "minimum": *Cpus::MILLICORES.start() as f64 / 1e3,
    "maximum": Cpus::MILLICORES.end() / 1000,
    "pattern": any_of(
        amounts(&Cpus::MILLICORES, 1000, 3)
            .into_iter()
            .chain(with_unit(&amounts(&Cpus::MILLICORES, 1, 0), "m")),
    ),
});
schema_of!(Memory, {
    "type": ["string", "integer"],
    "minimum": Memory::BYTES.start(),
    "maximum": Memory::BYTES.end(),
    "pattern": any_of(MEMORY_UNITS.into_iter().filter_map(|(name, unit)| {
        with_unit(&amounts(&Memory::BYTES, unit, 3), &format!("{name}B?"))
    })),
});
schema_of!(Pattern, { "type": "string", "pattern": r"^([^*]+\*?|\*)$", "not": { "const": "/dev/" } });
schema_of!(HostPath, { "type": "string", "pattern": "^/", "not": { "pattern": r"/\.\.(/|$)" } });
schema_of!(CgroupPattern, { "type": "string", "minLength": 1 });
// With a pattern, Helm would print a URL that does not match it. The chart's own check does not.
schema_of!(ServerUrl, { "type": "string" });
schema_of!(NoticeType, {
    "type": "string",
    "pattern": format!(r"^(io\.partywall\.)?({})$", NoticeType::VARIANTS.join("|").replace('.', r"\.")),
});
schema_of!(NamespaceName, { "type": "string", "pattern": "^[a-z0-9-]+$" });
schema_of!(KindAndGroup, {
    "type": "string",
    "pattern": r"^[A-Z][A-Za-z0-9]*\.[a-z0-9.-]+$",
    "not": { "enum": KindAndGroup::REFUSED },
});

// The schema shows each default, as its key would spell it.
impl<const LEAST: u64, const MOST: u64> Between<LEAST, MOST> {
    pub(super) fn serialize<S: Serializer>(span: &Duration, to: S) -> Result<S::Ok, S::Error> {
        format!("{:#}", jiff::SignedDuration::try_from(*span).unwrap()).serialize(to)
    }
}

impl Serialize for super::OrAuto<usize> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Auto => "auto".serialize(to),
            Self::Fixed(count) => count.serialize(to),
        }
    }
}

impl Serialize for super::OrAuto<std::time::Duration> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Auto => "auto".serialize(to),
            Self::Fixed(wait) => super::values::Wait::serialize(wait, to),
        }
    }
}

macro_rules! shown_as_it_is {
    ($($kind:ty),*) => {$(
        impl $kind {
            pub(super) fn serialize<S: Serializer>(
                value: &impl Serialize,
                to: S,
            ) -> Result<S::Ok, S::Error> {
                value.serialize(to)
            }
        }
    )*};
}

shown_as_it_is!(Share, Factor, Count, MostNodes);

/// Makes it plain to read, and lets a section be null, as it is once its keys are commented out.
fn tidy(schema: &mut Value) {
    let Value::Object(keys) = schema else { return };
    keys.retain(|key, value| !(key == "format" || key == "default" && value.is_null()));
    if let Some(Value::Array(variants)) = keys.remove("oneOf") {
        keys.insert("enum".into(), variants.iter().map(|it| it["const"].clone()).collect());
    }
    for property in keys.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten()
    {
        if let Some(kind @ ("object" | "array")) = property.1["type"].as_str() {
            property.1["type"] = json!([kind, "null"]);
        }
        tidy(property.1);
    }
    for key in ["items", "additionalProperties"] {
        keys.get_mut(key).map(tidy);
    }
}

fn of_config() -> Value {
    let settings = SchemaSettings::draft07().with(|it| {
        (it.inline_subschemas, it.meta_schema) = (true, None);
    });
    let mut schema = settings.into_generator().into_root_schema_for::<Config>().to_value();
    tidy(&mut schema);
    schema["properties"]["remedies"]["properties"]["replaceNode"]["type"] =
        json!(["object", "boolean", "null"]);
    // Helm would print the unknown key `url:https://…`, which one missing space makes.
    schema["properties"]["notify"]["items"]["additionalProperties"] = true.into();
    let pool = &mut schema["properties"]["pools"]["additionalProperties"];
    pool["type"] = json!(["object", "null"]);
    for key in KEYS_OF_A_POLICY {
        pool["properties"][key] =
            json!({ "$ref": format!("#/properties/config/properties/{key}") });
    }
    schema
}

#[test]
fn the_charts_schema_is_the_one_that_the_types_give() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/helm/partywall/values.schema.json");
    let mut chart: Value = serde_json::from_str(&fs::read_to_string(path).unwrap()).unwrap();
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        chart["properties"]["config"] = of_config();
        fs::write(path, format!("{chart:#}\n")).unwrap();
    }
    assert!(chart["properties"]["config"] == of_config(), "run this test with UPDATE_SCHEMA=1");
}

#[test]
fn a_pattern_for_whole_numbers_takes_those_and_no_others() {
    for (least, most) in [(0, 0), (0, 59), (1, 1000), (10, 999), (512, 4096), (7, 1439)] {
        let pattern = regex::Regex::new(&any_of([whole(least, most)])).unwrap();
        for number in 0..5000 {
            let is_within = (least..=most).contains(&number);
            assert_eq!(pattern.is_match(&number.to_string()), is_within, "{number} in {pattern}");
        }
    }
}

#[test]
fn the_schema_takes_the_usual_spellings_and_no_text_that_the_binary_refuses() {
    const NUMBERS: &str = "0 0.0 0.001 0.009 0.01 0.1 0.24 0.25 0.49 0.5 .5 0.999 1 1.0 1.49 1.5 4.999 5 \
        5.001 9 10 23 23.999 24 24.001 59 60 64 64.1 70 71 99.9 100 100.1 249 250 511 512 536 537 999 \
        1000 1000.1 1001 1440 1441 4096 4097 5000 5001 65536 86400 86401 4096000 4096001 -1";
    const UNITS: &str =
        "|%|ms|s|m|h|d|w|s1ms|m1s|m60s|h0m0s|h 30m|h59m59s|d1s|Ki|Mi|Gi|GiB|Ti|M|G|T|x";
    let schema = of_config();
    for (key, usual) in [
        ("sampleInterval", "10ms 250ms 0.5s 1s 1s500ms 5s"),
        ("moves.after", "auto 1s 90s 1.5m 1h30m 5m0s 24h 24h0m0s 1d"),
        ("cpu.stealThreshold", "0.05 0.5% 2.5% 100%"),
        ("quarantine.budget", "0.1 25% 1 2"),
        ("disks.slowFactor", "1.5 2 2.25 1000"),
        ("pools.p.shape.cpu", "0.25 8 7910m"),
        ("pools.p.shape.memory", "512Mi 0.5Gi 32Gi 32GB 1.5Ti"),
    ] {
        let pointer = format!("/properties/{}/pattern", key.replace('.', "/properties/"));
        let pattern = schema.pointer(&pointer.replace("properties/p/", "additionalProperties/"));
        let pattern = regex::Regex::new(pattern.unwrap().as_str().unwrap()).unwrap();
        usual.split(' ').for_each(|text| assert!(pattern.is_match(text), "{key}: {text}"));

        let texts =
            NUMBERS.split(' ').flat_map(|it| UNITS.split('|').map(move |u| [it, u].concat()));
        for text in texts.filter(|text| pattern.is_match(text)) {
            let mut config =
                json!({ "pools": { "p": { "shape": { "cpu": 1, "memory": "1Gi" } } } });
            *key.split('.').fold(&mut config, |section, name| &mut section[name]) = json!(text);
            assert!(serde_json::from_value::<Config>(config).is_ok(), "{key}: {text}");
        }
    }
}
