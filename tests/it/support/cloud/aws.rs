//! STS, ECR's API, the EKS Pod Identity agent and EC2's metadata service.

use aws_lc_rs::hmac;
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{CloudRequest, State, json_reply, oidc_token};
use crate::support::registry::reply;

/// A user's access key: its ID and its secret.
pub const KEY: (&str, &str) = ("AKIAUSER", "s3cret/user");
pub const ROLE: &str = "arn:aws:iam::123456789012:role/imagebump";
/// A role's: its ID, its secret and its session token.
const ROLE_KEY: [&str; 3] = ["ASIAROLE", "s3cret/role", "s3cret+session=="];
const ROLES: &str = "/latest/meta-data/iam/security-credentials/";

pub(super) fn answer(state: &mut State, request: &CloudRequest) -> Option<Response> {
    let [id, secret, session] = ROLE_KEY;
    let keys = json!({"Code": "Success", "AccessKeyId": id, "SecretAccessKey": secret,
        "Token": session, "Expiration": state.end().to_string()});
    let has_session = request.header("x-aws-ec2-metadata-token") == "s3cret-imds";
    Some(match (&*request.method, &*request.path) {
        ("POST", "/") if request.name() == "AssumeRoleWithWebIdentity" => {
            assume_role(state, request)
        }
        ("POST", "/") => ecr(state, request),
        ("POST", "/ecr-public") => ecr_public(state, request),
        ("GET", "/v1/credentials") if request.header("authorization") == "s3cret-agent" => {
            json_reply(200, keys)
        }
        ("PUT", "/latest/api/token") => {
            request.header("x-aws-ec2-metadata-token-ttl-seconds").parse::<u16>().ok()?;
            reply(200, &[], "s3cret-imds")
        }
        ("GET", ROLES) if has_session => reply(200, &[], "node"),
        ("GET", path) if has_session && path == format!("{ROLES}node") => json_reply(200, keys),
        (_, path) if path.starts_with(ROLES) || path == "/v1/credentials" => reply(401, &[], ""),
        _ => return None,
    })
}

fn assume_role(state: &State, request: &CloudRequest) -> Response {
    const NAMESPACE: &str = r#"xmlns="https://sts.amazonaws.com/doc/2011-06-15/""#;
    let token = oidc_token("sts.amazonaws.com");
    let wanted = [("Version", "2011-06-15"), ("RoleArn", ROLE), ("WebIdentityToken", &token)];
    if !request.has(&wanted) || request.parameter("RoleSessionName").len() < 2 {
        let error = "<Error><Type>Sender</Type><Code>AccessDenied</Code><Message>Not authorized \
                     to perform sts:AssumeRoleWithWebIdentity</Message></Error>";
        return reply(403, &[], &format!("<ErrorResponse {NAMESPACE}>{error}</ErrorResponse>"));
    }
    let ([id, secret, session], end) = (ROLE_KEY, state.end());
    let body = format!(
        "<AssumeRoleWithWebIdentityResponse {NAMESPACE}><AssumeRoleWithWebIdentityResult>\
         <Credentials><AccessKeyId>{id}</AccessKeyId><SecretAccessKey>{secret}</SecretAccessKey>\
         <SessionToken>{session}</SessionToken><Expiration>{end}</Expiration></Credentials>\
         </AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"
    );
    reply(200, &[], &body)
}

fn refuse(kind: &str) -> Response {
    json_reply(400, json!({"__type": kind, "message": "Refused."}))
}

fn ecr_public(state: &mut State, request: &CloudRequest) -> Response {
    if is_signed(request, "us-east-1/ecr-public") != Some(true) {
        return refuse("InvalidSignatureException");
    }
    if request.header("x-amz-target") != "SpencerFrontendService.GetAuthorizationToken" {
        return refuse("UnknownOperationException");
    }
    let token = BASE64_STANDARD.encode(format!("AWS:{}", state.issue("AWS", "public")));
    let data = json!({"authorizationToken": token, "expiresAt": state.end().as_second()});
    json_reply(200, json!({"authorizationData": data}))
}

fn ecr(state: &mut State, request: &CloudRequest) -> Response {
    if is_signed(request, "eu-west-1/ecr") != Some(true) {
        return refuse("InvalidSignatureException");
    }
    match request.header("x-amz-target").strip_prefix("AmazonEC2ContainerRegistry_V20150921.") {
        Some("GetAuthorizationToken") => {
            let token = BASE64_STANDARD.encode(format!("AWS:{}", state.issue("AWS", "ecr")));
            let data = json!({"authorizationToken": token, "proxyEndpoint": "https://registry.test",
                "expiresAt": state.end().as_second() as f64 + 0.25});
            json_reply(200, json!({"authorizationData": [data]}))
        }
        Some("DescribeImages") => {
            let question: Value = serde_json::from_str(&request.body).unwrap();
            let [name, tag] = [&question["repositoryName"], &question["imageIds"][0]["imageTag"]]
                .map(|text| text.as_str().unwrap().to_owned());
            let Some((digest, pushed)) = state.images.get(&(name.clone(), tag.clone())) else {
                return refuse("ImageNotFoundException");
            };
            let image = json!({"repositoryName": name, "imageTags": [tag], "imageDigest": digest,
                "imagePushedAt": pushed.as_second() as f64 + 0.25});
            json_reply(200, json!({"imageDetails": [image]}))
        }
        _ => refuse("UnknownOperationException"),
    }
}

/// Checks Signature Version 4 for a `REGION/SERVICE`, over the body as it came.
fn is_signed(request: &CloudRequest, service: &str) -> Option<bool> {
    let fields = request.header("authorization").strip_prefix("AWS4-HMAC-SHA256 ")?;
    let field = |name| fields.split(',').find_map(|field| field.trim().strip_prefix(name));
    let (id, names) = (field("Credential=")?.split('/').next()?, field("SignedHeaders=")?);
    let secret = match (id, request.header("x-amz-security-token")) {
        (_, "") if id == KEY.0 => KEY.1,
        (_, session) if id == ROLE_KEY[0] && session == ROLE_KEY[2] => ROLE_KEY[1],
        _ => return None,
    };
    let mut canonical = format!("POST\n{}\n\n", request.path);
    names.split(';').for_each(|name| canonical += &format!("{name}:{}\n", request.header(name)));
    canonical += &format!("\n{names}\n{}", hex::encode(Sha256::digest(&request.body)));
    let time = request.header("x-amz-date");
    let scope = format!("{}/{service}/aws4_request", time.get(..8)?);
    let text =
        format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", hex::encode(Sha256::digest(canonical)));
    let sign = |key: Vec<u8>, part: &str| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), part.as_bytes()).as_ref().to_vec()
    };
    let signature = scope.split('/').chain([&*text]).fold(format!("AWS4{secret}").into(), sign);
    Some(names.contains("host") && hex::encode(signature) == field("Signature=")?)
}
