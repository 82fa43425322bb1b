//! ECR's API: which endpoint serves a registry, and the form of its requests.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use regex::Regex;
use reqsign_aws_v4::{Credential, RequestSigner};
use reqsign_core::SignRequest;
use reqwest::header::HeaderMap;
use serde_json::Value;
use url::Url;

use super::context;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::text::{regex, sha256_hex};
use crate::versions::oci::login::cloud::client::{address, text_of};

/// The API's address is made from this name's parts, so it admits only AWS's own domains.
static PRIVATE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?x)^(?<account>[0-9]{12}) \.dkr[.-]ecr (?<fips>-fips)? \.(?<region>[a-z0-9-]+) \.
        (?: (?<domain> amazonaws\.(?:com|com\.cn|eu) | c2s\.ic\.gov | sc2s\.sgov\.gov
              | cloud\.adc-e\.uk | csp\.hci\.ic\.gov )
          | on\.(?<dual> aws | amazonwebservices\.(?:com\.cn|eu) ) )$",
    )
});

pub struct EcrApi {
    pub url: Url,
    pub region: String,
    /// The registry's account, where its name gives it.
    pub account: Option<String>,
    pub is_public: bool,
}

impl EcrApi {
    /// The API of the registry at `host`. `variable` reads the environment.
    pub fn of(host: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self, Problem> {
        let (is_public, mut account) =
            (matches!(host, "public.ecr.aws" | "ecr-public.aws.com"), None);
        let (region, usual) = if let Some(name) = PRIVATE.captures(host) {
            let part = |group| name.name(group).map_or("", |found| found.as_str());
            let (fips, region) = (part("fips"), part("region"));
            account = Some(part("account").to_owned());
            let usual = match part("dual") {
                "" => format!("api.ecr{fips}.{region}.{}", part("domain")),
                dual => format!("ecr{fips}.{region}.api.{dual}"),
            };
            (region.to_owned(), usual)
        } else if host == "public.ecr.aws" {
            ("us-east-1".to_owned(), "api.ecr-public.us-east-1.amazonaws.com".to_owned())
        } else if is_public {
            ("us-east-1".to_owned(), "ecr-public.us-east-1.api.aws".to_owned())
        } else {
            let region = region_in(&variable)?;
            let country = if region.starts_with("cn-") { ".cn" } else { "" };
            let usual = format!("api.ecr.{region}.amazonaws.com{country}");
            (region, usual)
        };
        let own = if is_public { "AWS_ENDPOINT_URL_ECR_PUBLIC" } else { "AWS_ENDPOINT_URL_ECR" };
        let given =
            [own, "AWS_ENDPOINT_URL"].into_iter().find_map(|name| Some((name, variable(name)?)));
        let (origin, url) = given.unwrap_or(("the region", format!("https://{usual}")));
        Ok(Self { url: address(origin, &url)?, region, account, is_public })
    }

    /// The headers of a POST of `body`, signed with `keys`.
    pub async fn headers(
        &self,
        operation: &str,
        body: &str,
        keys: &Credential,
    ) -> reqsign_core::Result<HeaderMap> {
        let (service, prefix) = match self.is_public {
            true => ("ecr-public", "SpencerFrontendService"),
            false => ("ecr", "AmazonEC2ContainerRegistry_V20150921"),
        };
        let request = http::Request::post(self.url.as_str())
            .header("content-type", "application/x-amz-json-1.1")
            .header("x-amz-target", format!("{prefix}.{operation}"))
            // Without it, reqsign would sign for an unsigned body, which only S3 accepts.
            .header("x-amz-content-sha256", sha256_hex(body.as_bytes()));
        let (mut head, ()) = request.body(())?.into_parts();
        let signer = RequestSigner::new(service, &self.region);
        signer.sign_request(&context::offline(), &mut head, Some(keys), None).await?;
        Ok(head.headers)
    }
}

/// The region of a registry that has a name of the operator's own.
fn region_in(variable: impl Fn(&str) -> Option<String>) -> Result<String, Problem> {
    let is_region = |name: &String| name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'-');
    let region = variable("AWS_REGION").or_else(|| variable("AWS_DEFAULT_REGION"));
    region.filter(is_region).ok_or_else(|| {
        let remedy = "use its name `ACCOUNT.dkr.ecr.REGION.amazonaws.com`, or set AWS_REGION";
        Problem::new("neither the registry's name nor AWS_REGION gives its region", remedy)
    })
}

/// The user, the password and its end in an answer to `GetAuthorizationToken`.
pub fn authorization(answer: &Value) -> Option<(String, String, Option<Timestamp>)> {
    let data = &answer["authorizationData"];
    // ECR Public gives an object, and ECR a list of one.
    let data = data.get(0).unwrap_or(data);
    let pair = BASE64_STANDARD.decode(text_of(data, "authorizationToken")?).ok()?;
    let (user, password) = str::from_utf8(&pair).ok()?.split_once(':')?;
    Some((user.to_owned(), password.to_owned(), time(&data["expiresAt"])))
}

/// AWS gives a time in seconds, which may have a fraction or an exponent.
pub fn time(seconds: &Value) -> Option<Timestamp> {
    Timestamp::from_second(seconds.as_f64()? as i64).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The endpoints are those that botocore resolves for the same region and options.
    #[test]
    fn the_registrys_name_gives_the_endpoint_whatever_the_region_of_the_process() {
        let variable = |name: &str| (name == "AWS_REGION").then(|| "sa-east-1".to_owned());
        let endpoint = |host: &str| EcrApi::of(host, variable).unwrap().url.to_string();
        for (registry, api) in [
            ("dkr.ecr.eu-west-1.amazonaws.com", "api.ecr.eu-west-1.amazonaws.com"),
            (
                "dkr.ecr-fips.us-gov-west-1.amazonaws.com",
                "api.ecr-fips.us-gov-west-1.amazonaws.com",
            ),
            ("dkr.ecr.cn-north-1.amazonaws.com.cn", "api.ecr.cn-north-1.amazonaws.com.cn"),
            ("dkr.ecr.eusc-de-east-1.amazonaws.eu", "api.ecr.eusc-de-east-1.amazonaws.eu"),
            ("dkr.ecr.us-iso-east-1.c2s.ic.gov", "api.ecr.us-iso-east-1.c2s.ic.gov"),
            ("dkr-ecr.eu-west-1.on.aws", "ecr.eu-west-1.api.aws"),
            ("dkr-ecr-fips.us-gov-west-1.on.aws", "ecr-fips.us-gov-west-1.api.aws"),
            (
                "dkr-ecr.cn-north-1.on.amazonwebservices.com.cn",
                "ecr.cn-north-1.api.amazonwebservices.com.cn",
            ),
            ("dkr.ecr.eu-west-1.amazonaws.com.test", "api.ecr.sa-east-1.amazonaws.com"),
            ("dkr.ecr.eu-west-1.example.test", "api.ecr.sa-east-1.amazonaws.com"),
        ] {
            assert_eq!(endpoint(&format!("123456789012.{registry}")), format!("https://{api}/"));
        }
        assert_eq!(endpoint("public.ecr.aws"), "https://api.ecr-public.us-east-1.amazonaws.com/");
        assert_eq!(endpoint("ecr-public.aws.com"), "https://ecr-public.us-east-1.api.aws/");
        let api = EcrApi::of("123456789012.dkr.ecr.eu-west-1.amazonaws.com", variable).unwrap();
        assert_eq!((&*api.region, api.account.as_deref()), ("eu-west-1", Some("123456789012")));
    }

    #[tokio::test]
    async fn ecr_public_has_its_own_variable_service_target_and_answer() {
        let variable = |name: &str| Some(format!("http://localhost/{name}"));
        let api = EcrApi::of("public.ecr.aws", variable).unwrap();
        assert_eq!(api.url.path(), "/AWS_ENDPOINT_URL_ECR_PUBLIC");
        let (access_key_id, secret_access_key) = ("id".to_owned(), "secret".to_owned());
        let keys = Credential { access_key_id, secret_access_key, ..Credential::default() };
        let headers = api.headers("GetAuthorizationToken", "{}", &keys).await.unwrap();
        assert_eq!(headers["x-amz-target"], "SpencerFrontendService.GetAuthorizationToken");
        let signature = headers["authorization"].to_str().unwrap();
        assert!(signature.contains("/us-east-1/ecr-public/aws4_request"), "{signature}");

        let data = json!({"authorizationToken": "QVdTOnA6dw==", "expiresAt": 1.7987e9});
        let expected = ("AWS".into(), "p:w".into(), Timestamp::from_second(1_798_700_000).ok());
        assert_eq!(authorization(&json!({"authorizationData": data})), Some(expected));
    }
}
