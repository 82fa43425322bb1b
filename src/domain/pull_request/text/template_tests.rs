//! `tests/vectors/sprig.jsonl` holds what Go and sprig answer, as run by `helm template`.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::template_data::{TemplateData, TemplateEdit, TemplateImage};
use crate::domain::catalog::OwnerObject;
use crate::go::template::{MAX_OUTPUT, Template, TemplateFault, function_names};

const VECTORS: &str = include_str!("../../../../tests/vectors/sprig.jsonl");

fn render(source: &str) -> Outcome {
    render_for(source, &["2".to_owned()])
}

/// With one change to each of `values`.
fn render_for(source: &str, values: &[String]) -> Outcome {
    let [api_version, kind, name] = ["apps/v1", "Deployment", "web"].map(str::to_owned);
    let object = OwnerObject { api_version, kind, name, namespace: String::new() };
    let image = || TemplateImage {
        policy: "ns/web",
        image_as_written: "web",
        registry: "index.docker.io",
        repository: "library/web",
        tag: Some("2"),
        digest: Some("sha256:ab"),
    };
    let edits = values.iter().map(|new| TemplateEdit {
        file: "a.yaml",
        object: &object,
        setter: "ns:web:tag".into(),
        old: "1",
        new,
        image: image(),
    });
    let data =
        TemplateData { automation: "ns/apps", values: &BTreeMap::new(), edits: edits.collect() };
    Template::parse(source).map_err(|mut faults| faults.remove(0))?.render(&data.to_value())
}

type Outcome = Result<String, TemplateFault>;

#[track_caller]
fn is_stopped(source: &str, by: &str) {
    let start: String = source.chars().take(100).collect();
    let fault = render(source).map(|text| text.len()).expect_err(&start);
    assert!(fault.cause.contains(by), "{start}: {}", fault.cause);
}

#[test]
fn every_sprig_vector_agrees() {
    let mut wrong = Vec::new();
    for row in VECTORS.lines() {
        let row: serde_json::Value = serde_json::from_str(row).unwrap();
        let result = render(row["template"].as_str().unwrap());
        if result.as_deref().ok() != row["output"].as_str() {
            wrong.push(format!("{row}\n  {result:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_function_has_a_vector_and_a_place_in_the_manual() {
    let manual = include_str!("../../../../docs/reference/commit-messages.md");
    let has =
        |text: &str, name| text.split(|c: char| !c.is_alphanumeric()).any(|word| word == name);
    for name in function_names() {
        assert!(has(VECTORS, name), "no vector uses {name}");
        assert!(name.starts_with("must") || has(manual, name), "the manual lacks {name}");
    }
}

#[test]
fn structs_print_compare_and_index_as_in_go() {
    for (source, expected) in [
        (r#"{{ printf "%+v" .Changed.Changes }}"#, "[{OldValue:1 NewValue:2 Setter:ns:web:tag}]"),
        (
            "{{ toJson .Changed.Changes }}",
            r#"[{"OldValue":"1","NewValue":"2","Setter":"ns:web:tag"}]"#,
        ),
        ("{{ .Changed.Objects }}", "map[{{{apps/v1 Deployment} {web }}}:[{1 2 ns:web:tag}]]"),
        (
            "{{ range $o, $_ := .Changed.Objects }}{{ index $.Updated.Objects $o }}{{ end }}",
            "[web:2@sha256:ab]",
        ),
        (
            "{{ with first .Changed.ImageResult.Images }}{{ .Name }} {{ .Identifier }} {{ .Policy.Name }}{{ end }}",
            "index.docker.io/library/web@sha256:ab sha256:ab web",
        ),
        (
            r#"{{ eq .AutomationObject .AutomationObject }} {{ index .Changed.FileChanges "b" }}"#,
            "true map[]",
        ),
    ] {
        assert_eq!(render(source).unwrap(), expected);
    }
}

#[test]
fn a_fault_names_its_line_even_after_trimming() {
    for action in ["{{ .Nope }}", "{{ nope }}", "{{ if 1 }}", "{{ 1 ) }}", r#"{{ "\q" }}"#] {
        let fault =
            render(&format!("a\n{{{{- 1 -}}}}\n\n{{{{- /* \n */ -}}}}\n{action}\n")).unwrap_err();
        assert_eq!(fault.line, Some(6), "{fault:?}");
    }
}

#[test]
fn nothing_reaches_the_environment_a_file_or_the_network() {
    for name in ["env", "expandenv", "getHostByName", "readFile", "include", "lookup", "now"] {
        is_stopped(&format!(r#"{{{{ {name} "HOME" }}}}"#), &format!("`{name}` is not supported"));
    }
}

#[test]
fn size_and_nesting_are_bounded() {
    is_stopped(&"a".repeat(70_000), "longer than 64 KiB");
    is_stopped("{{ range 300000 }}a{{ end }}", "over 256 KiB");
    is_stopped(&"{{if 1}}".repeat(8_000), "100 levels");
    is_stopped(&format!("{{{{if 0}}}}{}{{{{end}}}}", "{{else if 0}}".repeat(4_000)), "100 levels");
    is_stopped(&format!("{{{{{}1{}}}}}", "(".repeat(30_000), ")".repeat(30_000)), "depth");
    is_stopped(r#"{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}"#, "100 levels");
    let deepest = format!("{}a{}", "{{range 1}}".repeat(99), "{{end}}".repeat(99));
    assert_eq!(render(&deepest).unwrap(), "a");
}

#[test]
fn a_thousand_changes_fit_the_limits() {
    let values: Vec<_> =
        (0..1000).map(|n| format!("registry.test/acme/app-{n:04}:1.2.3")).collect();
    let source = r#"{{ $names := list }}{{ range .Changed.Changes }}
        {{- $names = regexReplaceAll `^.*/([^/:]+):.*$` .NewValue "$1" | append $names }}
        {{- end }}{{ $names | uniq | sortAlpha | join "," }}"#;
    assert!(render_for(source, &values).unwrap().ends_with("app-0998,app-0999"));
}

#[test]
fn steps_are_bounded() {
    for source in [
        "{{ range 9000000000 }}{{ end }}",
        "{{ uniq (until 100000) }}",
        r#"{{ $s := repeat 1000000 "a" }}{{ range 9000 }}{{ $_ := contains "b" $s }}{{ end }}"#,
        r#"{{ regexMatch "(a|b){1000}c" (repeat 1000000 "a") }}"#,
        r#"{{ regexFindAll "a*b|a" (repeat 100000 "a") -1 }}"#,
        "{{ $l := list }}{{ range 60 }}{{ $l = list $l $l }}{{ end }}{{ deepEqual $l $l }}",
    ] {
        is_stopped(source, "steps");
    }
}

#[test]
fn memory_is_bounded() {
    for action in [
        r#"repeat 9000000000000000000 "abc""#,
        "until 9000000000",
        "seq 9000000000",
        r#"indent 9000000000 "a""#,
        r#"indent 100000 (repeat 100000 "\n")"#,
        r#"replace "" $big $big"#,
        "join $big (until 100000)",
        "wrapWith 1 $big $big",
        r#"regexReplaceAll "a+" $big (repeat 10000 "$0")"#,
        r#"printf "%9999v" (until 100000)"#,
        r#"range 99 }}{{ $big = cat $big $big }}{{ end"#,
        r#"$l := list 1 }}{{ range 99 }}{{ $l = concat $l $l }}{{ end"#,
    ] {
        is_stopped(&format!(r#"{{{{ $big := repeat 100000 "a" }}}}{{{{ {action} }}}}"#), "64 MiB");
    }
    is_stopped(r#"{{ printf "%999999999999999999999d" 1 }}"#, "width or precision");
    is_stopped(r#"{{ regexFind (repeat 1000 "(a)") "a" }}"#, "32 groups");
    is_stopped(r#"{{ regexFind `\pL{1000}` "a" }}"#, "size limit");
}

#[test]
fn values_cannot_hold_themselves_or_overflow_the_stack() {
    is_stopped(r#"{{ $d := dict }}{{ set $d "a" (list (dict "b" $d)) }}"#, "hold itself");
    is_stopped(r#"{{ $d := dict }}{{ merge $d (dict "a" $d) }}"#, "hold itself");
    let deep = r#"{{ $v := 1 }}{{ range 50000 }}{{ $v = list (dict "a" $v) }}{{ end }}"#;
    assert_eq!(render(&format!("{deep}{{{{ len $v }}}}")).unwrap(), "1");
    for action in ["$v", "toJson $v", "deepCopy $v", "has $v (list $v)"] {
        is_stopped(&format!("{deep}{{{{ {action} }}}}"), "100 levels");
    }
}

/// Either way there is something to show.
fn ends_well(source: &str) -> bool {
    match render(source) {
        Ok(text) => text.len() <= MAX_OUTPUT,
        Err(fault) => !fault.cause.is_empty() && !fault.remedy.is_empty(),
    }
}

#[test]
fn no_function_panics_on_awkward_arguments() {
    let awkward = [
        "0",
        "3",
        "-9223372036854775807",
        "(add 9223372036854775807 1)",
        "9223372036854775807",
        "1e300",
        "nil",
        r#""""#,
        r#""é%é É=aa éé1""#,
        "(list 1 nil)",
        r#"(dict "" (dict))"#,
    ];
    // These would only count up to the limit, again and again.
    for name in function_names().filter(|name| !["seq", "until", "untilStep"].contains(name)) {
        for a in awkward {
            for b in awkward.into_iter().chain([""]) {
                for c in ["", "-1", awkward[4], awkward[8]] {
                    let source = format!("{{{{ {name} {a} {b} {c} }}}}");
                    assert!(ends_well(&source), "{source}");
                }
            }
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 5_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_source_panics(pieces in prop::collection::vec(select(
        "{{~{{~}}~}}~}}{{~{{- ~ -}}~{{end}}~{{if 1}}~{~ ~ ~\n~if ~else ~range ~with ~end~define ~block ~template ~\
         break~/*~*/~\"a\"~\"~'~`~\\~(~)~|~,~:=~=~$~$a~.~.Values~é~\u{a0}~-~+~0~1~0x~0b~e~_~print ~nil"
            .split('~').collect::<Vec<_>>()), 0..12)) {
        let source = pieces.concat();
        let action = format!("{{{{{source}}}}}");
        prop_assert!(ends_well(&source) && ends_well(&action));
    }

    #[test]
    fn no_format_panics(pieces in prop::collection::vec(select("%%%%[]*.019+-# vsqdxfegcUé".chars().collect::<Vec<_>>()), 0..9)) {
        let source = format!(r#"{{{{ printf "{}" -3 (list 0.5 1e300 "é" -1) }}}}"#, String::from_iter(pieces));
        prop_assert!(ends_well(&source));
    }
}
