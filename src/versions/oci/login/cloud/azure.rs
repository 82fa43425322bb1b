//! Logs in to Azure Container Registry: an Entra ID token is traded for the registry's own.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::Url;

use super::actions::{JobTokenService, PERMISSION};
use super::client::{CloudClient, address, variable};
use super::{CloudPassword, tried};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::text::authority;
use crate::versions::oci::clients::Trust;
use crate::versions::oci::connection::Connection;

/// A token for this resource opens registries, and nothing else in Azure.
const RESOURCE: &str = "https://containerregistry.azure.net";
const USER: &str = "00000000-0000-0000-0000-000000000000";
const TOKEN_FILE: &str = "AZURE_FEDERATED_TOKEN_FILE";
const FEDERATION: &str = "check AZURE_TENANT_ID, AZURE_CLIENT_ID, and the issuer, subject and \
                          audience of that identity's federated credential";

enum Identity {
    Secret(SecretString),
    TokenFile(String),
    Job(JobTokenService),
    Managed,
}

/// Entra ID in one of Azure's clouds.
#[derive(Debug, PartialEq)]
struct Directory {
    authority: &'static str,
    /// What it wants as the audience of another issuer's token.
    audience: &'static str,
}

pub(super) async fn log_in(
    client: &CloudClient,
    connection: &Connection,
) -> Result<CloudPassword, Problem> {
    let Connection { clients, root, .. } = connection;
    let identity = Identity::find(client)?;
    let token = identity.access_token(client, root).await?;
    let exchange = async {
        let mut url = root.clone();
        url.set_path("/oauth2/exchange");
        let request = clients.request(Method::POST, &url, Trust::Home).await?.form(&[
            ("grant_type", "access_token"),
            ("service", &authority(root)),
            ("access_token", token.expose_secret()),
        ]);
        let remedy = "give the identity the role `AcrPull` on the registry, and check its tenant";
        client.json(request, remedy).await?.token("refresh_token")
    };
    let token = exchange.await.map_err(tried(identity.name()))?;
    let expires = expiry(token.expose_secret());
    Ok(CloudPassword::new(USER, token, expires, identity.name()))
}

impl Identity {
    fn find(client: &CloudClient) -> Result<Self, Problem> {
        if let Some(secret) = variable("AZURE_CLIENT_SECRET") {
            return Ok(Self::Secret(client.secret(&secret)));
        }
        if variable("AZURE_CLIENT_CERTIFICATE_PATH").is_some() {
            let cause = "the certificate in AZURE_CLIENT_CERTIFICATE_PATH is not supported";
            return Err(Problem::new(cause, "use workload identity or AZURE_CLIENT_SECRET"));
        }
        // A managed identity needs no tenant, so on such a runner the job's token is left alone.
        let job = || variable("AZURE_TENANT_ID").and(JobTokenService::find(client)).map(Self::Job);
        Ok(variable(TOKEN_FILE).map(Self::TokenFile).or_else(job).unwrap_or(Self::Managed))
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Secret(_) => "the client secret in AZURE_CLIENT_SECRET",
            Self::TokenFile(_) => "the workload identity in AZURE_FEDERATED_TOKEN_FILE",
            Self::Job(_) => "the OIDC token of the GitHub Actions job",
            Self::Managed => "the machine's managed identity",
        }
    }

    async fn access_token(
        &self,
        client: &CloudClient,
        root: &Url,
    ) -> Result<SecretString, Problem> {
        let directory = Directory::of(&authority(root));
        let token = match self {
            Self::Secret(secret) => {
                let remedy =
                    "check AZURE_TENANT_ID, AZURE_CLIENT_ID, and that the secret is current";
                directory.token(client, &[("client_secret", secret.expose_secret())], remedy).await
            }
            Self::TokenFile(path) => {
                async { directory.federate(client, client.token_in(TOKEN_FILE, path)?).await }.await
            }
            Self::Job(service) => {
                let assertion = service.token(client, directory.audience);
                async { directory.federate(client, assertion.await?).await }.await
            }
            Self::Managed => return managed_token(client).await.map_err(no_identity),
        };
        token.map_err(tried(self.name()))
    }
}

impl Directory {
    fn of(registry: &str) -> Self {
        let (authority, audience) = if registry.ends_with(".azurecr.cn") {
            ("https://login.chinacloudapi.cn", "api://AzureADTokenExchangeChina")
        } else if registry.ends_with(".azurecr.us") {
            ("https://login.microsoftonline.us", "api://AzureADTokenExchangeUSGov")
        } else {
            ("https://login.microsoftonline.com", "api://AzureADTokenExchange")
        };
        Self { authority, audience }
    }

    async fn federate(
        &self,
        client: &CloudClient,
        assertion: SecretString,
    ) -> Result<SecretString, Problem> {
        let proof = [
            ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"),
            ("client_assertion", assertion.expose_secret()),
        ];
        self.token(client, &proof, FEDERATION).await
    }

    async fn token(
        &self,
        client: &CloudClient,
        proof: &[(&str, &str)],
        remedy: &str,
    ) -> Result<SecretString, Problem> {
        let required = |name: &str| {
            let remedy = "set both AZURE_TENANT_ID and AZURE_CLIENT_ID";
            variable(name).ok_or_else(|| Problem::new(format!("{name} is not set"), remedy))
        };
        let (tenant, id) = (required("AZURE_TENANT_ID")?, required("AZURE_CLIENT_ID")?);
        let base = variable("AZURE_AUTHORITY_HOST").unwrap_or_else(|| self.authority.to_owned());
        let scheme = if base.contains("://") { "" } else { "https://" };
        let url = format!("{scheme}{}/{tenant}/oauth2/v2.0/token", base.trim_end_matches('/'));
        let scope = format!("{RESOURCE}/.default");
        let form = [("grant_type", "client_credentials"), ("client_id", &id), ("scope", &scope)];
        let request = client.request(Method::POST, &address("AZURE_AUTHORITY_HOST", &url)?)?;
        client.json(request.form(&[&form[..], proof].concat()), remedy).await?.token("access_token")
    }
}

async fn managed_token(client: &CloudClient) -> Result<SecretString, Problem> {
    const HOST: &str = "AZURE_POD_IDENTITY_AUTHORITY_HOST";
    let request = match variable("IDENTITY_ENDPOINT").zip(variable("IDENTITY_HEADER")) {
        // Container Apps and App Service have no metadata service.
        Some((url, header)) => client
            .metadata_request(Method::GET, &address("IDENTITY_ENDPOINT", &url)?)?
            .header("x-identity-header", client.secret(&header).expose_secret())
            .query(&[("api-version", "2019-08-01")]),
        None => {
            let base = variable(HOST).unwrap_or_else(|| "http://169.254.169.254".to_owned());
            let url = format!("{}/metadata/identity/oauth2/token", base.trim_end_matches('/'));
            let request = client.metadata_request(Method::GET, &address(HOST, &url)?)?;
            request.query(&[("api-version", "2018-02-01")])
        }
    };
    let id = variable("AZURE_CLIENT_ID");
    let request = request.query(&[("resource", Some(RESOURCE)), ("client_id", id.as_deref())]);
    client.json(request.header("metadata", "true"), "").await?.token("access_token")
}

fn no_identity(problem: Problem) -> Problem {
    let remedy = format!(
        "assign the machine an identity, and name it in AZURE_CLIENT_ID; or set that and \
         AZURE_TENANT_ID, with {TOKEN_FILE} or AZURE_CLIENT_SECRET; on AKS, label the pod \
         `azure.workload.identity/use: \"true\"`; {PERMISSION}"
    );
    let name = Identity::Managed.name();
    Problem::new(problem.cause, remedy)
        .about(format!("no client secret or federated token is set, so tried {name}"))
}

/// When a JWT says that it expires.
fn expiry(token: &str) -> Option<Timestamp> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    Timestamp::from_second(serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_i64()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sovereign_clouds_registry_has_that_clouds_directory() {
        let authority = |registry| Directory::of(registry).authority;
        assert_eq!(authority("acme.azurecr.cn"), "https://login.chinacloudapi.cn");
        assert_eq!(authority("acme.azurecr.us"), "https://login.microsoftonline.us");
        assert_eq!(Directory::of("acme.azurecr.us.test"), Directory::of("acme.azurecr.io"));
    }
}
