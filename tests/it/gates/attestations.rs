//! Attestations that are not in the registry, from a stand-in for GitHub's API.

use axum::response::IntoResponse;
use serde_json::{Value, json};

use super::keyless::Release;
use super::{BOTH, NOTHING, OLD, push, settings, states};
use crate::support::bot::{Bot, Outcome};
use crate::support::forge::{App, Arrivals, Kind, Reply};
use crate::support::registry::{Registry, reply};
use crate::support::sigstore::{ISSUER, PROVENANCE, Signing, Sigstore, referrers, tag_for};
use crate::support::world::World;

const TOKEN: &str = "token-for-attestations";

struct Attested {
    release: Release,
    bundle: Value,
    api: Registry,
}

impl Attested {
    fn new() -> Self {
        let (sigstore, api) = (Sigstore::private(), Registry::start());
        let release = Release::new("verify: {repository: github.com/acme/web}", &sigstore);
        let entry = format!("{{apiUrl: 'http://{}', tokenEnv: READER}}", api.host);
        let operator = format!("trustedRoot: root.json\nattestationApis: {{github.com: {entry}}}");
        release.folder.bot.write("bot.yaml", operator);
        Self { bundle: sigstore.bundle(&Signing::of(&release.digest), PROVENANCE), release, api }
    }

    /// As for a private repository, which does not exist without the token.
    fn lists(&self, attestation: Value) {
        let route = format!("/repos/acme/web/attestations/{}", self.release.digest);
        let body = json!({"attestations": [attestation]}).to_string();
        self.api.heal();
        self.api.quirk(move |asked| {
            let is_allowed = asked.authorization == format!("Bearer {TOKEN}");
            (asked.is(&route) && is_allowed).then(|| reply(200, &[], &body))
        });
    }

    fn plan(&self) -> Outcome {
        let folder = &self.release.folder;
        let mirror = folder.registry.as_mirror();
        let args =
            ["plan", "repo", "--output=json", "-vv", "--config=bot.yaml", "--mirror", &mirror];
        folder.bot.with("READER", TOKEN).run(&args).hides(TOKEN)
    }
}

#[test]
fn an_api_is_asked_only_if_the_operator_names_it_and_the_registry_has_nothing() {
    let attested = Attested::new();
    let Attested { release, bundle, api } = &attested;
    let unnamed = release.folder.plan().exits(0).says("`attestationApis` lacks `github.com`");
    assert!(unnamed.changes().is_empty() && api.asked("/").is_empty());
    let none = attested.plan().exits(0).says("has no keyless signature or provenance");
    assert!(none.hides("attestationApis").changes().is_empty());

    attested.lists(json!({"repository_id": 1, "bundle": bundle}));
    release.is_offered_by(attested.plan());
    let without_token = |command| release.folder.run(&[command, "--config=bot.yaml"]);
    without_token("check").exits(0);
    without_token("plan").exits(1).says("set READER");

    let (asked, stored) = (api.asked("/").len(), referrers(std::slice::from_ref(bundle)));
    release.folder.registry.push("web", &tag_for(&release.digest, ""), &stored);
    release.is_offered_by(attested.plan());
    assert_eq!(api.asked("/").len(), asked);
}

#[test]
fn a_bundle_is_downloaded_without_the_token_and_a_failure_is_no_hold() {
    let (attested, storage) = (Attested::new(), Registry::start());
    let url = format!("http://{}/1.json.sn?sig=signed-query", storage.host);
    attested.lists(json!({"repository_id": 1, "bundle": null, "bundle_url": url}));
    let stores = |content: &[u8]| {
        let packed = snap::raw::Encoder::new().compress_vec(content).unwrap();
        storage.heal();
        storage.quirk(move |_| Some(packed.clone().into_response()));
    };
    stores(attested.bundle.to_string().as_bytes());
    attested.release.is_offered_by(attested.plan().hides("signed-query"));
    assert_eq!(Vec::from_iter(storage.asked("/").into_iter().map(|it| it.authorization)), [""]);

    let is_unknown = |words| {
        assert_eq!(
            states(&attested.plan().exits(1).says(words).hides("signed-query")),
            ["unknown"]
        );
    };
    stores(&vec![b' '; 1 << 20]);
    is_unknown("it is over 256 KiB");
    storage.heal();
    is_unknown("gave no bundle: it answered 404");
    attested.api.heal();
    attested.api.fail("/attestations/", 401);
    is_unknown("cannot read the attestations of acme/web");
}

#[test]
fn what_the_api_gives_is_checked_like_any_other_statement() {
    let attested = Attested::new();
    let signing = Signing::of(&attested.release.digest);
    attested.lists(json!({"bundle": Sigstore::private().bundle(&signing, PROVENANCE)}));
    assert!(attested.plan().exits(0).says("unknown authority").changes().is_empty());
}

/// Demands provenance from `acme/web` on the world's own forge, which gives it so many times.
fn attest_at_forge(world: &World, times: usize) -> Arrivals {
    let sigstore = Sigstore::private();
    let url = world.forge.repo_url();
    let source = format!("{}/acme/web", url.split('/').nth(2).unwrap());
    let verify = format!("verify: {{repository: '{source}', issuer: '{ISSUER}', policies: [web]}}");
    world.person.pushes("main", &[settings(&verify)]);
    world.bot.write("root.json", sigstore.trusted_root().to_string());
    let digest = push(&world.registry, "1.1.0", BOTH, OLD);
    let signing = Signing { repository: format!("https://{source}"), ..Signing::of(&digest) };
    let listing = json!({"attestations": [{"bundle": sigstore.bundle(&signing, PROVENANCE)}]});
    let route = ("GET", "/repos/acme/web/attestations/");
    world.forge.meddle(route, times, move |_| Reply::json(200, &listing))
}

#[test]
fn an_app_gets_a_token_for_the_attestations_of_that_repository_alone() {
    let bot =
        Bot::new().with("IMAGEBUMP_APP_ID", App::ID).with("IMAGEBUMP_APP_KEY", &App::private_key());
    let world = World { bot, ..World::new(Kind::GitHub) };
    attest_at_forge(&world, 1);
    let run = || world.run_settings("trustedRoot: root.json", &[""]).outcome;
    world.forge.with_app(|app| app.repositories.push("web"));
    run().exits(1).says("the App has no `attestations` permission on acme/web");

    world.forge.with_app(|app| app.permissions["attestations"] = "write".into());
    assert_eq!(run().exits(0).changes().len(), 1);
    let mut minted = world.forge.with_app(|app| app.minted.clone());
    minted.retain(|one| one.repositories != json!(["fleet"]));
    let scopes =
        Vec::from_iter(minted.iter().map(|one| json!([one.repositories, one.permissions])));
    assert_eq!(scopes, [json!([["web"], {"attestations": "read"}])]);
}

#[test]
fn the_forge_that_is_served_is_asked_with_its_token_at_every_pass() {
    let world = World::new(Kind::GitHub);
    let asked = attest_at_forge(&world, 3);
    let run = || world.run_settings("trustedRoot: root.json", &[""]);

    run().wrote(&["push", "open"]).exits(0);
    run().wrote(NOTHING).exits(0);
    // Once more when the text was written, for the commit of the old image.
    assert_eq!(asked.count(), 3);
    // The attestation has been deleted.
    assert!(run().outcome.exits(0).says("no keyless signature or provenance").changes().is_empty());
    assert!(world.open_pulls().is_empty());
}
