//! The vectors in `tests/vectors` hold the answers of the Go libraries that Flux uses.

use serde_json::{Value, json};

use super::*;

fn rows(name: &str) -> Vec<Value> {
    let path = format!("{}/tests/vectors/{name}", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read_to_string(path).unwrap();
    let rows: Vec<_> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(rows.len() > 50);
    rows
}

fn policy(rule: Rule) -> Policy {
    Policy { exclusions: Vec::new(), filter: None, rule }
}

fn filter(pattern: &str, extract: &str) -> Result<Filter, String> {
    Ok(Filter { pattern: Pattern::new(pattern)?, extract: extract.to_owned() })
}

fn chosen(policy: &Policy, tags: &str) -> Result<String, Problem> {
    let tags: Vec<String> = tags.split(' ').map(str::to_owned).collect();
    policy.choose(&tags).map(str::to_owned)
}

#[test]
fn every_semver_vector_agrees() {
    for row in rows("semver.jsonl") {
        let range = Range::new(row["range"].as_str().unwrap());
        assert_eq!(range.is_none(), row["invalid"] == true, "{row}");
        let Some(range) = range else { continue };
        let policy = policy(Rule::Semver(range));
        let tags: Vec<String> = serde_json::from_value(row["tags"].clone()).unwrap();
        let matching: Vec<_> = tags.iter().filter(|tag| policy.accepts(tag)).collect();
        assert_eq!(json!(matching), row["matching"], "{row}");
        assert_eq!(json!(policy.choose(&tags).ok()), row["latest"], "{row}");
    }
}

#[test]
fn every_extract_vector_agrees() {
    for row in rows("extract.jsonl") {
        let text = |key: &str| row[key].as_str().unwrap();
        match filter(text("pattern"), text("extract")) {
            Ok(filter) => {
                assert_eq!(Some(&json!(filter.apply(text("tag")))), row.get("result"), "{row}")
            }
            Err(error) => assert_eq!(row["invalid"], true, "{row}: {error}"),
        }
    }
}

#[test]
fn patterns_follow_go_beyond_the_vectors() {
    for (pattern, extract, tag, value) in [
        (r"(?P<1st>\d+)", "$1st", "a12", Some("12")),
        (r"^[a&&b]$", "", "a", Some("a")),
        (r"^[]a]+$", "", "aa", Some("aa")),
        (r"^[a-]+$", "", "a-", Some("a-")),
        (r"^[^\d_]+$", "", "a1", None),
        (r"^a{02}$", "", "aa", None),
        (r"^a{1,2}?(a*)$", "$1", "aaa", Some("aa")),
        (r"^\x41\x{42}\p{^N}$", "", "ABc", Some("ABc")),
        (r"(?i:v)(\d)", "${1}${ts:-0}", "V1", Some("1${ts:-0}")),
    ] {
        let got = filter(pattern, extract).unwrap().apply(tag);
        assert_eq!(got.as_deref(), value, "{pattern}");
    }
    for pattern in
        ["(?x)a", "(?P<a.b>x)", "(?=a)", "(a{50}){50}", "a{2}{3}", "[[:word_:]]", "(", r"\"]
    {
        assert!(Pattern::new(pattern).is_err(), "{pattern}");
    }
}

#[test]
fn numbers_are_read_as_go_reads_them() {
    for (text, number) in
        [("1e3", 1000.0), ("01", 1.0), ("1_0", 10.0), ("1.", 1.0), ("0x1.8p1", 3.0)]
    {
        assert_eq!(numerical::parse(text), Some(number), "{text}");
    }
    assert_eq!(numerical::parse("Inf"), Some(f64::INFINITY));
    for text in ["", "0x10", "1e999", "_1", "1__0", "1_", "1.2.3", "v1", "--1", "0xp1"] {
        assert_eq!(numerical::parse(text), None, "{text}");
    }
}

#[test]
fn each_order_picks_its_end() {
    let pick = |rule, tags| chosen(&policy(rule), tags).unwrap();
    assert_eq!(pick(Rule::Numerical(Order::Ascending), "1.10 1.9 0.5"), "1.9");
    assert_eq!(pick(Rule::Numerical(Order::Descending), "10 9 100"), "9");
    assert_eq!(pick(Rule::Alphabetical(Order::Ascending), "a Z 9"), "a");
    assert_eq!(pick(Rule::Alphabetical(Order::Descending), "a Z 9"), "9");
}

#[test]
fn ties_break_as_in_flux() {
    let semver = policy(Rule::Semver(Range::new("*").unwrap()));
    let numerical = policy(Rule::Numerical(Order::Ascending));
    let extracted = Policy { filter: filter(r"-(\d+)$", "$1").ok(), ..numerical.clone() };
    for (policy, tags, winner) in [
        (&semver, ["1.2.3", "v1.2.3"], "v1.2.3"),
        (&numerical, ["7", "07"], "07"),
        (&extracted, ["b-7", "a-7"], "a-7"),
    ] {
        assert_eq!(chosen(policy, &tags.join(" ")).unwrap(), winner);
        assert_eq!(chosen(policy, &[tags[1], tags[0]].join(" ")).unwrap(), winner);
    }
}

#[test]
fn no_candidate_names_the_step_that_left_none() {
    let policy = Policy {
        exclusions: vec![Pattern::new("^old").unwrap()],
        filter: filter("^v", "").ok(),
        rule: Rule::Semver(Range::new("2.x").unwrap()),
    };
    assert!(policy.choose(&[]).unwrap_err().cause.contains("no tags"));
    for (tags, step) in [("old", "exclusionList"), ("2.0.0", "`^v`"), ("v1.0.0", "semver 2.x")] {
        assert!(chosen(&policy, tags).unwrap_err().cause.contains(step), "{tags}");
    }
}

#[test]
fn the_funnel_agrees_with_every_semver_vector() {
    for row in rows("semver.jsonl") {
        let Some(range) = Range::new(row["range"].as_str().unwrap()) else { continue };
        let tags: Vec<String> = serde_json::from_value(row["tags"].clone()).unwrap();
        let funnel = policy(Rule::Semver(range.clone())).funnel(&tags);
        assert_eq!(json!(funnel.winner), row["latest"], "{row}");
        assert_eq!(funnel.candidates.examples.first(), funnel.winner.as_ref(), "{row}");
        assert_eq!(funnel.candidates.count, row["matching"].as_array().unwrap().len(), "{row}");
        let lost = funnel.unparsable.count + funnel.out_of_range.count;
        assert_eq!(lost + funnel.candidates.count, funnel.listed, "{row}");

        // With `-0` a range gains prereleases, and keeps just its releases.
        let wider = range.with_prereleases().unwrap();
        for version in tags.iter().filter_map(|tag| crate::go::semver::Version::of_tag(tag)) {
            let (before, after) = (range.accepts(&version), wider.accepts(&version));
            assert!(before == after || (after && version.is_prerelease()), "{wider}: {row}");
        }
    }
}

#[test]
fn a_range_admits_prereleases_with_the_least_change() {
    for (range, wider) in [
        ("1.x", "1.x-0"),
        ("*", ">=0.0.0-0"),
        (">= 1.0.0, <2.0.0", ">=1.0.0-0 <2.0.0-0"),
        ("^1.2.3+b || >=3.0.0-rc.1", "^1.2.3-0 || >=3.0.0-rc.1"),
        ("1.0 - 2.0", ">=1.0-0 <=2.0"),
        (">1.2.3", ">=0.0.0-0 >1.2.3"),
    ] {
        assert_eq!(Range::new(range).unwrap().with_prereleases().unwrap().to_string(), wider);
    }
}
