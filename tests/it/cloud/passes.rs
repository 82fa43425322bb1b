//! Tokens across the passes of `serve`.

use jiff::SignedDuration;
use serde_json::json;

use super::with_identity;
use crate::support::cloud::{Cloud, oidc_token};
use crate::support::forge::Kind;
use crate::support::served::{SECRET, Served};
use crate::support::world::World;

struct Service {
    world: World,
    cloud: Cloud,
    served: Served,
}

impl Service {
    /// Returns after the first pass, whose login is forgotten.
    fn start(identity: &str, token_minutes: i64) -> Self {
        let (world, cloud) = (World::new(Kind::GitHub), Cloud::start());
        let (provider, host) = (identity.split(' ').next().unwrap(), &world.registry.host);
        cloud.guard(&world.registry, provider);
        cloud.set_token_life(SignedDuration::from_mins(token_minutes));
        let settings = format!(
            "schedule: '0 0 29 2 *'\nwebhookSecretEnv: HOOK_SECRET\n\
             registries: {{'{host}': {{login: {provider}}}}}\n\
             repositories: [{{url: '{}', forge: github}}]\n",
            world.forge.repo_url()
        );
        let bot = with_identity(&world.bot, &cloud, identity);
        let served = Served::ready(&bot, &settings, &["--mirror", &world.registry.as_mirror()]);
        assert_ne!(cloud.take_names().len(), 0);
        Self { world, cloud, served }
    }

    /// Publishes a tag, and returns the status after the pass that follows.
    fn publish(&self, tag: &str) -> String {
        let passes = self.served.metric("imagebump_passes_total");
        self.world.registry.publish("web", tag);
        let resource = json!({"tag": tag, "resource_url": format!("registry.test/web:{tag}")});
        let event = json!({"type": "PUSH_ARTIFACT", "event_data": {"resources": [resource]}});
        self.served.post("/hooks/registry", &[("authorization", SECRET)], &event.to_string());
        self.served.until("a pass ends", |served| served.metric("imagebump_passes_total") > passes);
        let (status, log) = (self.served.status().to_string(), self.served.log());
        assert!(!status.contains("s3cret") && !log.contains("s3cret"), "{log}");
        status
    }

    /// Has a pass offer a new tag, and returns what it asked of the cloud, push times aside.
    fn offers(&self, tag: &str) -> String {
        assert!(self.publish(tag).contains(tag), "{}", self.served.log());
        let mut names = self.cloud.take_names();
        names.retain(|name| name != "DescribeImages");
        names.join(" ")
    }
}

fn a_token_serves_until_it_is_revoked_or_about_to_expire(identity: &str, login: &str) {
    let service = Service::start(identity, 60);
    assert_eq!(service.offers("1.7.1"), "");

    service.cloud.revoke_all();
    service.cloud.set_token_life(SignedDuration::from_mins(4));
    for tag in ["1.7.2", "1.7.3"] {
        let asked = service.offers(tag);
        assert!(asked.starts_with(login), "{tag}: {asked}");
    }
}

#[test]
fn a_token_from_aws_serves_until_it_is_revoked_or_about_to_expire() {
    let login = "AssumeRoleWithWebIdentity GetAuthorizationToken";
    a_token_serves_until_it_is_revoked_or_about_to_expire("aws irsa", login);
}

#[test]
fn a_token_from_google_serves_until_it_is_revoked_or_about_to_expire() {
    a_token_serves_until_it_is_revoked_or_about_to_expire("gcp machine", "token");
}

#[test]
fn a_token_from_azure_serves_until_it_is_revoked_or_about_to_expire() {
    a_token_serves_until_it_is_revoked_or_about_to_expire("azure aks", "token exchange");
}

#[test]
fn the_token_file_is_read_at_each_login_and_a_failure_lasts_one_pass() {
    let service = Service::start("aws irsa", 4);
    service.world.bot.write("token", "stale");
    assert!(service.publish("1.7.1").contains("AccessDenied"));
    service.world.bot.write("token", oidc_token("sts.amazonaws.com"));
    assert!(service.offers("1.7.2").contains("GetAuthorizationToken"));
}
