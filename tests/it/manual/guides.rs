//! Follows each guide from its first block to its last, against the real Gitea.

use super::markdown::{Part, file_name, parts};
use super::reader::Reader;
use super::{files, read};
use crate::support::forge::Kind;

/// Those that have nothing to run here. `examples` parses their blocks.
const NOT_FOLLOWED: [&str; 6] = [
    "cloud-registries.md",
    "fleet.md",
    "from-renovate.md",
    "github-action.md",
    "install.md",
    "tokens.md",
];

/// The Flux repository of `imagebump demo`.
fn fleet() -> Vec<(String, String)> {
    let own = |file: String| Some((file.strip_prefix("examples/fleet/")?.to_owned(), read(&file)));
    files().into_iter().filter_map(own).collect()
}

/// A reader whose repository has these files, and those that the page shows before its first command.
fn start(page: &str, mut files: Vec<(String, String)>) -> Reader {
    for (_, part) in parts(page) {
        match part {
            Part::Block { language: "sh", .. } => break,
            Part::Block { text, .. } => {
                let file = file_name(&text).filter(|file| *file != "operator.yaml");
                files.extend(file.map(|file| (file.to_owned(), text.clone())));
            }
            _ => {}
        }
    }
    let files = Vec::from_iter(files.iter().map(|(file, text)| (file.as_str(), text.clone())));
    let reader = Reader::with(Kind::Gitea, &files);
    reader.name_own_repository(&files);
    reader
}

fn follow(file: &str, files: Vec<(String, String)>, exit_code: i32) -> Reader {
    let page = read(file);
    let mut reader = start(&page, files);
    reader.exit_code = exit_code;
    parts(&page).iter().for_each(|(_, part)| reader.follow(part));
    assert!(!reader.ran.is_empty());
    reader
}

#[track_caller]
fn assert_offers(reader: &Reader, file: &str, value: &str) {
    let (person, branch) = (
        &reader.world.person,
        reader.world.open_pulls().into_iter().min_by_key(|pull| pull.number).unwrap().head,
    );
    person.git(&["fetch", "--quiet", "origin"]);
    let text = person.git(&["show", &format!("origin/{branch}:{file}")]);
    assert!(text.contains(value), "{text}");
}

macro_rules! guides {
    ($($test:ident: $page:literal, $files:expr => $file:literal has $value:literal;)*) => {
        const TO_A_PULL_REQUEST: &[&str] = &[$($page),*];
        $(
            #[test]
            #[ignore = "needs the servers of tests/run"]
            fn $test() {
                assert_offers(&follow($page, $files, 0), $file, $value);
            }
        )*
    };
}

guides! {
    real_gitea_readme: "README.md", fleet() => "apps/shop.yaml" has "web:1.5.0";
    real_gitea_compose: "docs/guides/compose.md", vec![] => "compose.yaml" has "postgres:16.10-alpine";
    real_gitea_flux_v2: "docs/guides/from-flux-v2.md", fleet() => "apps/shop.yaml" has "web:1.5.0";
    real_gitea_flux_v1: "docs/guides/from-flux-v1.md", vec![] => "shop.yaml" has "web:1.4.2";
    real_gitea_argo_cd: "docs/guides/argo-cd.md", vec![deployment()] => "web/kustomization.yaml" has "newTag: 1.5.0";
    real_gitea_image_updater: "docs/guides/from-image-updater.md", vec![deployment()] => "web/kustomization.yaml" has "newTag: 1.4.2";
    real_gitea_job: "docs/guides/job.md", fleet() => "apps/shop.yaml" has "web:1.5.0";
    real_gitea_bot: "docs/guides/bot.md", fleet() => "apps/shop.yaml" has "web:1.5.0";
}

fn deployment() -> (String, String) {
    let text = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec:\n  template:\n    \
                spec:\n      containers:\n        - name: web\n          image: ghcr.io/acme/web\n";
    ("web/deployment.yaml".to_owned(), text.to_owned())
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn real_gitea_private_registries() {
    let reader = follow("docs/guides/private-registries.md", fleet(), 0);
    assert!(!reader.world.registry.asked("acme/web/tags/list").is_empty());
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn real_gitea_check_in_ci() {
    let misspelt =
        |(file, text): (_, String)| (file, text.replace("flux-system:web\"", "flux-system:wbe\""));
    follow("docs/guides/check-in-ci.md", fleet().into_iter().map(misspelt).collect(), 1);
}

#[test]
fn no_guide_is_left_out() {
    let others = ["private-registries.md", "check-in-ci.md", "recipes.md"];
    for file in files() {
        let Some(name) = file.strip_prefix("docs/guides/") else { continue };
        let is_known = TO_A_PULL_REQUEST.contains(&&*file)
            || others.contains(&name)
            || NOT_FOLLOWED.contains(&name);
        assert!(is_known, "no test follows {file}");
    }
}
