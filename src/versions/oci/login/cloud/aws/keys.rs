//! Finds this process's identity in AWS, and gets its keys.
//!
//! The first identity that is set up is the only one tried. reqsign's own chain goes on after an
//! error, so a pod with a broken role would get its node's.

use std::net::{Ipv4Addr, Ipv6Addr};

use reqsign_aws_v4::{
    AssumeRoleWithWebIdentityCredentialProvider, Credential, ECSCredentialProvider,
    IMDSv2CredentialProvider, Profile, SharedConfig,
};
use reqsign_core::ProvideCredential;
use secrecy::{ExposeSecret, SecretString};
use url::{Host, Url};

use super::context::{self, AwsRoute};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::text::authority;
use crate::sys::http::is_loopback;
use crate::versions::oci::login::cloud::actions::{JobTokenService, PERMISSION};
use crate::versions::oci::login::cloud::client::{CloudClient, address, variable};
use crate::versions::oci::login::cloud::tried;

const TOKEN_FILE: &str = "AWS_WEB_IDENTITY_TOKEN_FILE";
const FULL_URI: &str = "AWS_CONTAINER_CREDENTIALS_FULL_URI";
const RELATIVE_URI: &str = "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI";
const AGENT_TOKEN_FILE: &str = "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE";
/// The keys by which a profile gets credentials in a way that is not supported.
const OTHER_PROFILES: [&str; 5] =
    ["role_arn", "sso_session", "sso_start_url", "credential_process", "login_session"];

#[derive(Clone)]
pub struct AwsKeys {
    pub credential: Credential,
    /// Whose they are, for messages.
    pub identity: String,
}

enum Identity {
    /// An access key's ID, its secret and a session token, each if it is given.
    Keys([Option<String>; 3]),
    Role {
        arn: Option<String>,
        token_file: Option<String>,
    },
    Container,
    Instance,
}

/// `region` is where to ask for a role, unless AWS_REGION is set.
pub async fn find(client: &CloudClient, region: &str) -> Result<AwsKeys, Problem> {
    let (identity, name) = Identity::find(client).await?;
    let credential = match identity {
        Identity::Keys(parts) => static_keys(parts).map_err(tried(&name)),
        Identity::Role { arn, token_file } => {
            assume_role(client, arn, token_file, region).await.map_err(tried(&name))
        }
        Identity::Container => from_agent(client).await.map_err(tried(&name)),
        Identity::Instance => from_instance(client).await.map_err(|problem| {
            problem.about(format!("no keys, role, profile or agent are set, so tried {name}"))
        }),
    }?;
    Ok(AwsKeys { credential, identity: name })
}

impl Identity {
    /// The identity and its name, in the order of AWS's SDKs.
    async fn find(client: &CloudClient) -> Result<(Self, String), Problem> {
        let keys =
            ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"].map(variable);
        if keys[..2].iter().any(Option::is_some) {
            return Ok((Self::Keys(keys), "the keys in AWS_ACCESS_KEY_ID".into()));
        }
        let (arn, token_file) = (variable("AWS_ROLE_ARN"), variable(TOKEN_FILE));
        if arn.is_some() || token_file.is_some() {
            return Ok((Self::Role { arn, token_file }, "the role in AWS_ROLE_ARN".into()));
        }
        let profile = SharedConfig::new().load(&context::offline()).await.map_err(|error| {
            Problem::new(context::cause(client, &error), "correct AWS's `config` and `credentials`")
        })?;
        let name = format!("the AWS profile `{}`", profile.name());
        if let Some(identity) = Self::of_profile(&profile).map_err(tried(&name))? {
            return Ok((identity, name));
        }
        Ok(match variable(RELATIVE_URI).or(variable(FULL_URI)) {
            Some(_) => (Self::Container, "the role of the EKS pod or ECS task".into()),
            None => (Self::Instance, "the EC2 instance's role".into()),
        })
    }

    fn of_profile(profile: &Profile) -> Result<Option<Self>, Problem> {
        let value = |key: &str| profile.get(key).filter(|text| !text.is_empty()).map(String::from);
        if let Some(file) = value("web_identity_token_file") {
            return Ok(Some(Self::Role { arn: value("role_arn"), token_file: Some(file) }));
        }
        if let Some(key) = OTHER_PROFILES.iter().find(|key| value(key).is_some()) {
            let remedy = "first run `eval \"$(aws configure export-credentials --format env)\"`, \
                          or use `credentialHelper: ecr-login`";
            return Err(Problem::new(format!("its `{key}` is not supported"), remedy));
        }
        let keys = ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"].map(value);
        match keys[..2].iter().any(Option::is_some) {
            true => Ok(Some(Self::Keys(keys))),
            false if variable("AWS_PROFILE").is_none() => Ok(None),
            false => {
                Err(Problem::new("it is missing or has no keys", "correct or unset AWS_PROFILE"))
            }
        }
    }
}

fn static_keys(parts: [Option<String>; 3]) -> Result<Credential, Problem> {
    let [Some(access_key_id), Some(secret_access_key), session_token] = parts else {
        return Err(Problem::new("half of the key is missing", "give both its ID and its secret"));
    };
    Ok(Credential { access_key_id, secret_access_key, session_token, expires_in: None })
}

async fn assume_role(
    client: &CloudClient,
    arn: Option<String>,
    token_file: Option<String>,
    region: &str,
) -> Result<Credential, Problem> {
    let arn = arn.ok_or_else(|| {
        Problem::new("there is a web identity token, but no role", "give the role's ARN with it")
    })?;
    let token = match (token_file, JobTokenService::find(client)) {
        (Some(path), _) => client.token_in(TOKEN_FILE, path)?,
        (None, Some(service)) => service.token(client, "sts.amazonaws.com").await?,
        (None, None) => {
            let remedy = format!("set {TOKEN_FILE}; or, {PERMISSION}");
            return Err(Problem::new("there is no token to assume it with", remedy));
        }
    };
    let provider = AssumeRoleWithWebIdentityCredentialProvider::new()
        .with_role_arn(arn)
        .with_subject_token(token.expose_secret())
        .with_role_session_name(variable("AWS_ROLE_SESSION_NAME").unwrap_or("imagebump".into()))
        .with_region(variable("AWS_REGION").unwrap_or_else(|| region.to_owned()))
        .with_regional_sts_endpoint();
    let remedy = "check that STS can be reached, and that the role's trust policy admits the \
                  token's issuer and subject, with the audience `sts.amazonaws.com`";
    ask(client, AwsRoute::Network, provider, remedy).await
}

async fn from_agent(client: &CloudClient) -> Result<Credential, Problem> {
    let url = match variable(RELATIVE_URI) {
        Some(path) => address(RELATIVE_URI, &format!("http://169.254.170.2{path}"))?,
        None => address(FULL_URI, &variable(FULL_URI).unwrap_or_default())?,
    };
    let route = agent_route(&url).ok_or_else(|| {
        let cause = format!("http://{} is not an address of the agent", authority(&url));
        Problem::new(cause, format!("leave {FULL_URI} as EKS or ECS sets it, or use HTTPS"))
    })?;
    let token: Option<SecretString> = match variable(AGENT_TOKEN_FILE) {
        Some(path) => Some(client.token_in(AGENT_TOKEN_FILE, path)?),
        None => variable("AWS_CONTAINER_AUTHORIZATION_TOKEN").map(|token| client.secret(&token)),
    };
    let mut provider = ECSCredentialProvider::new().with_endpoint(url);
    if let Some(token) = token {
        provider = provider.with_auth_token(token.expose_secret());
    }
    let remedy = "check that the EKS Pod Identity agent runs, and that the service account or the \
                  ECS task is associated with a role";
    ask(client, route, provider, remedy).await
}

/// As in AWS's SDKs, plain HTTP goes only to loopback and to the agents of ECS and EKS.
fn agent_route(url: &Url) -> Option<AwsRoute> {
    let is_agent = match url.host()? {
        Host::Ipv4(address) => [2, 23].map(|n| Ipv4Addr::new(169, 254, 170, n)).contains(&address),
        Host::Ipv6(address) => address == Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x23),
        Host::Domain(_) => false,
    };
    let elsewhere = (url.scheme() == "https").then_some(AwsRoute::Network);
    if is_agent || is_loopback(url) { Some(AwsRoute::Metadata) } else { elsewhere }
}

async fn from_instance(client: &CloudClient) -> Result<Credential, Problem> {
    const ENDPOINT: &str = "AWS_EC2_METADATA_SERVICE_ENDPOINT";
    let remedy = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_ROLE_ARN for a web \
                  identity; on EKS, give the service account a role; on EC2, give the instance \
                  one, and for a container a metadata hop limit of 2";
    if variable("AWS_EC2_METADATA_DISABLED").is_some_and(|it| it.eq_ignore_ascii_case("true")) {
        return Err(Problem::new("AWS_EC2_METADATA_DISABLED forbids it", remedy));
    }
    let mut provider = IMDSv2CredentialProvider::new();
    if let Some(endpoint) = variable(ENDPOINT) {
        provider = provider.with_endpoint(endpoint.trim_end_matches('/'));
    }
    ask(client, AwsRoute::Metadata, provider, remedy).await
}

async fn ask(
    client: &CloudClient,
    route: AwsRoute,
    provider: impl ProvideCredential<Credential = Credential>,
    remedy: &str,
) -> Result<Credential, Problem> {
    let answer = provider.provide_credential(&context::online(client, route)).await;
    let keys = answer.map_err(|error| Problem::new(context::cause(client, &error), remedy))?;
    keys.ok_or_else(|| Problem::new("it gave no keys", remedy))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_agents_addresses_get_their_token_without_tls() {
        let route = |url: &str| format!("{:?}", agent_route(&url.parse().unwrap()));
        for host in ["169.254.170.2", "169.254.170.23", "[fd00:ec2::23]", "localhost:81"] {
            assert_eq!(route(&format!("http://{host}/v1/credentials")), "Some(Metadata)");
        }
        for host in ["169.254.0.9", "169.254.170.2.test", "169.254.170.2@agent.test"] {
            assert_eq!(route(&format!("http://{host}/")), "None");
        }
        assert_eq!(route("https://agent.test/"), "Some(Network)");
    }
}
