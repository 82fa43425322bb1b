//! Past a limit, the refusal names the file, what it may hide stays, and the rest goes on.

use crate::support::bot::Outcome;
use crate::support::folder::Folder;
use crate::support::manifests::{app, object, policy};

/// `web` has nothing to do with the limit. `api` has a marker, but no policy yet.
fn fleet() -> Folder {
    let folder = Folder::with_web();
    folder.registry.set("api", &["1.0.0", "1.1.0"]);
    folder.write("web.yaml", app("web", "1.0.0"));
    folder.write("api.yaml", app("api", "1.0.0"));
    folder
}

#[track_caller]
fn only_web_moves(outcome: Outcome, diagnostic: &str) -> Outcome {
    assert_eq!(outcome.changes(), ["default web.yaml 1.1.0"], "{}", outcome.text());
    let found = outcome.diagnostics();
    assert!(found.iter().any(|one| one.starts_with(diagnostic)), "{found:?}");
    outcome
}

/// Just over 32 MiB, with `end` after the padding.
fn large(end: &str) -> String {
    format!("#{}\n{end}", " ".repeat(32 << 20))
}

fn narrowing_patch() -> String {
    object("ImagePolicy", "api", "policy: {semver: {range: 1.0.x}}")
}

#[test]
fn a_large_file_without_markers_or_objects_fails_nothing() {
    let folder = fleet();
    folder.write("api.yaml", large("kind: ConfigMap\n"));
    for outcome in [folder.plan(), folder.dry_run()] {
        let outcome = only_web_moves(outcome, "large-file api.yaml").exits(0).says("over 32 MiB");
        assert_eq!(outcome.diagnostics().len(), 1);
    }
}

#[test]
fn a_large_file_with_a_marker_is_an_error() {
    let folder = fleet();
    folder.write("api.yaml", large(&app("web", "1.0.0")));
    only_web_moves(folder.plan(), "unreadable-file api.yaml").exits(1).says("over 32 MiB");
}

#[test]
fn a_branch_keeps_the_update_of_a_file_that_has_grown_too_large() {
    let folder = Folder::with_web();
    folder.write("web.yaml", app("web", "1.0.0"));
    folder.dry_run().exits(0);
    assert_eq!(folder.run(&["run", "--output=json", "--repo"]).each("action"), ["push"]);
    folder.write("web.yaml", app("web", "1.0.0") + &large(""));
    assert_eq!(folder.dry_run().exits(1).says("over 32 MiB").each("action"), ["hold"]);
}

#[test]
fn a_policy_is_not_used_without_its_large_patch() {
    let folder = fleet();
    folder.write("o/policy.yaml", policy("api"));
    folder.write("o/patch.txt", large(&narrowing_patch()));
    folder.write("o/kustomization.yaml", "resources: [policy.yaml]\npatches: [{path: patch.txt}]");
    only_web_moves(folder.plan(), "unreadable-file o/patch.txt").exits(1);
}

#[test]
fn nor_without_its_large_kustomization() {
    let folder = fleet();
    folder.write("base/policy.yaml", policy("api"));
    folder.write("o/kustomization.yaml", large("resources: [../base]\n"));
    only_web_moves(folder.plan(), "unreadable-file o/kustomization.yaml").exits(1);
}

#[test]
fn yaml_bombs_are_refused() {
    let doubling = |line: fn(usize) -> String| {
        (1..40).fold("l0: &l0 {a: b}\n".to_owned(), |text, n| {
            format!("{text}l{n}: &l{n} {}\n", line(n - 1))
        })
    };
    let many = |n, item: &str| vec![item; n].join(",");
    let modest = format!("---\na: &a [{}]\nb: [{}]\n", many(500, "x"), many(500, "*a"));
    for (bomb, cause) in [
        (format!("deep: {}", "[".repeat(100_000)), "120 levels"),
        (format!("deep:\n{}x", "- ".repeat(100_000)), "120 levels"),
        (doubling(|n| format!("[*l{n}, *l{n}]")), "100 times"),
        (doubling(|n| format!("{{<<: [*l{n}, *l{n}]}}")), "100 times"),
        (modest.repeat(3), "100 times"),
        (format!("t: &t {}\nu: [{}]", "x".repeat(1 << 20), many(70, "*t")), "48 MiB"),
    ] {
        let folder = fleet();
        folder.write("api.yaml", app("web", "1.0.0") + &bomb);
        only_web_moves(folder.plan(), "invalid-yaml api.yaml").exits(1).says(cause);
        folder.bot.write("settings.yaml", &bomb);
        folder
            .bot
            .run(&["run", "--config=settings.yaml"])
            .exits(2)
            .says("settings.yaml")
            .says(cause);
    }
}

#[test]
fn large_settings_are_refused() {
    let folder = fleet();
    folder.write(".imagebump.yaml", large(""));
    assert_ne!(folder.plan().says(".imagebump.yaml").says("over 32 MiB").code, 0);
    folder.bot.run(&["run", "--config=repo/.imagebump.yaml"]).exits(2).says("over 32 MiB");
}

/// Each of `levels` folders lists the next one twice, and the last holds the policy `api`.
fn diamonds(levels: usize, key: &str) -> Folder {
    let folder = fleet();
    for n in 0..levels {
        folder.write(
            &format!("o{n}/kustomization.yaml"),
            format!("{key}: [../o{0}, ../o{0}]", n + 1),
        );
    }
    folder.write(&format!("o{levels}/kustomization.yaml"), "resources: []");
    folder.write("o0/kustomization.yaml", format!("{key}: [../o1, ../last]"));
    folder.write("last/policy.yaml", policy("api"));
    folder.write("last/kustomization.yaml", "resources: [policy.yaml]");
    folder
}

#[test]
fn overlay_diamonds_spoil_only_their_own_build() {
    let folder = diamonds(20, "resources");
    folder.write("o20/kustomization.yaml", "resources: [more.yaml]");
    folder.write("o20/more.yaml", policy("more"));
    only_web_moves(folder.plan(), "build-limit o11/kustomization.yaml").exits(1);
}

#[test]
fn so_do_component_diamonds() {
    let folder = diamonds(40, "components");
    folder.write("o40/kustomization.yaml", "resources: [more.yaml]");
    folder.write("o40/more.yaml", policy("more"));
    only_web_moves(folder.plan(), "build-limit o").exits(1).says("500 times");
}

#[test]
fn overlays_that_nest_too_deep_are_named() {
    let folder = fleet();
    for n in 0..70 {
        folder.write(&format!("o{n}/kustomization.yaml"), format!("resources: [../o{}]", n + 1));
    }
    folder.write("o70/api.yaml", policy("api"));
    folder.write("api.yaml", app("api", "1.0.0"));
    let outcome =
        only_web_moves(folder.plan(), "cycle o63/kustomization.yaml").says("more than 64 deep");
    assert_eq!(outcome.report()["targets"][0]["state"], "unknown");
}

#[test]
fn a_patch_cannot_blow_up_an_object() {
    let copies = (0..40).map(|n| format!("- {{op: copy, from: /spec, path: /spec/c{n}}}\n"));
    let tests = "- {op: test, path: /kind, value: ImagePolicy}\n".repeat(1001);
    for (patch, cause) in [(copies.collect(), "too large"), (tests, "1000 operations")] {
        let folder = fleet();
        folder.write("o/policy.yaml", policy("api"));
        folder.write("o/patch.yaml", patch);
        let patches = "patches: [{path: patch.yaml, target: {kind: ImagePolicy}}]";
        folder.write("o/kustomization.yaml", format!("resources: [policy.yaml]\n{patches}"));
        only_web_moves(folder.plan(), "failed-patch o/patch.yaml").exits(1).says(cause);
    }
}

#[test]
fn huge_patterns_are_refused() {
    let filtered = |name: &str, pattern: &str| {
        policy(name)
            .replace("policy: {", &format!("filterTags: {{pattern: '{pattern}'}}, policy: {{"))
    };
    for (policies, cause) in [
        (filtered("api", &"a|".repeat(9000)), "longer than 16 KiB"),
        (filtered("api", r"\pL{1000}"), "size limit"),
    ] {
        let folder = fleet();
        folder.write("policy.yaml", policies);
        only_web_moves(folder.plan(), "invalid-policy policy.yaml").exits(1).says(cause);
    }
}

/// A Flux Kustomization that builds `path` with the variable `v`.
fn kustomization(name: &str, path: &str, v: &str) -> String {
    let spec = format!(
        "path: {path}, sourceRef: {{kind: GitRepository, name: fleet}}, postBuild: {{substitute: {{v: '{v}'}}}}"
    );
    object("Kustomization", name, &spec).replace("image.toolkit", "kustomize.toolkit")
}

#[test]
fn variables_cannot_blow_up_an_object() {
    let folder = fleet();
    folder.write("k/sync.yaml", kustomization("apps", "o", &"x".repeat(10_000)));
    folder.write("o/policy.yaml", format!("{}status: [{}]", policy("api"), "'${v}',".repeat(200)));
    only_web_moves(folder.plan(), "build-limit o/policy.yaml").exits(1).says("over 1 MiB");
}

#[test]
fn flux_kustomizations_that_multiply_spoil_only_their_own_scope() {
    let folder = fleet();
    folder.write("k/sync.yaml", kustomization("top", "k0", "x"));
    for n in 0..11 {
        let pair = ["a", "b"].map(|side| format!("{side}${{v}}"));
        let pair = pair.map(|v| kustomization(&format!("'{v}'"), &format!("k{}", n + 1), &v));
        folder.write(&format!("k{n}/sync.yaml"), pair.concat());
    }
    folder.write("k11/policy.yaml", policy("api"));
    only_web_moves(folder.plan(), "build-limit k").exits(1).says("copies of Kustomizations");
}
