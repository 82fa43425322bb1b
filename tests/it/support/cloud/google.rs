//! Google's metadata server, token services and service account impersonation.

use axum::response::Response;
use serde_json::{Value, json};

use super::{CloudRequest, State, json_reply, oidc_token};
use crate::support::registry::reply;

pub const POOL_PROVIDER: &str =
    "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/ci/providers/actions";
pub const SERVICE_ACCOUNT: &str = "imagebump@acme.iam.gserviceaccount.com";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const ACCESS_TOKEN: &str = "urn:ietf:params:oauth:token-type:access_token";
const USER: &str = "oauth2accesstoken";

pub(super) fn answer(state: &mut State, request: &CloudRequest) -> Option<Response> {
    let refusal = json!({"error": "invalid_grant", "error_description": "Bad Request"});
    let grant = |state: &mut State, is_right: bool| match is_right {
        true => json_reply(
            200,
            json!({"access_token": state.issue(USER, "google"), "token_type": "Bearer",
                "issued_token_type": ACCESS_TOKEN, "expires_in": state.life.as_secs()}),
        ),
        false => json_reply(400, refusal.clone()),
    };
    let impersonation =
        format!("/v1/projects/-/serviceAccounts/{SERVICE_ACCOUNT}:generateAccessToken");
    Some(match (&*request.method, &*request.path) {
        ("GET", path) if path == "/" || path.starts_with("/computeMetadata/") => {
            let mut response = match path.trim_start_matches("/computeMetadata/v1/") {
                _ if request.header("metadata-flavor") != "Google" => reply(403, &[], ""),
                "instance/service-accounts/default/token" => grant(state, true),
                "instance/service-accounts/default/" => {
                    json_reply(200, json!({"email": SERVICE_ACCOUNT, "scopes": [SCOPE]}))
                }
                "/" | "project/project-id" => reply(200, &[], "acme"),
                _ => reply(404, &[], ""),
            };
            response.headers_mut().insert("metadata-flavor", "Google".parse().unwrap());
            response
        }
        ("POST", "/v1/token") => {
            let wanted = [
                ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
                ("audience", POOL_PROVIDER),
                ("requested_token_type", ACCESS_TOKEN),
                ("subject_token", &oidc_token(&format!("https:{POOL_PROVIDER}"))),
                ("subject_token_type", "urn:ietf:params:oauth:token-type:jwt"),
            ];
            grant(state, request.has(&wanted) && !request.parameter("scope").is_empty())
        }
        ("POST", "/token") => {
            let wanted = [
                ("grant_type", "refresh_token"),
                ("client_id", "gcloud"),
                ("client_secret", "s3cret-gcloud"),
                ("refresh_token", "s3cret/refresh"),
            ];
            grant(state, request.has(&wanted))
        }
        ("POST", path) if path == impersonation => {
            let caller = request.header("authorization").replace("Bearer ", &format!("{USER}:"));
            let question: Value = serde_json::from_str(&request.body).ok()?;
            // From here on, only the service account may read the registry.
            let known = state.logins.iter().position(|login| *login == caller)?;
            state.logins.remove(known);
            (question["scope"] == json!([SCOPE])).then_some(())?;
            let token = state.issue(USER, "impersonated");
            json_reply(200, json!({"accessToken": token, "expireTime": state.end().to_string()}))
        }
        _ => return None,
    })
}
