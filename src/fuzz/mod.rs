//! Fuzz targets for the parsers that are our own. `cargo test` runs each on its seeds and on seeded
//! mutations of them; `tests/fuzz/run.sh` runs one under libFuzzer.

#[cfg(feature = "libfuzzer")]
mod libfuzzer;
mod targets;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::Value;

/// Starting points, and every input with which fuzzing found a fault.
const INPUTS: &str = include_str!("../../tests/fuzz/inputs.jsonl");

/// Panics if the input breaks a property.
type Target = fn(&str);

fn seeds(target: &str) -> Vec<String> {
    let rows = |text: &'static str| text.lines().map(|row| row.parse::<Value>().unwrap());
    let (vectors, fields): (_, &[&str]) = match target {
        "ranges" => (include_str!("../../tests/vectors/semver.jsonl"), &["range", "tags"]),
        "patterns" => {
            (include_str!("../../tests/vectors/extract.jsonl"), &["pattern", "extract", "tag"])
        }
        "templates" => (include_str!("../../tests/vectors/sprig.jsonl"), &["template"]),
        _ => ("", &[]),
    };
    let lines = |row: Value| {
        let values = fields.iter().flat_map(|&field| match &row[field] {
            Value::Array(items) => items.iter().collect(),
            one => vec![one],
        });
        values.filter_map(Value::as_str).collect::<Vec<_>>().join("\n")
    };
    let own = rows(INPUTS).filter(|row| row["target"] == target);
    let own = own.map(|row| row["input"].as_str().unwrap().to_owned());
    own.chain(rows(vectors).map(lines)).collect()
}

/// Replaces a few characters of one seed with a few of another, up to three times.
fn sample(name: &str, target: Target) {
    let seeds = seeds(name);
    seeds.iter().for_each(|seed| target(seed));
    let seed = || any::<Index>().prop_map(|at| at.get(&seeds).chars().collect::<Vec<_>>());
    let splice = (any::<Index>(), 0..4_usize, seed(), any::<Index>(), 0..8_usize);
    let mutants = (seed(), prop::collection::vec(splice, 1..4)).prop_map(|(mut text, splices)| {
        for (at, removed, donor, from, added) in splices {
            let (at, from) = (at.index(text.len() + 1), from.index(donor.len() + 1));
            let end = text.len().min(at + removed);
            text.splice(at..end, donor.into_iter().skip(from).take(added));
        }
        String::from_iter(text)
    });
    let (rng_seed, failure_persistence) = (RngSeed::Fixed(1), None);
    let config = Config { cases: 300, rng_seed, failure_persistence, ..Config::default() };
    let outcome = TestRunner::new(config).run(&mutants, |input| {
        target(&input);
        Ok(())
    });
    outcome.unwrap();
}

macro_rules! targets {
    ($($name:ident),*) => {
        #[cfg(feature = "libfuzzer")]
        const TARGETS: &[(&str, Target)] = &[$((stringify!($name), targets::$name)),*];
        $(
            #[test]
            fn $name() {
                sample(stringify!($name), targets::$name);
            }
        )*
    };
}

targets!(
    chart_index,
    followed_files,
    markers,
    patterns,
    ranges,
    record,
    references,
    substitution,
    templates
);
