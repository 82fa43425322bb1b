//! What a Kustomization's source hands to the cluster: artifacts, ignored files and other revisions.

use crate::support::folder::Folder;
use crate::support::forge::Git;
use crate::support::manifests::{
    app, automation, bootstrap, custom, object, policy, range_patch, source, sync,
};

const URL: &str = "url: 'https://git.test/acme/fleet'";

/// The policy and the automation lie in `images`, which only `applier` in the cluster `c` may reach.
fn fleet(applier: String) -> Folder {
    let objects = policy("web") + &automation("auto", "apps", "");
    Folder::of(&[
        ("c/gotk-sync.yaml", bootstrap("c")),
        ("c/images.yaml", applier),
        ("images/prod/web.yaml", objects),
        ("apps/web.yaml", app("web", "1.0.0")),
    ])
}

/// A Kustomization on the source `from`, which narrows every policy to 1.0.x.
fn narrowing(kind: &str, path: &str) -> String {
    let patches = format!("patches: [{}]", range_patch("1.0.x"));
    sync("images", path, &patches)
        .replace("GitRepository, name: fleet", &format!("{kind}, name: from"))
}

fn generator(copies: &str, more: &str) -> String {
    let sources =
        "[{alias: git, kind: GitRepository, name: fleet}, {alias: far, kind: Bucket, name: far}]";
    let spec = format!("sources: {sources}, artifacts: [{{name: from, copy: [{copies}]}}], {more}");
    custom("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", &spec)
}

#[test]
fn a_generated_artifact_is_built_as_its_copies_lay_it_out() {
    let far = "{from: '@far/**', to: '@artifact/TO'}";
    let own = "{from: '@git/images/**', to: '@artifact/'}";
    for (copies, path, verdict) in [
        (own.to_owned(), "prod", "1.0.5"),
        (own.to_owned(), "./", "1.0.5"),
        ("{from: '@git/images/', to: '@artifact/x/'}".to_owned(), "x/images/prod", "1.0.5"),
        ("{from: '@git/images/prod/web.yaml', to: '@artifact/a/b.yaml'}".to_owned(), "a", "1.0.5"),
        ("{from: '@git/images/*/*.yaml', to: '@artifact/'}".to_owned(), "images/prod", "1.0.5"),
        ("{from: '@git/images/{prod,dev}/*', to: '@artifact/'}".to_owned(), "images/prod", "1.0.5"),
        (format!("{own}, {}", far.replace("TO", "other/")), "prod", "1.0.5"),
        (format!("{own}, {}", far.replace("TO", "")), "prod", "unknown: unseen-source"),
        (format!("{own}, {}", far.replace("TO", "top/")), "top", "unknown: unseen-source"),
        (own.replace('}', ", strategy: Merge}"), "prod", "unknown: unsupported-transformer"),
    ] {
        let folder = fleet(generator(&copies, "") + &narrowing("ExternalArtifact", path));
        assert_eq!(folder.verdict(), verdict, "{copies} at {path}");
    }
    let newer =
        generator(own, "pathPattern: '@git/{app}'") + &narrowing("ExternalArtifact", "prod");
    assert_eq!(fleet(newer).verdict(), "unknown: unsupported-transformer");
}

#[test]
fn a_patch_whose_build_cannot_be_followed_puts_the_policies_that_it_fits_in_doubt() {
    let patches = format!("patches: [{}]", range_patch("1.0.x"));
    let (applier, release) = (sync("a", "top", ""), "helm.toolkit.fluxcd.io/v2");
    let copies = "{from: '@git/images/prod/**', to: '@artifact/base/'}, {from: '@git/${DIR}/**', to: '@artifact/top/'}";
    let on_artifact = applier.replace("GitRepository, name: fleet", "ExternalArtifact, name: from");
    for (applier, overlay) in [
        (sync("a", "${DIR}", &patches), ""),
        (custom(release, "HelmRelease", &format!("values: {{kustomization: {{{patches}}}}}")), ""),
        (applier.clone(), "resources: ['https://git.test/acme/fleet//images/prod']"),
        (applier.clone(), "Resources: [../images/prod]"),
        (generator(copies, "") + &on_artifact, "resources: [../base]"),
    ] {
        for (kind, is_known) in [("ImagePolicy", false), ("Deployment", true)] {
            let folder = fleet(applier.replace("ImagePolicy", kind));
            let overlay = format!("{overlay}\n{patches}").replace("ImagePolicy", kind);
            folder.write("top/kustomization.yaml", &overlay);
            let verdict = folder.verdict();
            assert_eq!(verdict == "1.1.0", is_known, "{applier} {overlay}: {verdict}");
            assert!(is_known || verdict.starts_with("unknown: "), "{verdict}");
        }
    }
}

#[test]
fn a_cluster_in_doubt_still_has_a_say_in_a_file_that_another_shares() {
    let oci = custom("source.toolkit.fluxcd.io/v1", "OCIRepository", "url: 'oci://far.test/a'");
    for applier in
        [sync("images", "images", "transform: [new]"), oci + &narrowing("OCIRepository", "./")]
    {
        let folder = fleet(applier);
        folder
            .write("staging/gotk-sync.yaml", bootstrap("staging") + &sync("images", "images", ""));
        assert_eq!(folder.verdict(), "unknown: unsupported-transformer");
        folder.write("staging/apps.yaml", sync("apps", "apps", ""));
        assert_eq!(folder.verdict(), "1.1.0", "a file that only the other applies");
    }
}

#[test]
fn flux_passes_over_a_file_whose_ending_has_capitals() {
    let folder = fleet(narrowing("GitRepository", "images").replace("name: from", "name: fleet"));
    folder.write("images/prod/old.YAML", policy("web").replace("registry.test", "old.test"));
    assert_eq!(folder.verdict(), "1.0.5");
    folder.plan().says("not-applied").says("old.YAML");
}

#[test]
fn an_overlay_finds_its_base_where_the_generator_puts_it_and_not_what_it_excludes() {
    let copies = "{from: '@git/images/prod/**', to: '@artifact/base/', exclude: ['old-*']}, \
                  {from: '@git/envs/prod/**', to: '@artifact/top/'}";
    let applier = narrowing("ExternalArtifact", "top").replace("1.0.x", "2.x");
    let folder = fleet(generator(copies, "") + &applier);
    folder.write("envs/prod/kustomization.yaml", "resources: [../base]");
    folder.write("images/prod/old-web.yaml", policy("web").replace("registry.test", "old.test"));
    assert_eq!(folder.verdict(), "2.0.0");
}

#[test]
fn an_oci_artifact_is_followed_only_as_far_as_git_shows_that_it_is_a_copy() {
    let oci = |url: &str| {
        custom("source.toolkit.fluxcd.io/v1", "OCIRepository", &format!("url: 'oci://{url}'"))
    };
    for (url, path, verdict) in [
        ("registry.test/acme/fleet", "images/prod", "1.0.5"),
        ("registry.test/acme/fleet-manifests", "images", "1.0.5"),
        ("registry.test/other/addon", "images/prod", "unknown: unsupported-transformer"),
        ("registry.test/acme/fleet", "./", "unknown: unsupported-transformer"),
        ("registry.test/acme/fleet", "prod", "unknown: unsupported-transformer"),
        ("registry.test/other/addon", "deploy", "1.1.0"),
    ] {
        assert_eq!(
            fleet(oci(url) + &narrowing("OCIRepository", path)).verdict(),
            verdict,
            "{url} {path}"
        );
    }
    let for_others =
        narrowing("OCIRepository", "./").replace("kind: ImagePolicy", "kind: Deployment");
    assert_eq!(fleet(for_others).verdict(), "1.1.0");
}

#[test]
fn a_cluster_may_start_from_an_oci_copy_or_from_the_operators_chart() {
    let sync = |kind: &str| {
        format!("sync: {{kind: {kind}, name: from, url: 'https://git.test/acme/fleet', path: c}}")
    };
    let release = format!("values: {{instance: {{{}}}}}", sync("GitRepository"));
    for (start, kind) in [
        (
            custom("fluxcd.controlplane.io/v1", "FluxInstance", &sync("OCIRepository")),
            "OCIRepository",
        ),
        (custom("helm.toolkit.fluxcd.io/v2", "HelmRelease", &release), "GitRepository"),
    ] {
        let folder = fleet(narrowing(kind, "images") + &source("fleet", "acme/fleet"));
        folder.write("c/gotk-sync.yaml", "");
        folder.write("setup/flux.yaml", start);
        assert_eq!(folder.verdict(), "1.0.5");
        folder.run(&["explain", "apps/web.yaml:1"]).says("cluster `c`");
    }
}

#[test]
fn objects_from_another_revision_are_unknown() {
    for (spec, verdict) in [
        ("ref: {branch: main}", "1.0.5"),
        ("ref: {name: refs/heads/main}", "1.0.5"),
        ("ref: {branch: release}", "unknown: unseen-source"),
        ("ref: {branch: main, tag: v1}", "unknown: unseen-source"),
        ("ref: {semver: 1.x}", "unknown: unseen-source"),
        ("ref: {commit: 3f2a9c1}", "unknown: unseen-source"),
        ("ref: {name: refs/tags/v1}", "unknown: unseen-source"),
        ("filter: something-new", "unknown: unsupported-transformer"),
    ] {
        let from = object("GitRepository", "from", &format!("{URL}, {spec}"));
        assert_eq!(
            fleet(from + &narrowing("GitRepository", "images")).verdict(),
            verdict,
            "{spec}"
        );
    }
}

#[test]
fn an_included_repository_is_doubted_only_where_it_could_change_a_policy() {
    let include = |url: &str, entry: &str| {
        object("GitRepository", "from", &format!("{url}, include: [{entry}]"))
            + &source("far", "acme/far")
    };
    let (theirs, ours) = (
        "{repository: {name: far}, toPath: far}",
        "{repository: {name: fleet}, fromPath: images, toPath: in}",
    );
    let other = "url: 'https://git.test/acme/other'";
    for (source, path, overlay, verdict) in [
        (include(URL, theirs), "images", "", "1.0.5"),
        (include(URL, theirs), "images", "components: [../far/pin]", "unknown: unseen-source"),
        (
            include(URL, theirs),
            "images",
            "patches: [{path: ../far/pin.yaml}]",
            "unknown: unseen-source",
        ),
        (include(URL, theirs), "far/prod", "", "unknown: unseen-source"),
        (include(other, ours), "overlay", "", "unknown: unseen-source"),
        (include(other, ours), "in", "", "1.0.5"),
    ] {
        let folder = fleet(source + &narrowing("GitRepository", path));
        folder.write("images/kustomization.yaml", format!("resources: [prod/web.yaml]\n{overlay}"));
        assert!(folder.verdict().starts_with(verdict), "{path} {overlay}: {}", folder.verdict());
    }
}

#[test]
fn what_a_source_ignores_is_not_used_and_no_implicit_automation_takes_its_place() {
    let spec = |spec: &str| bootstrap("c").replace(URL, &format!("{URL}, {spec}"));
    for (file, text, verdict) in [
        (".sourceignore", "# nothing\n*.md\n".to_owned(), "1.1.0"),
        (".sourceignore", "/*\r\n!/c\r\n".to_owned(), "1.1.0"),
        (".sourceignore", "auto.yaml".to_owned(), "held: uncovered-marker"),
        ("c/.sourceignore", "/auto.yaml".to_owned(), "held: uncovered-marker"),
        (".sourceignore", "c/policies/".to_owned(), "held: unknown-policy"),
        ("c/gotk-sync.yaml", spec("ignore: \"/c/auto.yaml\\n\""), "held: uncovered-marker"),
        ("c/gotk-sync.yaml", spec("sparseCheckout: [c]"), "1.1.0"),
    ] {
        let objects =
            [("c/auto.yaml", automation("auto", "c", "")), ("c/policies/web.yaml", policy("web"))];
        let folder = Folder::cluster(&objects);
        folder.write(file, &text);
        assert_eq!(folder.verdict(), verdict, "{text}");
        let outcome = folder.dry_run();
        assert_eq!(outcome.changes().len(), usize::from(verdict == "1.1.0"));
        assert_eq!(outcome.text().contains("leaves its file out"), verdict != "1.1.0", "{text}");
    }
}

#[test]
fn objects_that_are_labelled_for_imagebump_count_though_no_cluster_gets_them() {
    let own =
        policy("web").replace("ns}", "ns, labels: {app.kubernetes.io/managed-by: imagebump}}");
    let folder = Folder::cluster(&[("bot/web.yaml", own), (".sourceignore", "bot".to_owned())]);
    assert_eq!(folder.verdict(), "1.1.0");
}

#[test]
fn apply_leaves_the_automations_of_other_bases_if_its_branch_is_a_base() {
    let on = |name: &str| {
        automation(name, name, &format!("git: {{checkout: {{ref: {{branch: {name}}}}}}}"))
    };
    for (branch, edited) in [
        ("staging", &["staging"][..]),
        ("main", &["default"]),
        ("a-feature", &["default", "prod", "staging"]),
    ] {
        let objects =
            policy("web") + &on("staging") + &on("prod") + &automation("default", "default", "");
        let folder = Folder::of(&[("flux.yaml", objects)]);
        let names = ["default", "prod", "staging"];
        names.iter().for_each(|name| folder.write(&format!("{name}/a.yaml"), app("web", "1.0.0")));
        Git::at(&folder.bot.path("repo")).run(&["init", "--quiet", "--initial-branch", branch]);
        let outcome = folder.apply().exits(0);
        let moved =
            names.into_iter().filter(|it| folder.read(&format!("{it}/a.yaml")).contains("1.1.0"));
        assert_eq!(moved.collect::<Vec<_>>(), edited, "{branch}");
        assert_eq!(outcome.diagnostics().len(), 3 - edited.len(), "{}", outcome.text());
        folder.run(&["check", "--strict"]).exits(0).says("3 managed values");
    }
}
