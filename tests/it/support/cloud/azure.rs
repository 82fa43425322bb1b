//! Entra ID, Azure's managed identities, and a registry's exchange of their tokens.

use axum::response::Response;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::json;

use super::{CloudRequest, State, json_reply, oidc_token};

const RESOURCE: &str = "https://containerregistry.azure.net";
const ACCESS_TOKEN: &str = "s3cret-entra";

pub(super) fn answer(state: &mut State, request: &CloudRequest) -> Option<Response> {
    let (life, end) = (state.life.as_secs(), state.end().as_second());
    let is_managed = |version, header, value| {
        request.has(&[("api-version", version), ("resource", RESOURCE)])
            && request.header(header) == value
            && ["", "app"].contains(&request.parameter("client_id"))
    };
    // A managed identity's numbers come as text.
    let managed = json!({"access_token": ACCESS_TOKEN, "token_type": "Bearer", "resource": RESOURCE,
        "expires_on": end.to_string(), "expires_in": life.to_string()});
    let (is_right, answer) = match (&*request.method, &*request.path) {
        ("GET", "/tenant/v2.0/.well-known/openid-configuration") => {
            let at = |rest: &str| format!("https://{}/tenant/{rest}", state.host);
            let endpoints = json!({"issuer": at("v2.0"), "token_endpoint": at("oauth2/v2.0/token"),
                "authorization_endpoint": at("oauth2/v2.0/authorize")});
            (true, endpoints)
        }
        ("POST", "/tenant/oauth2/v2.0/token") => {
            let scope = format!("{RESOURCE}/.default");
            let asks =
                [("grant_type", "client_credentials"), ("client_id", "app"), ("scope", &scope)];
            let federated = [
                ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"),
                ("client_assertion", &oidc_token("api://AzureADTokenExchange")),
            ];
            let is_proved =
                request.has(&federated) || request.has(&[("client_secret", "s3cret~app+")]);
            let token =
                json!({"access_token": ACCESS_TOKEN, "token_type": "Bearer", "expires_in": life});
            (request.has(&asks) && is_proved, token)
        }
        ("GET", "/metadata/identity/oauth2/token") => {
            (is_managed("2018-02-01", "metadata", "true"), managed)
        }
        ("GET", "/msi/token") => {
            (is_managed("2019-08-01", "x-identity-header", "s3cret-msi"), managed)
        }
        ("POST", "/oauth2/exchange") => {
            let wanted = [
                ("grant_type", "access_token"),
                ("service", request.header("host")),
                ("access_token", ACCESS_TOKEN),
            ];
            let claims = BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": end}).to_string());
            let token = state.issue("00000000-0000-0000-0000-000000000000", &claims);
            (request.has(&wanted), json!({"refresh_token": token}))
        }
        _ => return None,
    };
    let refusal = json!({"error": "invalid_request", "error_description": "Identity not found"});
    Some(if is_right { json_reply(200, answer) } else { json_reply(400, refusal) })
}
