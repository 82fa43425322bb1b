//! Where a marker works, where it draws a warning, and which files are read.

use crate::support::folder::Folder;
use crate::support::manifests::{app, marked, marker, policy};

/// `§` stands for a `:tag` marker.
fn with_markers(text: &str) -> String {
    text.replace('§', &marker("web:tag"))
}

#[test]
fn markers_work_on_any_field_of_any_kind() {
    let folder = Folder::with_web();
    let files = [
        "- op: replace\n  value: 1.0.0 §\n",
        "kind: List\nitems:\n- spec: {}\n  tag: 1.0.0 §\n",
        "patches:\n- patch: |\n\n    - op: add\n      value: 1.0.0 §\n    ---\n    a: '1.0.0' §\n",
        "args:\n- --tag=1.0.0 §\n- \"A\\u0042=1.0.0\" §\n- 'it''s=1.0.0' §\n",
        "a: !!str 1.0.0 §\nb: !Custom 1.0.0 §\n",
        "a: 1.0.0 §\nb: 1\nb: 2\nname: {{ .Release.Name }}\n",
        "base: &base\n  tag: 1.0.0 §\nother:\n  <<: *base\n",
        "a: 1.0.0 ##{ \"note\":\"x\", \"$imagepolicy\" : \"ns:web:tag\" }  \n",
        "---\n---\n# nothing\n---\na: 1.0.0 §\n...\n---\n",
        "sops:\n  enabled: true\n  tag: 1.0.0 §\n",
        "huge: 123456789012345678901234567890\nnan: .nan\na: 1.0.0 §",
    ];
    for (number, text) in files.iter().enumerate() {
        folder.write(&format!("{number}.yaml"), with_markers(text));
    }
    assert_eq!(folder.apply().exits(0).diagnostics(), [""; 0]);
    for (number, text) in files.iter().enumerate() {
        assert_eq!(
            folder.read(&format!("{number}.yaml")),
            with_markers(text).replace("1.0.0", "1.1.0")
        );
    }
}

#[test]
fn a_placeholder_or_a_null_is_replaced_whole() {
    let folder = Folder::with_web();
    let text = |values: [&str; 3]| {
        marked("a", values[0], "web:tag")
            + &marked("b", values[1], "web")
            + &marked("c", values[2], "web:name")
    };
    folder.write("app.yaml", text(["''", "null", "IMAGE=NAME"]));
    folder.apply().exits(0);
    assert_eq!(
        folder.read("app.yaml"),
        text(["'1.1.0'", "registry.test/web:1.1.0", "IMAGE=registry.test/web"])
    );
}

#[test]
fn a_marker_that_does_nothing_draws_a_warning_at_its_line() {
    let folder = Folder::with_web();
    let misplaced = [
        "a: 1\n§\ntag: 1.0.0\n",
        "a:\n§\n- tag: 1.0.0\n",
        "a: 1\ntag: §\n  1.0.0\n",
        "a: 1\ntag: §\nb: 1.0.0\n",
        "a: 1\nb: {tag: 1.0.0} §\n",
        "a: &a 1.0.0\nb: *a §\n",
        "tag: 1.0.0\ntag: 1.0.0 §\n",
        "a:\n§\n- 1.0.0 # another\n",
        "a:\n§\n\n- 1.0.0\n",
        "a: 1\npatch: | §\n  a: 1\n  b: 2\n",
        "script: |\n  TAG=1.0.0 §\n",
        "script: |\n  echo \"tag: 1.0.0\" §\n",
        "text: >\n  tag: 1.0.0 §\n",
        "a: 1\ntag: 1.0.0#{\"$imagepolicy\":\"ns:web:tag\"}\n",
    ];
    let malformed = [
        "{'$imagepolicy': 'ns:web'}",
        r#"{"$imagepolicy": "ns:web"} too"#,
        r#"see {"$imagepolicy": "ns:web"}"#,
        r#"{"$imagepolicy": "ns:web", "n": 1}"#,
        r#"{"$imagePolicy": "ns:web"}"#,
        r#"{"$imagepolicy": "web"}"#,
        r#"{"$imagepolicy": "ns/web"}"#,
        r#"{"$imagepolicy": "ns:web:version"}"#,
    ];
    let files = (misplaced.map(|text| ("misplaced", with_markers(text))).into_iter())
        .chain(malformed.map(|comment| ("malformed", format!("a: 1\ntag: 1.0.0 # {comment}\n"))));
    let mut expected = Vec::new();
    for (number, (fault, text)) in files.enumerate() {
        folder.write(&format!("{number:02}.yaml"), text);
        expected.push(format!("{fault}-marker {number:02}.yaml:2"));
    }
    folder.write("prose.yaml", with_markers("# tag: 1.0.0 §\n# Use $imagepolicy here.\na: 1\n"));

    let outcome = folder.plan().exits(0);

    assert_eq!(outcome.diagnostics(), expected);
    assert_eq!(outcome.report()["targets"], serde_json::json!([]));
}

#[test]
fn an_edit_that_would_not_read_back_is_refused_and_the_rest_is_made() {
    let folder = Folder::with_web();
    folder.registry.publish("api", "1.1.0");
    folder.write("api.yaml", policy("api"));
    let text = |api| marked("api", api, "api:tag") + &marked("web", "!!int 1", "web:tag");
    folder.write("app.yaml", text("1.0.0"));
    assert_eq!(folder.apply().exits(1).diagnostics(), ["unsafe-edit app.yaml:2"]);
    assert_eq!(folder.read("app.yaml"), text("1.1.0"));
}

#[test]
fn the_files_that_flux_reads_are_read() {
    let folder = Folder::with_web();
    for file in
        [".hidden/a.yml", "Kustomization", "é \"x\"/a.yaml", "a.YAML", "a.md", ".git/a.yaml"]
    {
        folder.write(file, app("web", "1.0.0"));
    }
    let expected = [".hidden/a.yml", "Kustomization", "a.YAML", "é \"x\"/a.yaml"]
        .map(|file| format!("default {file} 1.1.0"));
    assert_eq!(folder.plan().exits(0).changes(), expected);
}

#[test]
fn a_marked_file_that_cannot_be_read_is_named_with_the_cause() {
    let folder = Folder::with_web();
    let text = app("web", "1.0.0");
    folder.write("latin.yaml", [text.as_bytes(), b"# caf\xe9\n"].concat());
    folder.write(
        "wide.yaml",
        format!("\u{feff}{text}")
            .encode_utf16()
            .chain([0xd800])
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    let aliases: String = (1..40).map(|n| format!("l{n}: &l{n} [*l{0}, *l{0}]\n", n - 1)).collect();
    folder.write("aliases.yaml", format!("{text}l0: &l0 x\n{aliases}"));
    folder.write("deep.yaml", format!("{text}deep: {}{}", "[".repeat(200), "]".repeat(200)));
    folder.write("unmarked.yaml", b"# Add an $imagepolicy marker.\n\xe9: [");
    folder.write("good.yaml", &text);

    let outcome = folder
        .plan()
        .exits(1)
        .says("UTF-16")
        .says("not UTF-8")
        .says("aliases it has")
        .says("nests");

    let places = ["aliases.yaml:17", "deep.yaml:6", "latin.yaml:6", "wide.yaml:1"];
    assert_eq!(outcome.diagnostics(), places.map(|place| format!("invalid-yaml {place}")));
    assert_eq!(outcome.changes(), ["default good.yaml 1.1.0"]);
}

#[cfg(unix)]
#[test]
fn a_link_is_never_written_through() {
    let folder = Folder::with_web();
    folder.bot.write("outside.yaml", app("web", "1.0.0"));
    folder.write("app.yaml", app("web", "1.0.0"));
    for (link, target) in
        [("repo/in.yaml", "app.yaml"), ("repo/out.yaml", "../outside.yaml"), ("repo/up", "..")]
    {
        std::os::unix::fs::symlink(target, folder.bot.path(link)).unwrap();
    }
    let outcome = folder.apply().exits(0);
    assert_eq!(outcome.changes(), ["default app.yaml 1.1.0"]);
    assert_eq!(outcome.diagnostics(), ["skipped-file out.yaml:null"]);
    assert_eq!(folder.read("out.yaml"), app("web", "1.0.0"));
    assert!(folder.bot.path("repo/in.yaml").is_symlink());
}

#[test]
fn a_key_a_scheme_or_a_variable_around_a_value_is_kept() {
    let folder = Folder::with_web();
    let values = [
        ("${TAG:=1.0.0}", "web:tag", "${TAG:=1.1.0}"),
        ("${IMAGE:-a.test/web:1.0.0}", "web", "${IMAGE:-registry.test/web:1.1.0}"),
        ("'web:${TAG=1.0.0}'", "web", "'registry.test/web:${TAG=1.1.0}'"),
        ("TAG=${TAG:=1.0.0}", "web:tag", "TAG=${TAG:=1.1.0}"),
        ("docker://registry.test/web:1.0.0", "web", "docker://registry.test/web:1.1.0"),
        ("oci://a.test/web", "web:name", "oci://registry.test/web"),
        ("--set image.tag=1.0.0", "web:tag", "--set image.tag=1.1.0"),
        ("OPTS=-Dimage=web:1", "web", "OPTS=-Dimage=registry.test/web:1.1.0"),
    ];
    folder.write(
        "app.yaml",
        values.map(|(old, setter, _)| format!("- {old} {}\n", marker(setter))).concat(),
    );
    folder.apply().exits(0);
    assert_eq!(
        folder.read("app.yaml"),
        values.map(|(_, setter, new)| format!("- {new} {}\n", marker(setter))).concat()
    );
}
