//! Runs the program that `IMAGEBUMP_TEST_KUSTOMIZE` names, and compares whole objects.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};
use walkdir::WalkDir;

use super::examples::Outcome;
use super::overlays::{Overlays, TOP, push};
use super::{Built, Texts, build, build_from, examples, tree_of};
use crate::domain::flux::kind::ObjectKind;
use crate::domain::flux::kustomize::files::Files;

/// Failures of kustomize that a build need not report: words of the message, and the reason.
const HARMLESS: [(&str, &str); 4] = [
    ("nothing selected by", "a replacement without a source has no target that is kept"),
    ("already registered id", DUPLICATE),
    ("ID conflict", DUPLICATE),
    ("doc is missing path: \"/metadata/annotations/", "an annotation is added where none is"),
];
/// Where the two differ in what decides an update, resolving a marker reports it.
const DUPLICATE: &str = "both objects of one name are kept";
/// Saves processor time in a short run.
const FRUGAL: [(&str, &str); 2] = [("GOMAXPROCS", "1"), ("GOGC", "400")];

/// The objects of the kinds that a build keeps, or the message of the failure.
fn kustomize(folder: &Path) -> Result<Vec<Value>, String> {
    let program = env::var_os("IMAGEBUMP_TEST_KUSTOMIZE").expect("run this through tests/run");
    let arguments = ["build", "--load-restrictor", "LoadRestrictionsNone"];
    let output = Command::new(program).args(arguments).arg(folder).envs(FRUGAL).output().unwrap();
    if !output.status.success() {
        let message = String::from_utf8_lossy(&output.stderr);
        return Err(message.lines().filter(|line| !line.starts_with("# Warning")).collect());
    }
    let documents = serde_yaml::Deserializer::from_slice(&output.stdout);
    let objects = documents.map(|document| Value::deserialize(document).unwrap());
    Ok(objects.filter(|o| ObjectKind::ALL.iter().any(|kind| o["kind"] == kind.name())).collect())
}

/// Scalars as text, and no null in a map: the API server drops those.
fn plain(value: &Value) -> Value {
    match value {
        Value::Object(map) => {
            map.iter().filter(|(_, v)| !v.is_null()).map(|(k, v)| (k, plain(v))).collect()
        }
        Value::Array(items) => items.iter().map(plain).collect(),
        Value::Bool(_) | Value::Number(_) => value.to_string().into(),
        // Kustomize can lose a final line break, and Flux removes them all from a variable.
        Value::String(text) => text.trim_end_matches('\n').into(),
        Value::Null => Value::Null,
    }
}

/// One line for each object, without name hashes and empty sections.
fn lines(objects: &[Value]) -> Vec<String> {
    static HASH: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"-[245-9bcdfghkmt]{10}""#).unwrap());
    let line = |object| {
        let mut object = plain(object);
        let is_filled = |_: &String, section: &mut Value| *section != json!({});
        object["metadata"].as_object_mut().into_iter().for_each(|map| map.retain(is_filled));
        object.as_object_mut().unwrap().retain(is_filled);
        object.sort_all_objects();
        HASH.replace_all(&object.to_string(), "\"").into_owned()
    };
    let mut lines: Vec<_> = objects.iter().map(line).collect();
    lines.sort();
    lines
}

/// How the two agree, or else how they differ.
fn compare(ours: &Built, theirs: Result<Vec<Value>, String>) -> Result<&'static str, String> {
    match (theirs, ours.complaints.first()) {
        (Err(_), Some(_)) => Ok("both refuse"),
        (Err(message), None) => {
            let harmless = HARMLESS.iter().find(|(words, _)| message.contains(words));
            harmless.map(|(_, reason)| *reason).ok_or(format!("only kustomize refuses: {message}"))
        }
        (Ok(_), Some(complaint)) => Err(format!("only we complain: {complaint}")),
        (Ok(theirs), None) => {
            let (ours, theirs) = (lines(&ours.objects), lines(&theirs));
            let only = |these: &[String], those: &[String]| -> String {
                these
                    .iter()
                    .filter(|line| !those.contains(line))
                    .map(|line| format!("\n  {line}"))
                    .collect()
            };
            let (own, other) = (only(&ours, &theirs), only(&theirs, &ours));
            (ours == theirs).then_some("equal").ok_or(format!("ours:{own}\nkustomize's:{other}"))
        }
    }
}

/// Flux writes its settings into the top kustomization, and then runs kustomize.
fn edited_by_flux(kustomization: &str, spec: &Value) -> String {
    let mut own: Value = serde_yaml::from_str(kustomization).unwrap();
    for (key, value) in spec.as_object().unwrap() {
        match value.as_array() {
            Some(items) => items.iter().for_each(|item| push(&mut own, key, item.clone())),
            None => own[key.replace("targetNamespace", "namespace")] = value.clone(),
        }
    }
    own.to_string()
}

/// The files of a tree that differs are kept.
fn compare_tree(texts: &Texts, flux: &Value) -> Result<&'static str, String> {
    let root = tempfile::tempdir().unwrap();
    for (file, text) in texts {
        let path = root.path().join(file);
        let is_edited = *file == format!("{TOP}/kustomization.yaml") && *flux != json!({});
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, if is_edited { edited_by_flux(text, flux) } else { text.clone() }).unwrap();
    }
    let (tree, theirs) = (tree_of(texts), kustomize(&root.path().join(TOP)));
    let of_all_kinds = || build_from(Files::new(&tree, "", &[]).unfiltered(), TOP, flux);
    let is_refused = theirs.is_err();
    match compare(&build(&tree, TOP, flux), theirs) {
        Err(_) if is_refused && !of_all_kinds().complaints.is_empty() => {
            Ok("the fault is in an object of another kind")
        }
        other => other.map_err(|difference| format!("in {}: {difference}", root.keep().display())),
    }
}

/// Takes every other seed, from `first`.
fn compare_random(first: u64, flux: impl Fn(&mut Overlays) -> Value) {
    let count = env::var("IMAGEBUMP_TEST_OVERLAYS").map_or(150, |count| count.parse().unwrap());
    let (mut tally, mut differences) = (BTreeMap::<_, u64>::new(), Vec::new());
    for seed in (first..count).step_by(2) {
        let mut overlays = Overlays::new(seed);
        let flux = flux(&mut overlays);
        match compare_tree(&overlays.texts, &flux) {
            Ok(agreement) => *tally.entry(agreement).or_default() += 1,
            Err(difference) => differences.push(format!("seed {seed} {difference}")),
        }
    }
    #[expect(clippy::print_stdout, reason = "`--nocapture` shows the figures")]
    {
        println!("{tally:?}");
    }
    assert!(differences.is_empty(), "{} differ:\n{}", differences.len(), differences.join("\n"));
    assert!(tally["equal"] * 100 > count / 2 * 60, "too few trees build: {tally:?}");
}

#[test]
#[ignore = "needs kustomize"]
fn random_overlays_build_alike() {
    compare_random(0, |_| json!({}));
}

#[test]
#[ignore = "needs kustomize"]
fn random_overlays_under_a_flux_kustomization_build_alike() {
    compare_random(1, Overlays::flux_spec);
}

#[test]
#[ignore = "needs kustomize"]
fn every_kustomization_of_the_cases_builds_alike() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let texts = WalkDir::new(&root).into_iter().filter_map(|entry| {
        let file = entry.unwrap().into_path();
        let name = file.strip_prefix(&root).unwrap().to_str().unwrap().to_owned();
        Some((name, fs::read_to_string(&file).ok()?))
    });
    let tree = tree_of(&texts.collect());
    let overlays = Files::new(&tree, "", &[]).overlays;
    assert!(overlays.len() >= 7);
    // A placeholder for a digest is no YAML, and what a case expects has only the files that change.
    let is_expected = |file: &str| matches!(file.split('/').nth(1), Some("after" | "major"));
    // For `helmCharts`, kustomize would fetch the chart.
    let has = |file: &str, words| tree.text(file).unwrap().contains(words);
    let is_plain = |file: &str| !(is_expected(file) || has(file, "@@") || has(file, "helmCharts"));
    for (folder, _) in overlays.iter().filter(|(_, (file, _))| is_plain(file)) {
        let outcome = compare(&build(&tree, folder, &json!({})), kustomize(&root.join(folder)));
        assert_eq!(outcome, Ok("equal"), "{folder}");
    }
}

#[test]
#[ignore = "needs kustomize"]
fn every_example_builds_alike() {
    for (texts, outcome) in examples::all() {
        let agreement = if matches!(outcome, Outcome::Has(..)) { "equal" } else { "both refuse" };
        assert_eq!(compare_tree(&texts, &json!({})), Ok(agreement), "{texts:#?}");
    }
}
