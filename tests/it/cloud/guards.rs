//! Who can make the bot log in, and where its tokens may go.

use super::{Account, with_identity};
use crate::registry::requests::{BUMPED, plan_with};
use crate::support::cloud::{Cloud, endpoints};
use crate::support::forge::Kind;
use crate::support::manifests::{ONE_X, object};
use crate::support::registry::{Registry, reply};
use crate::support::world::World;

const MACHINES: [&str; 3] = ["aws machine", "gcp machine", "azure machine"];

/// The same server by an address that the bot does not take for loopback.
fn as_remote(host: &str) -> String {
    host.replace("127.0.0.1", "0.0.0.0")
}

#[test]
fn a_repositorys_provider_turns_nothing_on_and_points_to_login() {
    for identity in MACHINES {
        let Account { provider, cloud, folder } = Account::of(identity);
        let spec = format!("image: registry.test/web, provider: {provider}");
        let policy = format!("imageRepositoryRef: {{name: web}}, {ONE_X}");
        let objects =
            object("ImageRepository", "web", &spec) + &object("ImagePolicy", "web", &policy);
        folder.write("flux.yaml", objects);
        let elsewhere = format!("registries: {{other.test: {{login: {provider}}}}}");
        plan_with(&folder, &elsewhere).exits(1).says(&format!("`login: {provider}`"));
        assert_eq!(cloud.take_names(), [""; 0]);
    }
}

#[test]
fn a_discovered_repository_gets_no_cloud_login_until_its_registries_are_limited() {
    let (world, cloud) = (World::new(Kind::GitHub), Cloud::start());
    cloud.guard(&world.registry, "gcp");
    let (bot, host) = (with_identity(&world.bot, &cloud, "gcp machine"), &world.registry.host);
    let owner = world.forge.repo_url().rsplit_once('/').unwrap().0.to_owned();
    let run = |allowed: &str| {
        let entry = format!("{{url: '{owner}', forge: github, discover: {{names: [fleet]}}}}");
        let logins = format!("registries: {{'{host}': {{login: gcp}}}}");
        bot.write("bot.yaml", format!("{logins}\nrepositories: [{entry}]\n{allowed}"));
        bot.run(&["run", "--dry-run", "--config=bot.yaml", "--mirror", &world.registry.as_mirror()])
    };
    run("").exits(1).says("`allowedRegistries`");
    assert_eq!(cloud.take_names(), [""; 0]);
    run("allowedRegistries: [registry.test]").exits(0);
    assert_eq!(cloud.take_names(), ["token"]);
}

#[test]
fn a_mirror_does_not_get_the_login_of_the_registry_that_it_stands_for() {
    let Account { cloud, folder, .. } = Account::of("gcp machine");
    plan_with(&folder, "registries: {registry.test: {login: gcp}}").exits(1);
    assert_eq!(cloud.take_names(), [""; 0]);
}

#[test]
fn a_token_service_on_another_host_gets_no_cloud_token() {
    let (account, other) = (Account::of("gcp machine"), Registry::start());
    let challenge = format!(r#"Bearer realm="http://{}/token""#, other.host);
    account.folder.registry.heal();
    account
        .folder
        .registry
        .quirk(move |_| Some(reply(401, &[("www-authenticate", &challenge)], "")));
    account.plan().exits(1).says(&format!("asks for a login at http://{}", other.host));
    assert_eq!(other.asked("").len(), 0);
}

#[test]
fn no_token_follows_a_redirect_to_another_host() {
    for (identity, path) in
        [("azure aks", "/oauth2/exchange"), ("gcp machine", "/token"), ("aws keys", "/list")]
    {
        let (account, other) = (Account::of(identity), Registry::start());
        let (registry, elsewhere) =
            (&account.folder.registry, format!("http://{}/v2/x", other.host));
        registry.heal();
        registry.quirk(move |asked| {
            asked.is(path).then(|| reply(307, &[("location", &elsewhere)], ""))
        });
        account.cloud.guard(registry, account.provider);
        other.quirk(|_| Some(reply(401, &[("www-authenticate", r#"Basic realm="x""#)], "")));
        account.plan().exits(1);
        assert_ne!(registry.asked(path).len(), 0);
        assert!(other.asked("").iter().all(|it| it.authorization.is_empty() && it.body.is_empty()));
    }
}

#[test]
fn a_metadata_service_is_asked_past_the_proxy_and_its_redirect_is_not_followed() {
    for identity in MACHINES {
        let (mut account, proxy) = (Account::of(identity), Registry::start());
        for (name, value) in endpoints(&as_remote(&account.cloud.host)) {
            if !["AWS_ENDPOINT_URL", "AZURE_AUTHORITY_HOST"].contains(&name) {
                account = account.with(name, &value);
            }
        }
        let url = format!("http://{}", proxy.host);
        let account = account.with("HTTP_PROXY", &url).with("ALL_PROXY", &url);
        assert_eq!(account.plan().exits(0).changes(), BUMPED);
        assert_eq!(proxy.asked("").len(), 0);

        account.cloud.take_names();
        account.cloud.fail("token", 307);
        account.plan().exits(1);
        assert_eq!(account.cloud.take_names(), ["token"]);
    }
}

#[test]
fn no_secret_crosses_the_network_without_tls() {
    for (identity, name, words) in [
        ("aws irsa", "AWS_ENDPOINT_URL_STS", "without TLS"),
        ("aws keys", "AWS_ENDPOINT_URL_ECR", "without TLS"),
        ("aws pod", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "is not an address of the agent"),
        ("azure aks", "AZURE_AUTHORITY_HOST", "without TLS"),
        ("azure actions", "ACTIONS_ID_TOKEN_REQUEST_URL", "without TLS"),
    ] {
        let account = Account::of(identity);
        let url = format!("http://{}", as_remote(&account.cloud.host));
        let account = account.with(name, &url);
        account.plan().exits(1).says(words);
        assert_eq!(account.cloud.take_names(), [""; 0], "{name}");
    }
}
