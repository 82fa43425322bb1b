//! Where push times come from. Every image here claims to have been built long ago.

mod vendors;

use serde_json::json;

use super::{BOTH, OLD, push, states, web};
use crate::support::distribution::Distribution;
use crate::support::folder::Folder;
use crate::support::image::{Image, ago};
use crate::support::manifests::{ONE_X, app, policy_for};
use crate::support::registry::{Registry, reply};
use vendors::{Hosted, PASSWORD, Push, Vendor};

const AGE: &str = "minimumAge: 3d";
const BY_PUSH: &str = "by its push time";

#[test]
fn each_vendors_push_time_counts_with_no_setting() {
    for vendor in Vendor::ALL {
        let hosted = Hosted::new(vendor, AGE);
        hosted.push("1.1.0", "2025-05-05T05:05:00Z");
        hosted.push("0-1.2.0", OLD);
        hosted.push("1.2.0", &ago(71));
        let outcome = hosted.folder.plan().exits(0).hides(PASSWORD);
        let outcome =
            outcome.says("1.2.0 is younger").says("by its push time, 2025-05-05 05:05 UTC");
        assert_eq!(states(&outcome), ["bump 1.1.0"], "{vendor:?}");
        assert!(hosted.api_calls().len() <= 3, "{vendor:?}: {:?}", hosted.api_calls());
    }
}

#[test]
fn the_time_of_the_digest_that_a_tag_had_before_does_not_count() {
    for vendor in Vendor::ALL {
        let hosted = Hosted::new(vendor, AGE);
        hosted.push("1.1.0", OLD);
        hosted.push("1.1.0", &ago(1));
        hosted.pushes.lock().unwrap().pop();
        assert!(hosted.folder.plan().hides(BY_PUSH).changes().is_empty(), "{vendor:?}");
    }
}

#[test]
fn google_lists_the_time_of_each_digest() {
    let folder = web(AGE);
    push(&folder.registry, "1.1.0", BOTH, OLD);
    folder.registry.set_push_time("web", "1.1.0", "2025-05-05T05:05:00Z");
    let outcome = folder.plan().exits(0).says("by its push time, 2025-05-05 05:05 UTC");
    assert_eq!(states(&outcome), ["bump 1.1.0"]);
    push(&folder.registry, "1.1.0", BOTH, "2023-01-01T00:00:00Z");
    assert!(folder.plan().hides(BY_PUSH).changes().is_empty());
}

#[test]
fn a_placeholder_is_no_push_time() {
    let hosted = Hosted::new(Vendor::Harbor, AGE);
    hosted.push("1.1.0", "0001-01-01T00:00:00.000Z");
    hosted.folder.plan().exits(0).hides(BY_PUSH);
}

#[test]
fn a_registry_of_no_known_kind_gets_only_standard_requests() {
    let folder = web(AGE);
    folder.registry.demand_tokens("");
    push(&folder.registry, "1.1.0", BOTH, OLD);
    folder.plan().exits(0).hides(BY_PUSH);
    let paths = folder.registry.asked("").into_iter().map(|asked| asked.url.path().to_owned());
    let others: Vec<_> =
        paths.filter(|path| !path.starts_with("/v2/") && path != "/token").collect();
    assert_eq!(others, [""; 0]);
}

#[test]
fn githubs_versions_are_read_page_by_page_and_once() {
    let hosted = Hosted::new(Vendor::Ghcr, AGE);
    hosted.push("1.1.0", "2025-05-05T05:05:00Z");
    let untagged = |at| Push { tag: String::new(), digest: format!("sha256:{at}"), time: ago(2) };
    hosted.pushes.lock().unwrap().extend((0..150).map(untagged));
    (2..6).for_each(|minor| hosted.push(&format!("1.{minor}.0"), &ago(1)));
    assert_eq!(states(&hosted.folder.plan().exits(0).says(BY_PUSH)), ["bump 1.1.0"]);
    assert_eq!(hosted.api_calls().len(), 3, "one as an organisation, and two pages");
}

#[test]
fn an_api_at_another_host_gets_no_login_of_a_mirror_and_needs_a_mirror_too() {
    for (vendor, host) in [(Vendor::DockerHub, "docker.io"), (Vendor::Ghcr, "ghcr.io")] {
        let (hosted, other) = (Hosted::new(vendor, AGE), Registry::start());
        hosted.push("1.1.0", OLD);
        let own = format!("--mirror={host}=http://{}", hosted.folder.registry.host);
        let all = format!("--mirror={}", other.as_mirror());
        hosted.folder.bot.run(&["plan", "repo", &own, &all]).exits(0).hides(BY_PUSH);
        assert!(other.asked("").iter().all(|asked| asked.authorization.is_empty()));
        assert_eq!(other.asked("").len(), usize::from(vendor == Vendor::DockerHub));
    }
}

#[test]
fn an_api_cannot_redirect_a_login_to_another_host() {
    let (folder, other) = (Folder::empty(), Registry::start());
    let elsewhere = format!("http://{}/api/v2.0/", other.host);
    folder.registry.quirk(move |asked| {
        asked.url.path().contains("/api/").then(|| reply(307, &[("location", &elsewhere)], ""))
    });
    let hosted = Hosted::within(folder, Vendor::Harbor, AGE);
    hosted.push("1.1.0", OLD);
    assert!(hosted.folder.plan().hides(BY_PUSH).changes().is_empty());
    assert_eq!((hosted.api_calls().len(), other.asked("").len()), (1, 0));
}

/// The registry of the real Gitea, and an image of the person's in it that has these tags.
fn on_gitea(tags: &[&str]) -> (Distribution, String) {
    let gitea = Distribution::of_gitea();
    let path = format!("person/{}", gitea.unique("web"));
    for tag in tags {
        gitea.push(&path, tag, &Image::described(tag, BOTH, OLD, &[]));
    }
    let image = format!("{}/{path}", gitea.host());
    (gitea, image)
}

#[test]
#[ignore = "needs Gitea"]
fn the_real_gitea_tells_its_push_time_to_the_registrys_login() {
    let ((gitea, image), folder) = (on_gitea(&["1.0.0", "1.1.0"]), Folder::empty());
    folder.write("flux.yaml", policy_for("web", &image, ONE_X));
    folder.write("app.yaml", app("web", "1.0.0"));
    folder.write(".imagebump.yaml", AGE);
    let plan = || folder.bot.run(&["plan", "repo", "--output=json"]).exits(0);
    plan().hides(BY_PUSH);
    let (user, password) = gitea.login().unwrap();
    let logins = json!({"auths": {gitea.host(): {"username": user, "password": password}}});
    folder.bot.write(".docker/config.json", logins.to_string());
    assert_eq!(states(&plan().says(BY_PUSH).hides(password)), ["held 1.1.0"]);
    folder.write(".imagebump.yaml", "minimumAge: 1ms");
    assert_eq!(states(&plan().says(BY_PUSH)), ["bump 1.1.0"]);
}
