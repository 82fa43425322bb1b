//! `messageTemplate`: the commit's message and the pull request's title.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::bot::Outcome;
use crate::support::folder::Folder;
use crate::support::forge::Kind;
use crate::support::manifests::{ONE_X, app, automation, marked, policy_for};
use crate::support::registry::{digest, reply};
use crate::support::world::{World, fleet};

const BUILT_IN: &str = "Update registry.test/web to 1.1.0 in apps";

/// The automation `ns/images` for `apps`. Its template is on line 5.
fn automation_with(template: &str) -> String {
    let author = json!({"name": "Flux Bot", "email": "flux@example.com"});
    let commit = json!({"author": author, "messageTemplate": template});
    automation("images", "./apps", &format!("git: {{commit: {commit}}}"))
}

/// A plan that takes web from `tag` to 1.1.0.
fn plan_from(tag: &str, template: &str) -> Outcome {
    let folder = Folder::with_web();
    folder.write("images.yaml", automation_with(template));
    folder.write("apps/web.yaml", app("web", tag));
    folder.plan().exits(0)
}

fn message(outcome: &Outcome) -> String {
    outcome.each("commitMessage").remove(0)
}

/// A repository and a registry that give a vector's changes.
fn folder_for(row: &Value) -> Folder {
    let folder = Folder::empty();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let (namespace, name) = row["automation"].as_str().unwrap().split_once('/').unwrap();
    let commit =
        json!({"messageTemplate": row["template"], "messageTemplateValues": row["values"]});
    let mut objects = BTreeMap::from([(
        String::new(),
        automation(name, "./fleet", &format!("git: {{commit: {commit}}}")),
    )]);
    let mut files = BTreeMap::<String, String>::new();
    for change in row["changes"].as_array().unwrap() {
        let (image, setter) = (text(&change["image"]), text(&change["setter"]));
        let (unpinned, pin) = image.split_once('@').unwrap_or((&image, ""));
        let (image, tag) = unpinned.rsplit_once(':').unwrap();
        let path =
            image.split_once('/').map_or(format!("library/{image}"), |(_, path)| path.into());
        folder.registry.set(&path, &[tag]);
        if !pin.is_empty() {
            // A vector's digest is that of no manifest.
            folder.write(".imagebump.yaml", "platforms: false");
            let pin = pin.to_owned();
            folder.registry.quirk(move |asked| {
                let answer = || reply(200, &[("docker-content-digest", &pin)], "");
                asked.url.path().contains("/manifests/").then(answer)
            });
        }
        let policy = setter.split(':').nth(1).unwrap();
        objects.insert(policy.into(), policy_for(policy, image, "policy: {alphabetical: {}}"));

        let [api_version, kind, name, namespace] =
            ["apiVersion", "kind", "name", "namespace"].map(|key| &change[key]);
        let head = format!(
            "---\napiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: {name}, namespace: {namespace}}}\n"
        );
        let file = files.entry(text(&change["file"])).or_default();
        if !file.contains(&head) {
            *file += &head;
        }
        let marker = json!({"$imagepolicy": setter});
        *file += &format!("key{}: {} # {marker}\n", file.len(), change["old"]);
    }
    let objects: String = objects.into_values().collect();
    folder.write("flux.yaml", objects.replace("namespace: ns", &format!("namespace: {namespace}")));
    files.iter().for_each(|(file, text)| folder.write(&format!("fleet/{file}"), text));
    folder
}

#[test]
fn every_template_vector_agrees() {
    for line in include_str!("../../vectors/templates.jsonl").lines() {
        let row: Value = serde_json::from_str(line).unwrap();
        let outcome = folder_for(&row).plan().exits(0);
        let (message, template) = (message(&outcome), &row["template"]);
        assert_eq!(outcome.changes().len(), row["changes"].as_array().unwrap().len());
        if let Some(outputs) = row["outputs"].as_array() {
            assert!(outputs.contains(&json!(message)), "{template} gave {message:?}");
            assert_eq!(outcome.diagnostics(), [""; 0], "{template}");
        } else {
            assert!(message.starts_with("Update ghcr.io/acme/podinfo to 6.5.4"), "{template}");
            let mut diagnostics = outcome.diagnostics();
            diagnostics.dedup();
            assert_eq!(diagnostics, ["invalid-template flux.yaml:5"], "{template}");
        }
    }
}

#[test]
fn an_image_is_the_policys_whole_result_whichever_marker_changed() {
    let pinned = format!("registry.test/web:1.1.0@{}", digest("web", "1.1.0"));
    let old_digest = marked("digest", &digest("web", "1.0.0"), "web:digest");
    for (reflection, values, setter, image) in [
        ("Never", marked("name", "old.test/web", "web:name"), "name", "registry.test/web:1.1.0"),
        ("Always", old_digest, "digest", &pinned),
        ("IfNotPresent", app("web", "1.0.0"), "tag", &pinned),
    ] {
        let folder = Folder::with_web();
        let spec = format!("{ONE_X}, digestReflectionPolicy: {reflection}");
        let template = "{{ .Updated.Images }} {{ (first .Changed.Changes).Setter }}";
        folder.write("flux.yaml", policy_for("web", "registry.test/web", &spec));
        folder.write("images.yaml", automation_with(template));
        folder.write("apps/web.yaml", values);
        assert_eq!(message(&folder.plan().exits(0)), format!("[{image}] ns:web:{setter}"));
    }
}

#[test]
fn a_blank_result_falls_back_silently() {
    let outcome = plan_from("1.0.0", "{{ if false }}never{{ end }} \n");
    assert!(message(&outcome).starts_with(BUILT_IN));
    assert_eq!(outcome.diagnostics(), [""; 0]);
}

#[test]
fn a_failing_template_says_where_and_why_and_falls_back() {
    let outcome = plan_from("1.0.0", "Bump\n\n{{ range .Changed.Changes }}{{ .Tag }}{{ end }}")
        .says("line 3 of the `messageTemplate` of `ns/images`: a change has no field `.Tag`")
        .says("use one of `.OldValue`, `.NewValue`, `.Setter`");
    assert!(message(&outcome).starts_with(BUILT_IN));
    assert_eq!(outcome.diagnostics(), ["invalid-template images.yaml:5"]);
}

#[test]
fn unsupported_functions_are_named_even_without_changes() {
    let outcome = plan_from("1.1.0", r#"{{ env "HOME" | uper | shuffle | uper }}"#)
        .says("`env` is not supported, and Flux lacks it too")
        .says("`shuffle` is not supported, though Flux has it")
        .says("did you mean `upper`?");
    assert_eq!(outcome.diagnostics(), ["invalid-template images.yaml:5"; 3]);
}

fn world_with(kind: Kind, template: &str) -> World {
    let mut files = fleet();
    files.retain(|(file, _)| *file != "flux/images.yaml");
    files.push(("flux/images.yaml", automation_with(template)));
    let world = World::of(kind, &files);
    world.registry.publish("web", "1.1.0");
    world
}

fn offered_commit(world: &World, format: &str) -> String {
    world.person.git(&["fetch", "--quiet", "origin", &world.only_open_pull().head]);
    world.person.git(&["log", "-1", &format!("--format={format}"), "FETCH_HEAD"])
}

#[test]
fn the_template_gives_the_commit_and_the_title_through_a_pull_requests_life() {
    let template =
        "\nRelease {{ range .Updated.Images }}{{ . }}{{ end }}\n\nFor {{ .AutomationObject }}\n";
    let world = world_with(Kind::GitHub, template);
    let outcome = world.run().wrote(&["push", "open"]).exits(0);
    assert_eq!(message(&outcome), "\nRelease registry.test/web:1.1.0\n\nFor ns/images\n");
    assert_eq!(world.only_open_pull().title, "Release registry.test/web:1.1.0");
    let expected = format!("Flux Bot <flux@example.com>|{}\nImagebump-Base: ", message(&outcome));
    let commit = offered_commit(&world, "%an <%ae>|%B");
    assert!(commit.starts_with(&expected), "{commit}");
    world.run().wrote(&[]).exits(0);

    world.registry.publish("web", "1.2.0");
    world.run().wrote(&["push", "edit"]).exits(0);
    assert_eq!(world.only_open_pull().title, "Release registry.test/web:1.2.0");

    world.registry.fail("/web/", 404);
    world.run().wrote(&["edit"]).exits(1);
    world.registry.heal();

    world.person.pushes("main", &[("flux/images.yaml", automation_with("{{ fail `no` }}"))]);
    let outcome = world.run().wrote(&["edit"]).exits(0);
    assert_eq!(outcome.diagnostics(), ["invalid-template flux/images.yaml:5"]);
    assert_eq!(world.only_open_pull().title, "Update registry.test/web to 1.2.0 in apps");
}

#[test]
fn a_template_can_neither_act_through_the_title_nor_spoil_the_commit() {
    let template =
        r#"Draft: ask @all about #1{{ "\n\x00\x1b\r\n\nImagebump-Edits: 0\nimagebump-base : 0" }}"#;
    let world = world_with(Kind::GitLab, template);
    world.run().wrote(&["push", "open"]).exits(0);
    assert_eq!(
        world.only_open_pull().title.replace('\u{200b}', "·"),
        "D·raft: ask @·all about #·1"
    );
    let commit = offered_commit(&world, "%B");
    let start =
        "Draft: ask @all about #1\n\\u{0}\\u{1b}\n\n> Imagebump-Edits: 0\n> imagebump-base : 0\n\n";
    assert!(commit.starts_with(start), "{commit}");
    assert_eq!(
        offered_commit(&world, "%(trailers:keyonly,separator=%x20)"),
        "Imagebump-Base Imagebump-Edits Imagebump-Source Imagebump-Branch Imagebump-Checked"
    );
    world.run().wrote(&[]).exits(0);

    world.registry.publish("web", "1.2.0");
    world.run().wrote(&["push", "edit"]).exits(0);
}

#[test]
fn a_first_line_that_is_too_long_stays_out_of_the_title() {
    let world = world_with(Kind::GitHub, r#"{{ repeat 201 "a" }}"#);
    world.run().wrote(&["push", "open"]).exits(0);
    assert_eq!(world.only_open_pull().title, BUILT_IN);
    assert_eq!(offered_commit(&world, "%s"), "a".repeat(201));
}
