//! The objects that the Flux operator's ResourceSets make.

use crate::support::folder::Folder;
use crate::support::manifests::{
    app, automation, custom, object, policy, policy_for, range_patch, sync,
};

fn set(spec: &str) -> String {
    custom("fluxcd.controlplane.io/v1", "ResourceSet", "SPEC")
        .replace("{SPEC}", &format!("\n{spec}"))
}

fn indented(text: &str, by: &str) -> String {
    text.lines().map(|line| format!("{by}{line}\n")).collect()
}

/// Objects as the entries of `resources`.
fn resources(objects: &str) -> String {
    let entry = |one: &str| indented(one, "      ").replacen("      ", "    - ", 1);
    "  resources:\n".to_owned() + &objects.split("---\n").skip(1).map(entry).collect::<String>()
}

fn template(objects: &str) -> String {
    format!("  resourcesTemplate: |\n{}", indented(objects, "    "))
}

fn templated(range: &str) -> String {
    policy_for(
        "'<< inputs.app >>'",
        "registry.test/<< inputs.app >>",
        &format!("policy: {{semver: {{range: {range}}}}}"),
    )
}

#[test]
fn static_inputs_are_rendered_and_a_providers_are_unknown() {
    let inputs = "  inputs: [{app: web, to: {range: 1.0.x}, name: My Web}, {app: api, to: {range: 2.x}, name: b}]\n";
    let provider = "  inputsFrom: [{kind: ResourceSetInputProvider, name: pulls}]\n";
    let plain = templated("'<< inputs.to.range >>'");
    let nested = policy("web")
        .replace("{semver: {range: 1.x}}", "{semver: '<< inputs.to | toYaml | nindent 4 >>'}");
    let branching =
        templated(r#"<< if eq (inputs.name | slugify) "my-web" >>2.x<< else >>1.x<< end >>"#);
    for (spec, verdict) in [
        (inputs.to_owned() + &resources(&plain), "1.0.5"),
        (inputs.to_owned() + &resources(&templated("'<< inputs.to.range | quote >>'")), "1.0.5"),
        (inputs.to_owned() + &resources(&nested), "1.0.5"),
        (inputs.to_owned() + &template(&plain), "1.0.5"),
        (inputs.to_owned() + &template(&branching), "2.0.0"),
        (
            inputs.to_owned()
                + &template(&plain.replace(": ns}", ": '<< inputs.provider.namespace >>'}")),
            "1.0.5",
        ),
        (resources(&policy("web")), "1.1.0"),
        (inputs.to_owned() + provider + &resources(&plain), "1.0.5"),
        (provider.to_owned() + &resources(&policy("web")), "1.1.0"),
        (provider.to_owned() + &resources(&plain), "unknown: unread-object"),
        (provider.to_owned() + &template(&plain), "unknown: unread-object"),
        (
            inputs.to_owned() + &resources(&templated("'<< inputs.missing >>'")),
            "unknown: unread-object",
        ),
        (
            inputs.to_owned() + "  inputStrategy: {name: Permute}\n" + &resources(&plain),
            "unknown: unread-object",
        ),
        (
            inputs.to_owned() + "  patches: [new]\n" + &resources(&plain),
            "unknown: unsupported-transformer",
        ),
    ] {
        assert_eq!(Folder::cluster(&[("c/set.yaml", set(&spec))]).verdict(), verdict, "{spec}");
    }
}

#[test]
fn a_kustomization_that_a_set_makes_is_followed_with_its_patches() {
    let patches = format!("patches: [{}]", range_patch("<< inputs.range >>"));
    let spec = "  inputs: [{env: prod, range: 1.0.x}]\n".to_owned()
        + &resources(&sync("images", "<< inputs.env >>", &patches));
    let folder = Folder::cluster(&[("c/set.yaml", set(&spec)), ("prod/web.yaml", policy("web"))]);
    assert_eq!(folder.verdict(), "1.0.5");
}

#[test]
fn only_the_automations_that_a_set_makes_update_anything() {
    let made = automation("'<< inputs.env >>'", "<< inputs.env >>", "").replace(
        "ns}",
        "ns, annotations: {fluxcd.controlplane.io/reconcile: '<< inputs.state >>'}}",
    );
    let inputs = "  inputs: [{env: a, state: enabled}, {env: b, state: disabled}]\n";
    for (inputs, changes) in
        [(inputs, &["ns/a a/x.yaml 1.1.0"][..]), ("  inputsFrom: [{name: p}]\n", &[])]
    {
        let folder = Folder::cluster(&[
            ("c/all.yaml", policy("web") + &set(&(inputs.to_owned() + &resources(&made)))),
            ("a/x.yaml", app("web", "1.0.0")),
            ("b/x.yaml", app("web", "1.0.0")),
        ]);
        assert_eq!(folder.plan().exits(0).changes(), changes);
    }
}

#[test]
fn a_policy_has_the_labels_of_what_applies_it() {
    let selecting = |key: &str, operator: &str, value: &str| {
        let selector = format!(
            "{{matchExpressions: [{{key: {key}, operator: {operator}, values: [{value}]}}]}}"
        );
        automation("auto", ".", &format!("policySelector: {selector}"))
    };
    let (flux, operator) = ("kustomize.toolkit.fluxcd.io", "resourceset.fluxcd.controlplane.io");
    let (plain, made) = (policy("web"), set(&resources(&policy("web"))));
    for (objects, key, value, verdict) in [
        (&plain, format!("{flux}/name"), "root", "1.1.0"),
        (&plain, format!("{flux}/namespace"), "ns", "1.1.0"),
        (&made, format!("{operator}/name"), "from", "1.1.0"),
        (&made, format!("{flux}/name"), "root", "held: uncovered-marker"),
    ] {
        let folder =
            Folder::cluster(&[("c/all.yaml", objects.clone() + &selecting(&key, "In", value))]);
        assert_eq!(folder.verdict(), verdict, "{key}");
    }
    let unapplied =
        plain + &selecting(&format!("{flux}/name"), "NotIn", "a") + &object("ConfigMap", "a", "");
    let folder = Folder::of(&[("all.yaml", unapplied), ("a.yaml", app("web", "1.0.0"))]);
    assert_eq!(folder.verdict(), "unknown: uncovered-marker");
}
