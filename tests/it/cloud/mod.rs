//! Logins with a cloud's identity, against a stand-in for the clouds' services.

#[cfg(target_env = "gnu")]
mod ecr_public;
mod expiry;
mod failures;
mod guards;
mod identities;
#[cfg(unix)]
mod passes;
mod push_times;
mod real_clients;

use serde_json::{Value, json};

use crate::registry::requests::{behind, plan_with};
use crate::support::bot::{Bot, Outcome};
use crate::support::cloud::{
    Cloud, KEY, POOL_PROVIDER, ROLE, SERVICE_ACCOUNT, endpoints, oidc_token,
};
use crate::support::folder::Folder;

/// Each kind of identity as `PROVIDER KIND`, and the requests that log in with it.
const IDENTITIES: [(&str, &str); 17] = [
    ("aws keys", "GetAuthorizationToken"),
    ("aws profile", "GetAuthorizationToken"),
    ("aws irsa", "AssumeRoleWithWebIdentity GetAuthorizationToken"),
    ("aws role-profile", "AssumeRoleWithWebIdentity GetAuthorizationToken"),
    ("aws actions", "idtoken AssumeRoleWithWebIdentity GetAuthorizationToken"),
    ("aws pod", "credentials GetAuthorizationToken"),
    ("aws machine", "token security-credentials node GetAuthorizationToken"),
    ("gcp machine", "token"),
    ("gcp gcloud", "token"),
    ("gcp token-file", "token"),
    ("gcp actions", "idtoken token generateAccessToken"),
    ("azure secret", "token exchange"),
    ("azure aks", "token exchange"),
    ("azure actions", "idtoken token exchange"),
    ("azure machine", "token exchange"),
    ("azure user-assigned", "token exchange"),
    ("azure container-app", "token exchange"),
];

/// A folder whose registry wants a cloud's login, and a bot that has an identity there.
struct Account {
    provider: &'static str,
    cloud: Cloud,
    folder: Folder,
}

impl Account {
    fn of(identity: &'static str) -> Self {
        let (cloud, mut folder) = (Cloud::start(), behind());
        let provider = identity.split(' ').next().unwrap();
        cloud.guard(&folder.registry, provider);
        folder.bot = with_identity(&folder.bot, &cloud, identity);
        Self { provider, cloud, folder }
    }

    fn with(mut self, name: &str, value: &str) -> Self {
        self.folder.bot = self.folder.bot.with(name, value);
        self
    }

    fn settings(&self) -> String {
        format!("registries: {{'{}': {{login: {}}}}}", self.folder.registry.host, self.provider)
    }

    /// No output of it may hold a secret, plain or in base64.
    fn plan(&self) -> Outcome {
        let outcome = plan_with(&self.folder, &self.settings()).hides("s3cret");
        let sent = self.folder.registry.asked("").into_iter().map(|asked| asked.authorization);
        sent.filter(|sent| sent.len() > 16).fold(outcome, |outcome, sent| outcome.hides(&sent[7..]))
    }
}

/// The bot with the variables and files that a platform gives it for one of [`IDENTITIES`].
fn with_identity(bot: &Bot, cloud: &Cloud, identity: &str) -> Bot {
    let url = |path: &str| format!("http://{}{path}", cloud.host);
    let file = |name: &str, text: &str| {
        bot.write(name, text);
        bot.path(name).display().to_string()
    };
    let job_url = url("/idtoken?api-version=2.0");
    let job = [
        ("ACTIONS_ID_TOKEN_REQUEST_URL", job_url.clone()),
        ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "s3cret-job".to_owned()),
    ];
    let role = ("AWS_ROLE_ARN", ROLE.to_owned());
    let aws_token = || file("token", &oidc_token("sts.amazonaws.com"));
    let app = [("AZURE_TENANT_ID", "tenant".to_owned()), ("AZURE_CLIENT_ID", "app".to_owned())];
    let federation = |source: Value, impersonation: Option<String>| {
        let fields = json!({"type": "external_account", "audience": POOL_PROVIDER,
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": url("/v1/token"), "credential_source": source,
            "service_account_impersonation_url": impersonation});
        vec![("GOOGLE_APPLICATION_CREDENTIALS", file("google.json", &fields.to_string()))]
    };
    let own = match identity {
        "aws keys" => {
            vec![("AWS_ACCESS_KEY_ID", KEY.0.into()), ("AWS_SECRET_ACCESS_KEY", KEY.1.into())]
        }
        "aws profile" => {
            let (id, secret) = KEY;
            let keys = format!("aws_access_key_id = {id}\r\naws_secret_access_key = {secret}\r\n");
            bot.write(".aws/credentials", format!("[default]\r\n{keys}"));
            vec![]
        }
        "aws irsa" => vec![role, ("AWS_WEB_IDENTITY_TOKEN_FILE", aws_token())],
        "aws role-profile" => {
            let keys = format!("role_arn = {ROLE}\nweb_identity_token_file = {}\n", aws_token());
            bot.write(".aws/config", format!("[profile ci]\n{keys}"));
            vec![("AWS_PROFILE", "ci".into())]
        }
        "aws actions" => [&job[..], &[role]].concat(),
        "aws pod" => vec![
            ("AWS_CONTAINER_CREDENTIALS_FULL_URI", url("/v1/credentials")),
            ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", file("token", "s3cret-agent")),
        ],
        "gcp gcloud" => {
            let fields = json!({"type": "authorized_user", "client_id": "gcloud",
                "client_secret": "s3cret-gcloud", "refresh_token": "s3cret/refresh",
                "token_uri": url("/token")});
            bot.write(".config/gcloud/application_default_credentials.json", fields.to_string());
            vec![]
        }
        "gcp token-file" => {
            let token = file("token", &oidc_token(&format!("https:{POOL_PROVIDER}")));
            federation(json!({"file": token}), None)
        }
        "gcp actions" => federation(
            json!({"url": format!("{job_url}&audience=https:{POOL_PROVIDER}"),
                "headers": {"Authorization": "Bearer s3cret-job"},
                "format": {"type": "json", "subject_token_field_name": "value"}}),
            Some(url(&format!(
                "/v1/projects/-/serviceAccounts/{SERVICE_ACCOUNT}:generateAccessToken"
            ))),
        ),
        "azure secret" => [&app[..], &[("AZURE_CLIENT_SECRET", "s3cret~app+".into())]].concat(),
        "azure aks" => {
            let token = file("token", &oidc_token("api://AzureADTokenExchange"));
            [&app[..], &[("AZURE_FEDERATED_TOKEN_FILE", token)]].concat()
        }
        "azure actions" => [app, job].concat(),
        "azure user-assigned" => app[1..].to_vec(),
        "azure container-app" => {
            vec![("IDENTITY_ENDPOINT", url("/msi/token")), ("IDENTITY_HEADER", "s3cret-msi".into())]
        }
        "aws machine" | "gcp machine" | "azure machine" => vec![],
        _ => panic!("{identity} is no identity"),
    };
    // The stand-in's name gives no region.
    let bot = bot.with("AWS_REGION", "eu-west-1").with("AWS_EC2_METADATA_DISABLED", "false");
    endpoints(&cloud.host).iter().chain(&own).fold(bot, |bot, (name, value)| bot.with(name, value))
}
