//! Logs in to Google's registries with Application Default Credentials.

use std::env;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use url::Url;

use super::client::{CloudClient, CloudReply, address, text_of, variable};
use super::{CloudPassword, tried};
use crate::domain::types::diagnostic::Problem;
use crate::sys::http::names_link_local;
use crate::sys::secret::Secret;

const FILE: &str = "GOOGLE_APPLICATION_CREDENTIALS";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
/// Enough for a token that is only traded for a service account's.
const IAM_SCOPE: &str = "https://www.googleapis.com/auth/iam";
const NEW_FILE: &str = "use a file of the type `external_account`, `service_account` or \
                        `authorized_user`, as gcloud writes it";

struct AccessToken {
    token: SecretString,
    expires: Option<Timestamp>,
}

pub(super) async fn log_in(client: &CloudClient) -> Result<CloudPassword, Problem> {
    let named = variable(FILE).map(|path| (FILE, PathBuf::from(path)));
    let Some((origin, path)) = named.or_else(|| Some(("gcloud's configuration", gcloud_file()?)))
    else {
        let identity = "the metadata server's service account";
        let token = from_metadata_server(client).await.map_err(|problem| {
            let remedy = format!(
                "set {FILE}, or run where Google gives a service account: on GKE with workload \
                 identity, on Cloud Run or on a VM"
            );
            Problem::new(problem.cause, remedy)
                .about(format!("neither {FILE} nor gcloud's file is there, so tried {identity}"))
        })?;
        return Ok(token.password(identity));
    };
    let file = Secret::of_file(origin, path);
    let text = file.text()?;
    let fields = serde_json::from_str(text.expose_secret()).map_err(|error| {
        file.problem(&format!("is not JSON at line {}", error.line()), NEW_FILE)
    })?;
    CredentialsFile { client, fields }.log_in(text, &file.origin).await.map_err(tried(&file.origin))
}

fn gcloud_file() -> Option<PathBuf> {
    let usual = || {
        let on_windows = variable("APPDATA").filter(|_| cfg!(windows)).map(PathBuf::from);
        Some(on_windows.or_else(|| Some(env::home_dir()?.join(".config")))?.join("gcloud"))
    };
    let folder = variable("CLOUDSDK_CONFIG").map(PathBuf::from).or_else(usual)?;
    Some(folder.join("application_default_credentials.json")).filter(|file| file.exists())
}

async fn from_metadata_server(client: &CloudClient) -> Result<AccessToken, Problem> {
    let host = variable("GCE_METADATA_HOST").unwrap_or_else(|| "metadata.google.internal".into());
    let url = format!("http://{host}/computeMetadata/v1/instance/service-accounts/default/token");
    let request = client.metadata_request(Method::GET, &address("GCE_METADATA_HOST", &url)?)?;
    AccessToken::of(&client.json(request.header("metadata-flavor", "Google"), "").await?)
}

impl AccessToken {
    fn of(reply: &CloudReply) -> Result<Self, Problem> {
        let life = reply.body["expires_in"].as_i64().map(SignedDuration::from_secs);
        let expires = life.and_then(|life| Timestamp::now().checked_add(life).ok());
        Ok(Self { token: reply.token("access_token")?, expires })
    }

    fn password(self, identity: &str) -> CloudPassword {
        CloudPassword::new("oauth2accesstoken", self.token, self.expires, identity)
    }
}

struct CredentialsFile<'a> {
    client: &'a CloudClient,
    fields: Value,
}

impl CredentialsFile<'_> {
    async fn log_in(&self, text: SecretString, identity: &str) -> Result<CloudPassword, Problem> {
        let token = match self.field("type")? {
            "external_account" => self.federate().await?,
            "authorized_user" => self.refresh().await?,
            // The registry takes the key itself.
            "service_account" => {
                self.field("private_key")?;
                return Ok(CloudPassword::new("_json_key", text, None, identity));
            }
            other => {
                let cause = format!("its type `{}` is not supported", self.client.quote(other));
                return Err(Problem::new(cause, NEW_FILE));
            }
        };
        Ok(token.password(identity))
    }

    fn field(&self, name: &str) -> Result<&str, Problem> {
        text_of(&self.fields, name)
            .ok_or_else(|| Problem::new(format!("it has no `{name}`"), NEW_FILE))
    }

    fn url(&self, name: &str, usual: &str) -> Result<Url, Problem> {
        address(&format!("its `{name}`"), text_of(&self.fields, name).unwrap_or(usual))
    }

    async fn refresh(&self) -> Result<AccessToken, Problem> {
        let url = self.url("token_uri", "https://oauth2.googleapis.com/token")?;
        let secret = self.client.secret(self.field("client_secret")?);
        let token = self.client.secret(self.field("refresh_token")?);
        let request = self.client.request(Method::POST, &url)?.form(&[
            ("grant_type", "refresh_token"),
            ("client_id", self.field("client_id")?),
            ("client_secret", secret.expose_secret()),
            ("refresh_token", token.expose_secret()),
        ]);
        let remedy = "run `gcloud auth application-default login` again";
        AccessToken::of(&self.client.json(request, remedy).await?)
    }

    /// Trades another issuer's token for Google's, and that for a service account's if one is named.
    async fn federate(&self) -> Result<AccessToken, Problem> {
        const IMPERSONATION: &str = "service_account_impersonation_url";
        let (client, subject) = (self.client, self.subject_token().await?);
        let impersonates = text_of(&self.fields, IMPERSONATION).is_some();
        let url = self.url("token_url", "https://sts.googleapis.com/v1/token")?;
        let request = client.request(Method::POST, &url)?.form(&[
            ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
            ("audience", self.field("audience")?),
            ("scope", if impersonates { IAM_SCOPE } else { SCOPE }),
            ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token"),
            ("subject_token", subject.expose_secret()),
            ("subject_token_type", self.field("subject_token_type")?),
        ]);
        let remedy = "check the workload identity provider's name, issuer and attribute condition";
        let federated = AccessToken::of(&client.json(request, remedy).await?)?;
        if !impersonates {
            return Ok(federated);
        }
        let request = client.request(Method::POST, &self.url(IMPERSONATION, "")?)?;
        let request = request.bearer_auth(federated.token.expose_secret());
        let remedy = "give the identity `roles/iam.workloadIdentityUser` on the service account";
        let reply = client.json(request.json(&json!({"scope": [SCOPE]})), remedy).await?;
        let expires = text_of(&reply.body, "expireTime").and_then(|time| time.parse().ok());
        Ok(AccessToken { token: reply.token("accessToken")?, expires })
    }

    async fn subject_token(&self) -> Result<SecretString, Problem> {
        let (client, source) = (self.client, &self.fields["credential_source"]);
        let text = match (text_of(source, "file"), text_of(source, "url")) {
            (Some(path), _) => Secret::of_file("its `credential_source`", path.into()).text()?,
            (None, Some(url)) if source["environment_id"].is_null() => {
                self.fetch(url, &source["headers"]).await?
            }
            _ => {
                let cause = "its `credential_source` is neither a file nor a URL with a token";
                return Err(Problem::new(cause, "use one that is, or use `credentialHelper: gcr`"));
            }
        };
        let field = text_of(&source["format"], "subject_token_field_name");
        let Some(field) = field.filter(|_| source["format"]["type"] == "json") else {
            return Ok(client.secret(text.expose_secret().trim()));
        };
        let object = serde_json::from_str(text.expose_secret()).unwrap_or_default();
        text_of(&object, field).map(|token| client.secret(token)).ok_or_else(|| {
            let cause = format!("what its `credential_source` gives has no `{field}`");
            Problem::new(cause, "correct `credential_source.format`")
        })
    }

    async fn fetch(&self, url: &str, headers: &Value) -> Result<SecretString, Problem> {
        let (client, url) = (self.client, address("its `credential_source`", url)?);
        // A machine in Azure gets its token from its own metadata service.
        let mut request = match names_link_local(&url) {
            true => client.metadata_request(Method::GET, &url)?,
            false => client.request(Method::GET, &url)?,
        };
        for (name, value) in headers.as_object().into_iter().flatten() {
            let value = value.as_str().unwrap_or_default();
            if name.eq_ignore_ascii_case("authorization") {
                client.secret(value.rsplit(' ').next().unwrap_or(value));
            }
            request = request.header(name, value);
        }
        let reply = client.send(request).await?;
        client.accepted(&reply, "write the file anew: one from a CI job ends with that job")?;
        Ok(String::from_utf8_lossy(&reply.body).as_ref().into())
    }
}
