//! Where push times come from. Every image here claims to have been built long ago.

mod vendors;

use serde_json::json;

use super::age::{AGE, BY_SIGHT, pass_hours};
use super::{BOTH, OLD, push, settings, states, web};
use crate::support::distribution::Distribution;
use crate::support::folder::Folder;
use crate::support::forge::{Check, Kind, Reply};
use crate::support::image::{Image, ago};
use crate::support::manifests::{ONE_X, app, policy_for};
use crate::support::registry::{Registry, reply};
use crate::support::world::World;
use vendors::{Hosted, PASSWORD, Push, Vendor};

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
        let outcome = hosted.folder.plan().exits(0).says(BY_SIGHT);
        assert_eq!(states(&outcome), ["held 1.1.0"], "{vendor:?}");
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
    assert_eq!(states(&folder.plan().exits(0).says(BY_SIGHT)), ["held 1.1.0"]);
}

#[test]
fn a_placeholder_is_no_push_time() {
    let hosted = Hosted::new(Vendor::Harbor, AGE);
    hosted.push("1.1.0", "0001-01-01T00:00:00.000Z");
    hosted.folder.plan().exits(0).says(BY_SIGHT);
}

#[test]
fn a_registry_of_no_known_kind_gets_only_standard_requests() {
    let folder = web(AGE);
    folder.registry.demand_tokens("");
    push(&folder.registry, "1.1.0", BOTH, OLD);
    folder.plan().exits(0).says(BY_SIGHT);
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
        hosted.folder.bot.run(&["plan", "repo", &own, &all]).exits(0).says(BY_SIGHT);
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
    assert_eq!(states(&hosted.folder.plan().exits(0).says(BY_SIGHT)), ["held 1.1.0"]);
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
    plan().says(BY_SIGHT);
    let (user, password) = gitea.login().unwrap();
    let logins = json!({"auths": {gitea.host(): {"username": user, "password": password}}});
    folder.bot.write(".docker/config.json", logins.to_string());
    assert_eq!(states(&plan().says(BY_PUSH).hides(password)), ["held 1.1.0"]);
    folder.write(".imagebump.yaml", "minimumAge: 1ms");
    assert_eq!(states(&plan().says(BY_PUSH)), ["bump 1.1.0"]);
}

/// A repository on this forge whose one image is at 1.0.0.
fn served(kind: Kind, image: &str) -> World {
    let flux = ("flux.yaml", policy_for("web", image, ONE_X));
    World::of(kind, &[flux, ("app.yaml", app("web", "1.0.0")), settings(AGE)])
}

#[test]
#[ignore = "needs Gitea"]
fn the_real_gitea_tells_its_push_time_to_its_own_forge_token() {
    let (gitea, image) = on_gitea(&["1.0.0", "1.1.0"]);
    let world = served(Kind::Gitea, &image);
    // The forge's front has another port than the registry, and so counts as another server.
    world.run_with(&["--dry-run"]).outcome.exits(0).says(BY_SIGHT);
    let front = url::Url::parse(&world.forge.repo_url()).unwrap();
    let direct = format!("--repo=http://{}{}", gitea.host(), front.path());
    let bot = world.bot.with("IMAGEBUMP_TOKEN", gitea.login().unwrap().1);
    let outcome = bot.run(&["run", "--dry-run", "--output=json", "--forge=gitea", &direct]);
    assert_eq!(states(&outcome.exits(0).says(BY_PUSH)), ["held 1.1.0"]);
}

#[test]
fn github_tells_ghcrs_push_time_to_its_own_forge_token() {
    let world = served(Kind::GitHub, "ghcr.io/acme/web");
    let digest = world.registry.publish_at("acme/web", "1.1.0", OLD);
    let (versions, token) = (json!([{"name": digest, "created_at": ago(1)}]), world.forge.token());
    world.forge.meddle(("GET", "/orgs/acme/packages/container/web/versions"), 1, move |attempt| {
        assert_eq!(attempt.request.headers["authorization"], format!("Bearer {token}"));
        Reply::new(200, versions.to_string())
    });
    let all = format!("--mirror={}", world.registry.as_mirror());
    world.run_with(&["--dry-run", &all]).outcome.exits(0).says(BY_SIGHT);
    assert_eq!(world.registry.asked("/packages/").len(), 0, "another host gets no forge token");
    let forge = url::Url::parse(&world.forge.api_url()).unwrap().origin().ascii_serialization();
    let outcome = world.run_with(&["--dry-run", &all, &format!("--mirror=api.github.com={forge}")]);
    assert_eq!(states(&outcome.outcome.exits(0).says(BY_PUSH)), ["held 1.1.0"]);
}

#[test]
fn a_failed_lookup_falls_back_to_first_sight_even_for_a_trusted_image() {
    for (vendor, status) in Vendor::ALL.into_iter().zip([403, 403, 429, 500, 401, 200]) {
        let folder = Folder::empty();
        folder.registry.fail(vendor.api_path(), status);
        let hosted = Hosted::within(folder, vendor, "minimumAge: 3d\ntrustBuildTime: true");
        (1..20).for_each(|minor| hosted.push(&format!("1.{minor}.0"), OLD));
        let outcome = hosted.folder.plan().exits(0).says(BY_SIGHT).hides("build time");
        let outcome =
            outcome.says("the lookup of its push time failed").says("no push time").hides(PASSWORD);
        assert_eq!(states(&outcome), ["held 1.19.0"], "{vendor:?}");
        assert!(hosted.api_calls().len() <= 15, "{vendor:?}: {}", hosted.api_calls().len());
    }
}

#[test]
fn a_trusted_build_time_counts_where_the_api_has_nothing_for_this_login() {
    for (vendor, status) in [(Vendor::DockerHub, 404), (Vendor::Ghcr, 403), (Vendor::Quay, 401)] {
        let folder = Folder::empty();
        folder.registry.quirk(move |asked| {
            asked.url.path().contains(vendor.api_path()).then(|| reply(status, &[], ""))
        });
        let hosted = Hosted::within(folder, vendor, AGE);
        hosted.push("1.1.0", OLD);
        assert_eq!(
            states(&hosted.folder.plan().exits(0).says(BY_SIGHT).hides("failed")),
            ["held 1.1.0"]
        );
        hosted.folder.write(".imagebump.yaml", "minimumAge: 3d\ntrustBuildTime: true");
        assert_eq!(states(&hosted.folder.plan().exits(0).says("build time")), ["bump 1.1.0"]);
    }
}

#[test]
fn an_api_that_never_answers_does_not_take_its_registry_with_it() {
    let folder = Folder::empty();
    folder.bot.skip_waits();
    folder.registry.quirk(|asked| {
        let endless = futures::stream::pending::<Result<String, std::io::Error>>();
        let reply = || axum::response::Response::new(axum::body::Body::from_stream(endless));
        asked.url.path().contains("/api/").then(reply)
    });
    let hosted = Hosted::within(folder, Vendor::Harbor, AGE);
    (1..4).for_each(|minor| hosted.push(&format!("1.{minor}.0"), OLD));
    assert_eq!(states(&hosted.folder.plan().exits(0).says(BY_SIGHT)), ["held 1.3.0"]);
}

#[test]
#[ignore = "needs the libfaketime of tests/run"]
fn a_merge_counts_from_the_push_time_that_the_registry_gives_then_under_real_libfaketime() {
    let world = served(Kind::GitHub, "acme/web");
    let clock = world.bot.skip_waits();
    let merging = "minimumAge: 3d\nautomations: [{match: default, autoMerge: [minor]}]";
    world.person.pushes("main", &[settings(merging)]);
    world.forge.require_checks();
    let digest = world.registry.publish_at("acme/web", "1.1.0", OLD);
    let pushed_at = |time: String| {
        let tag = json!({"name": "1.1.0", "digest": digest, "tag_last_pushed": time}).to_string();
        world.registry.heal();
        world.registry.quirk(move |asked| asked.is("/tags/1.1.0").then(|| reply(200, &[], &tag)));
    };
    pushed_at(OLD.to_owned());
    world.run().wrote(&["push", "open"]).exits(0);
    let calls = world.registry.asked("/repositories/").len();
    world.run().wrote(&[]).exits(0);
    assert_eq!(world.registry.asked("/repositories/").len(), calls, "an idle pass asks nothing");

    world.forge.report(world.only_open_pull().number, Check::Passed);
    pass_hours(&clock, 73);
    pushed_at(clock.time().to_string());
    world.run().wrote(&[]).exits(0).says("1.1.0 is younger").says(BY_PUSH);
    pass_hours(&clock, 73);
    world.run().merged().exits(0);
}
