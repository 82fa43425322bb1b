//! What is not seen or not modelled makes the values that depend on it unknown, and no others.

use crate::support::folder::Folder;
use crate::support::manifests::{automation, custom, object, policy, policy_for, sync};

const NESTED: &str = "{apiVersion: image.toolkit.fluxcd.io/v1, kind: ImageUpdateAutomation, metadata: {name: a}, spec: {}}";
const TARGET: &str =
    "patches: [{target: {kind: ImageUpdateAutomation}, patch: '[{op: remove, path: /spec/a}]'}]";

fn release(spec: &str) -> String {
    custom("helm.toolkit.fluxcd.io/v2", "HelmRelease", spec)
}

#[test]
fn any_sign_of_an_automation_turns_the_implicit_one_off() {
    let remote = "resources: ['https://git.test/far//base?ref=v1']\n";
    let foreign = sync("far", "./", TARGET).replace("GitRepository", "Bucket");
    let deleting = "resources: [../../base]\npatches: [{target: {kind: ImageUpdateAutomation}, patch: '{$patch: delete, kind: A, metadata: {name: a}}'}]";
    for (file, text) in [
        (
            "c/a.yaml",
            custom(
                "kubernetes.crossplane.io/v1",
                "Object",
                &format!("forProvider: {{manifest: {NESTED}}}"),
            ),
        ),
        ("c/a.yaml", release(&format!("values: {{extraObjects: [{NESTED}]}}"))),
        ("c/a.yaml", release(&format!("values: {{extra: '{NESTED}'}}"))),
        (
            "c/a.yaml",
            release("values: {extra: \"kind: ImageUpdateAutomation\\nmetadata: {{ toYaml . }\"}"),
        ),
        ("c/a.yaml", release("values: {imageUpdateAutomation: {path: ./staging}}")),
        ("c/a.yaml", release(&format!("postRenderers: [{{kustomize: {{{TARGET}}}}}]"))),
        (
            "c/a.yaml",
            format!(
                "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\ndata:\n  a.yaml: |\n    {NESTED}\n"
            ),
        ),
        ("chart/values-prod.yaml", "flux:\n  image_automation:\n    enabled: true\n".to_owned()),
        ("c/o/kustomization.yaml", format!("{remote}{TARGET}")),
        ("c/o/kustomization.yaml", format!("{remote}patches: [{{patch: '{NESTED}'}}]")),
        (
            "c/o/kustomization.yaml",
            "helmCharts: [{name: a, valuesInline: {imageAutomation: true}}]".to_owned(),
        ),
        (
            "c/o/kustomization.yaml",
            remote.to_owned()
                + &TARGET.replace("kind: ImageUpdateAutomation", "group: image.toolkit.fluxcd.io"),
        ),
        (
            "c/o/kustomization.yaml",
            format!(
                "{remote}replacements: [{{sourceValue: a, targets: [{{select: {{kind: ImageUpdateAutomation}}}}]}}]"
            ),
        ),
        ("c/a.yaml", foreign),
        ("c/o/kustomization.yaml", deleting.to_owned()),
        (
            "c/a.yaml",
            automation("a", "c", "")
                .replace("ns}", "ns, labels: {kustomize.toolkit.fluxcd.io/reconcile: disabled}}"),
        ),
    ] {
        let folder = Folder::cluster(&[("c/web.yaml", policy("web")), (file, text.clone())]);
        if text.contains("../../base") {
            folder.write("base/auto.yaml", automation("a", "c", ""));
        }
        assert!(folder.verdict().starts_with("held: "), "{text}: {}", folder.verdict());
        folder.plan().says("uncovered-marker");
    }
}

#[test]
fn a_mere_mention_of_an_automation_is_no_sign_of_one() {
    let alert = "eventSources: [{kind: ImageUpdateAutomation, name: '*'}]";
    for (file, text) in [
        ("c/a.yaml", custom("notification.toolkit.fluxcd.io/v1", "Alert", alert)),
        ("c/a.yaml", release("values: {imageAutomationController: {create: true}}")),
        ("c/a.yaml", release("values: {imageAutomation: {enabled: false, path: a}}")),
        ("c/a.yaml", "# kind: ImageUpdateAutomation\nmetadata: {}\n".to_owned()),
        (".github/workflows/a.yaml", "jobs: {image-automation: {steps: [a]}}\n".to_owned()),
        ("c/o/kustomization.yaml", format!("resources: []\n{TARGET}")),
        ("c/o/kustomization.yaml", "resources: ['https://git.test/far//base']\n".to_owned()),
    ] {
        let folder = Folder::cluster(&[("c/web.yaml", policy("web")), (file, text.clone())]);
        assert_eq!(folder.verdict(), "1.1.0", "{text}");
    }
}

/// The overlay `c/o` over a policy whose range is the variable `RANGE` of the ConfigMap `vars`.
fn overlaid(lines: &str, file: &str) -> Folder {
    let map = |name: &str, data: &str| {
        format!(
            "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}, namespace: ns}}\ndata: {{{data}}}\n"
        )
    };
    let applier =
        sync("images", "images", "postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}");
    let others = custom("apps/v1", "Deployment", "pin: 2.x, list: [1.0.x]") + &policy("api");
    Folder::cluster(&[
        (
            "c/o/all.yaml",
            map("vars", "RANGE: 1.x, OTHER: a")
                + &map("pins", "web: 'a 1.0.x'")
                + &applier
                + &others,
        ),
        ("c/o/kustomization.yaml", format!("resources: [all.yaml]\n{lines}")),
        ("c/o/file.yaml", file.to_owned()),
        (
            "images/web.yaml",
            policy_for("web", "registry.test/web", "policy: {semver: {range: '${RANGE}'}}"),
        ),
    ])
}

#[test]
fn a_replacement_reaches_the_variables_and_an_unknown_source_spoils_only_its_target() {
    let pins =
        "kind: ConfigMap, name: pins, fieldPath: data.web, options: {delimiter: ' ', index: 1}";
    let unknown = "unknown: unknown-variable unsupported-transformer";
    for (source, key, verdict) in [
        (pins, "RANGE", "1.0.5"),
        ("kind: Deployment, fieldPath: spec.pin", "RANGE", "2.0.0"),
        ("name: from, fieldPath: spec.pin", "RANGE", "2.0.0"),
        ("kind: Deployment, fieldPath: spec.list.0", "RANGE", unknown),
        ("kind: Secret, fieldPath: data.a", "RANGE", unknown),
        ("kind: Secret, fieldPath: data.a", "OTHER", "1.1.0"),
    ] {
        let entry = format!(
            "{{source: {{{source}}}, targets: [{{select: {{kind: ConfigMap, name: vars}}, fieldPaths: [data.{key}]}}]}}"
        );
        for (lines, file) in [
            (format!("replacements: [{entry}]"), ""),
            ("replacements: [{path: file.yaml}]".to_owned(), &entry),
        ] {
            assert_eq!(overlaid(&lines, file).verdict(), verdict, "{lines} {file}");
        }
    }
}

#[test]
fn what_a_build_does_not_do_is_doubted_as_far_as_it_reaches() {
    let plugin = |kind: &str, rest: &str| {
        format!("{{apiVersion: builtin, kind: {kind}Transformer, metadata: {{name: a}}, {rest}}}")
    };
    let (transformers, configurations) = (
        "transformers: [file.yaml]",
        "configurations: [file.yaml]\nimages: [{name: a, newTag: b}]",
    );
    for (lines, file, is_known) in [
        (transformers, plugin("Patch", "target: {kind: ConfigMap}, patch: '[]'"), false),
        (transformers, plugin("Patch", "target: {kind: Kustomization}, patch: '[]'"), false),
        (transformers, plugin("Patch", "target: {kind: Deployment}, patch: '[]'"), true),
        (transformers, plugin("Prefix", "prefix: a-, fieldSpecs: [{path: metadata/name}]"), false),
        (transformers, plugin("Prefix", "prefix: a-, fieldSpecs: [{kind: Deployment, path: metadata/name}]"), true),
        (transformers, plugin("Label", "labels: {a: b}, fieldSpecs: [{path: metadata/labels, create: true}]"), true),
        (transformers, plugin("ImageTag", "imageTag: {name: a, newTag: b}"), true),
        (transformers, "{apiVersion: fn.test/v1, kind: Script, metadata: {name: a}}".to_owned(), false),
        ("transformers: ['https://git.test/far']", String::new(), false),
        ("components: ['https://git.test/far']", String::new(), false),
        (configurations, "images: [{kind: Rollout, path: spec/image}]".to_owned(), true),
        (configurations, "nameReference: [{kind: ConfigMap, fieldSpecs: [{kind: HelmRelease, path: spec/valuesFrom/name}]}]".to_owned(), true),
        ("sortOptions: {order: fifo}", String::new(), true),
        ("patchs: []", String::new(), false),
        ("replacements: [{sourceValue: a, Targets: []}]", String::new(), false),
        ("patches: [{target: {knd: Pod}, patch: '[]'}]", String::new(), false),
        (transformers, plugin("Namespace", "unsetOnly: true").replace("name: a", "name: a, namespace: b"), true),
    ] {
        let verdict = overlaid(lines, &file).verdict();
        assert!(verdict.starts_with(if is_known { "1.1.0" } else { "unknown: " }), "{lines} {file}: {verdict}");
    }
}

#[test]
fn an_unknown_field_of_a_kustomization_or_an_object_that_flux_passes_over_is_doubted() {
    let passed_over = |text: String, how: &str| {
        text.replace(
            "ns}",
            &format!("ns, annotations: {{kustomize.toolkit.fluxcd.io/ssa: {how}}}}}"),
        )
    };
    for (applier, objects, verdict) in [
        (
            sync("a", "images", "transform: [new]"),
            policy("web"),
            "unknown: unsupported-transformer",
        ),
        (
            sync("a", "images", "postBuild: {new: a}"),
            policy("web"),
            "unknown: unsupported-transformer",
        ),
        (sync("a", "images", ""), passed_over(policy("web"), "ignore"), "unknown: not-applied"),
        (passed_over(sync("a", "images", ""), "Ignore"), policy("web"), "unknown: not-applied"),
        (sync("a", "images", ""), passed_over(policy("web"), "Merge"), "1.1.0"),
    ] {
        let folder = Folder::cluster(&[("c/a.yaml", applier), ("images/web.yaml", objects)]);
        assert_eq!(folder.verdict(), verdict);
    }
}

#[test]
fn check_names_what_a_cluster_would_refuse_and_what_is_ignored() {
    let git = |inside: &str| {
        automation("a", ".", &format!("git: {{commit: {{author: {{email: a@b.test}}}}, {inside}}}"))
    };
    let repository = |more: &str| object("ImageRepository", "a", &format!("image: a, {more}"));
    let api = |more: &str| policy("api").replace("policy: {", &format!("{more}, policy: {{"));
    for (text, code, words) in [
        (api("digestReflectionPolicy: Always"), "refused-object", "needs `interval`"),
        (api("interval: 1m"), "refused-object", "`interval` needs"),
        (policy("api").replace("1.x", "1.2"), "refused-object", "is not a string"),
        (policy("Api_1").replace("test/Api_1", "test/a"), "refused-object", "no valid name"),
        (
            repository("").replace("interval: 1m, ", ""),
            "refused-object",
            "`spec.interval` is missing",
        ),
        (repository("interval: 1d"), "refused-object", "`1d`"),
        (repository("secretRef: a"), "refused-object", "has no `name`"),
        (repository("insecure: 'true'"), "refused-object", "no boolean"),
        (repository("exclusionList: [1]"), "refused-object", "is not a string"),
        (repository("provider: ecr"), "refused-object", "`ecr`"),
        (
            repository(&format!("exclusionList: [{}]", "a, ".repeat(26))),
            "refused-object",
            "over 25",
        ),
        (automation("a", ".", "git: {commit: {}}"), "refused-object", "author.email"),
        (
            git("").replace("b.test}", "b.test}, signingKey: {secretRef: {name: k}}"),
            "ignored-field",
            "signingKey",
        ),
        (git("push: {refspec: 'a:b'}"), "ignored-field", "push.refspec"),
        (git("push: {options: {a: b}}"), "ignored-field", "push.options"),
        (git("checkout: {ref: {tag: v1}}"), "ignored-field", "checkout.ref.tag"),
    ] {
        let folder = Folder::cluster(&[("c/web.yaml", policy("web")), ("c/a.yaml", text.clone())]);
        let found = folder.check().exits(0).says(words).diagnostics();
        assert!(
            found.iter().any(|one| one.starts_with(&format!("{code} c/a.yaml"))),
            "{text}: {found:?}"
        );
        assert_eq!(folder.verdict(), "1.1.0", "{text}");
    }
}
