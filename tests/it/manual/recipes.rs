//! Applies each block of each recipe to a small repository, and looks at what `plan` then says.

use std::fs;

use serde_json::{Value, json};

use super::markdown::{Part, anchor, file_name, parts};
use super::read;
use super::reader::{Reader, assert_shows};
use crate::support::forge::Kind;

/// What production's value becomes after the first blocks of a recipe: its state, or its new tag.
/// Later blocks, and those that depend on the date, must only be accepted.
const RESULTS: [(&str, &[&str]); 6] = [
    ("take-a-major-version", &["2.0.0"]),
    ("hold-a-version", &["held", "1.4.2"]),
    ("pin-digests", &["1.5.0@sha256:"]),
    ("merge-patches-automatically", &["1.5.0"]),
    ("staging-before-production", &["1.5.0", "held"]),
    ("freeze", &["held"]),
];

struct Repository {
    reader: Reader,
    /// Each image object with its file.
    objects: [(&'static str, Value); 3],
}

impl Repository {
    fn new() -> Self {
        let object = |kind, name, spec| {
            let metadata = json!({"name": name, "namespace": "flux-system"});
            json!({"apiVersion": "image.toolkit.fluxcd.io/v1", "kind": kind, "metadata": metadata, "spec": spec})
        };
        let image = json!({"image": "ghcr.io/acme/web", "interval": "10m"});
        let policy =
            json!({"imageRepositoryRef": {"name": "web"}, "policy": {"semver": {"range": "1.x"}}});
        let automation = json!({"interval": "10m", "sourceRef": {"kind": "GitRepository", "name": "flux-system"}});
        let objects = [
            ("imagebump/repository.yaml", object("ImageRepository", "web", image)),
            ("imagebump/policy.yaml", object("ImagePolicy", "web", policy)),
            (
                "imagebump/automations.yaml",
                object("ImageUpdateAutomation", "imagebump", automation),
            ),
        ];
        let web = "image: ghcr.io/acme/web:1.4.0 # {\"$imagepolicy\": \"flux-system:web\"}\n";
        let mut files = ["apps/prod/web.yaml", "apps/staging/web.yaml"]
            .map(|file| (file, web.to_owned()))
            .to_vec();
        files.extend(
            objects.iter().map(|(file, object)| (*file, serde_yaml::to_string(object).unwrap())),
        );
        Self { reader: Reader::with(Kind::GitHub, &files), objects }
    }

    /// A block is a file, marked values, or fields for the `spec` of the object that has such fields.
    fn apply(&mut self, block: &str) {
        let _ = fs::remove_file(self.reader.world.bot.path("fleet/.imagebump.yaml"));
        if let Some(file) = file_name(block)
            .or(block.contains("$imagepolicy").then_some("apps/staging/values.yaml"))
        {
            return self.reader.write(file, block);
        }
        let fragment: Value = serde_yaml::from_str(block).unwrap();
        let fields = fragment.get("spec").unwrap_or(&fragment).as_object().unwrap();
        let has = |keys: &[&str]| keys.iter().any(|key| fields.contains_key(*key));
        let kinds = [
            has(&["exclusionList"]),
            has(&["policy", "digestReflectionPolicy"]),
            has(&["suspend"]),
        ];
        let at =
            kinds.iter().position(|is| *is).unwrap_or_else(|| panic!("whose are these?\n{block}"));
        let (file, object) = &mut self.objects[at];
        object["spec"].as_object_mut().unwrap().extend(fields.clone());
        self.reader.write(file, &serde_yaml::to_string(object).unwrap());
    }

    fn result(&self) -> String {
        let report = self.reader.imagebump(&["plan", "--output=json"]).exits(0).report();
        let mut found = report["diagnostics"].as_array().unwrap().iter();
        assert!(found.all(|found| found["severity"] == "note"), "{report:#}");
        let target = &report["targets"][0];
        let field = if target["state"] == "bump" { "wanted" } else { "state" };
        target[field].as_str().unwrap().trim_start_matches("ghcr.io/acme/web:").to_owned()
    }
}

#[test]
fn each_recipe_does_what_it_says() {
    let page = read("docs/guides/recipes.md");
    let parts = parts(&page);
    let mut checked = 0;
    for section in parts.chunk_by(|_, (_, next)| !matches!(next, Part::Heading { level: 2, .. })) {
        let (_, Part::Heading { level: 2, text: title }) = &section[0] else { continue };
        let expected = RESULTS.iter().find(|(name, _)| *name == anchor(title));
        let mut expected = expected.into_iter().flat_map(|(_, results)| *results);
        let mut repository = Repository::new();
        for (line, part) in section {
            match part {
                Part::Block { language: "yaml", text } => {
                    repository.apply(text);
                    let (result, wanted) = (repository.result(), expected.next());
                    assert!(
                        wanted.is_none_or(|wanted| result.starts_with(wanted)),
                        "line {line}: {result}"
                    );
                    checked += usize::from(wanted.is_some());
                }
                // A date in it is only an example.
                Part::Block { language: "text", text } if !text.contains(" until ") => {
                    assert_shows("plan", &repository.reader.imagebump(&["plan"]), text);
                }
                Part::Block { language: "sh", .. } => repository.reader.follow(part),
                _ => {}
            }
        }
    }
    assert_eq!(checked, RESULTS.iter().map(|(_, results)| results.len()).sum::<usize>());
}
