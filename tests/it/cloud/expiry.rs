//! A token that expires while a pass runs.

use std::sync::Once;

use jiff::SignedDuration;

use super::Account;
use crate::registry::requests::{add_image, plan_with};
use crate::support::registry::reply;

#[test]
#[ignore = "needs the libfaketime of tests/run"]
fn a_token_that_expires_within_a_pass_is_replaced_once_for_all_images_with_real_libfaketime() {
    for (identity, last_request) in
        [("aws keys", "GetAuthorizationToken"), ("gcp machine", "token"), ("azure aks", "exchange")]
    {
        for seconds in [20, 3600] {
            let account = Account::of(identity);
            let Account { provider, cloud, folder } = &account;
            add_image(folder, "api");
            cloud.set_token_life(SignedDuration::from_secs(seconds));
            // The registry is busy for as long as the token lasts.
            let (clock, own, revoked) = (folder.bot.skip_waits(), cloud.clone(), Once::new());
            let end = clock.time() + SignedDuration::from_secs(seconds);
            folder.registry.heal();
            folder.registry.quirk(move |asked| {
                if clock.time() >= end {
                    revoked.call_once(|| own.revoke_all());
                    return None;
                }
                let busy = || reply(503, &[("retry-after", &seconds.to_string())], "");
                asked.url.path().contains("/manifests/").then(busy)
            });
            cloud.guard(&folder.registry, provider);

            let settings = account.settings() + "\nretries: {hostTimeout: 3h}";
            let outcome = plan_with(folder, &settings).exits(0).hides("s3cret");
            assert_eq!((outcome.changes().len(), outcome.diagnostics().len()), (2, 0));
            let logins = cloud.take_names().into_iter().filter(|name| name == last_request);
            assert_eq!(logins.count(), 2, "{identity}, {seconds}s");
        }
    }
}
