//! ECR Public, which the bot knows by its name. The stand-in is therefore that host's proxy.

use super::Account;
use super::push_times::BY_PUSH;
use crate::registry::requests::{BUMPED, plan_with};

#[test]
fn ecr_public_gets_a_token_from_its_own_api_and_is_asked_for_no_push_time() {
    let account = Account::of("aws irsa");
    let api = format!("http://{}/ecr-public", account.cloud.host);
    // With this option glibc asks no name server, so the name leads nowhere without the proxy.
    let account =
        account.with("AWS_ENDPOINT_URL_ECR_PUBLIC", &api).with("RES_OPTIONS", "attempts:0");
    let Account { cloud, folder, .. } = &account;
    folder.registry.heal();
    let challenge = r#"Bearer realm="/token",service="public.ecr.aws",scope="aws""#;
    cloud.guard_by(&folder.registry, challenge.to_owned());
    let settings = format!(
        "mirrors: {{registry.test: 'http://public.ecr.aws'}}\n\
         registries: {{public.ecr.aws: {{login: aws, proxy: 'http://{}'}}}}",
        folder.registry.host
    );
    assert_eq!(plan_with(folder, &settings).exits(0).hides("s3cret").changes(), BUMPED);
    assert_eq!(cloud.take_names(), ["AssumeRoleWithWebIdentity", "GetAuthorizationToken"]);

    account.publish_backdated("1.1.0");
    plan_with(folder, &settings).exits(0).hides(BY_PUSH);
    assert!(!cloud.take_names().contains(&"DescribeImages".to_owned()));

    cloud.fail("GetAuthorizationToken", 400);
    plan_with(folder, &settings).exits(1).says("`sts:GetServiceBearerToken`").hides("s3cret");
}
