//! `minimumAge` on ECR, whose push times need the identity's keys.

use jiff::{SignedDuration, Timestamp};

use super::Account;
use crate::registry::requests::{BUMPED, log_in, plan_with};
use crate::support::image::Image;
use crate::support::registry::{Registry, reply};

pub const BY_PUSH: &str = "by its push time";

impl Account {
    /// Publishes an image of `web` that claims to be years old, under a `minimumAge` of three days.
    /// Returns its digest.
    pub(super) fn publish_backdated(&self, tag: &str) -> String {
        self.folder.write(".imagebump.yaml", "minimumAge: 3d");
        let image =
            Image::described(tag, &["linux/amd64", "linux/arm64"], "2024-01-01T00:00:00Z", &[]);
        self.folder.registry.push("web", tag, &image)
    }
}

fn hours_ago(hours: i64) -> Timestamp {
    Timestamp::now() - SignedDuration::from_hours(hours)
}

#[test]
fn the_age_counts_from_ecrs_push_time_and_the_role_is_assumed_once() {
    let account = Account::of("aws irsa");
    for (tag, hours) in [("1.1.0", 73), ("1.2.0", 71)] {
        account.cloud.describe("web", tag, &account.publish_backdated(tag), hours_ago(hours));
    }
    assert_eq!(account.plan().exits(0).says(BY_PUSH).says("1.2.0 is younger").changes(), BUMPED);
    let mut names = account.cloud.take_names();
    names.dedup();
    assert_eq!(names, ["AssumeRoleWithWebIdentity", "GetAuthorizationToken", "DescribeImages"]);
}

#[test]
fn another_digests_time_or_a_missing_right_lets_nothing_pass() {
    let account = Account::of("aws keys");
    let digest = account.publish_backdated("1.1.0");
    account.cloud.describe("web", "1.1.0", "sha256:0123", hours_ago(999));
    assert_eq!(account.plan().hides(BY_PUSH).changes(), [""; 0]);

    account.cloud.describe("web", "1.1.0", &digest, hours_ago(999));
    account.cloud.fail("DescribeImages", 400);
    let outcome = account.plan().hides(BY_PUSH).says("DescribeImages");
    assert_eq!(outcome.changes(), [""; 0]);
}

#[test]
fn with_dockers_password_aws_is_not_asked() {
    let account = Account::of("aws keys");
    let Account { cloud, folder, .. } = &account;
    account.publish_backdated("1.1.0");
    cloud.accept("AWS", "password");
    let login = serde_json::json!({"username": "AWS", "password": "password"});
    log_in(folder, &folder.registry.host, login);
    plan_with(folder, "").exits(0).hides(BY_PUSH);
    assert_eq!(cloud.take_names(), [""; 0]);
}

#[test]
fn no_cloud_token_goes_to_another_hosts_token_service_for_a_push_time() {
    let (account, other) = (Account::of("gcp machine"), Registry::start());
    account.publish_backdated("1.1.0");
    let challenge = format!(r#"Bearer realm="http://{}/oauth2/token""#, other.host);
    account.folder.registry.heal();
    account.folder.registry.quirk(move |asked| {
        asked.is("/v2/").then(|| reply(401, &[("www-authenticate", &challenge)], ""))
    });
    assert_eq!(account.plan().changes(), [""; 0]);
    assert_eq!(other.asked("").len(), 0);
}
