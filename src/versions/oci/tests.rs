//! Creation times, read from a registry that serves a fixed set of paths.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::IntoResponse;
use serde_json::{Value, json};

use super::*;
use crate::domain::types::registry::BuildTime;
use crate::domain::types::text::sha256_hex;

#[derive(Default)]
struct Served {
    /// The digest and body, by tag or digest.
    contents: HashMap<String, (String, String)>,
    downloads: usize,
    /// The `Authorization` that it demands.
    login: Option<&'static str>,
}

impl Served {
    fn add(&mut self, tag: &str, body: &Value) -> String {
        let digest = format!("sha256:{}", sha256_hex(body.to_string().as_bytes()));
        for key in [tag, &digest] {
            self.contents.insert(key.to_owned(), (digest.clone(), body.to_string()));
        }
        digest
    }

    fn image(&mut self, tag: &str, second: u8) -> String {
        let config = self.add("", &json!({"created": format!("2001-09-09T01:46:4{second}Z")}));
        let media_type = "application/vnd.docker.container.image.v1+json";
        self.add(tag, &json!({"config": {"mediaType": media_type, "digest": config}}))
    }

    fn index(&mut self, tag: &str, platforms: &[(&str, &str, u8)]) {
        let entry = |&(os, architecture, second): &(&str, &str, u8)| {
            let platform = json!({"os": os, "architecture": architecture});
            json!({"digest": self.image("", second), "platform": platform})
        };
        let entries: Vec<_> = platforms.iter().map(entry).collect();
        self.add(tag, &json!({"manifests": entries}));
    }
}

fn at(second: i64) -> Result<BuildTime, Problem> {
    Ok(BuildTime::At((1_000_000_000 + second) * 1_000_000_000))
}

async fn serve(served: &Arc<Mutex<Served>>) -> Routes {
    let served = Arc::clone(served);
    let routes =
        axum::Router::new().fallback(async move |method: Method, uri: Uri, headers: HeaderMap| {
            let mut served = served.lock().unwrap();
            if served.login != headers.get("authorization").map(|login| login.to_str().unwrap()) {
                let challenge = [("www-authenticate", r#"Bearer realm="/token""#)];
                return (StatusCode::UNAUTHORIZED, challenge).into_response();
            }
            served.downloads += usize::from(method == Method::GET && uri.path() != "/v2/");
            match served.contents.get(uri.path().rsplit('/').next().unwrap()).cloned() {
                Some((digest, body)) => ([("docker-content-digest", digest)], body).into_response(),
                None => StatusCode::NOT_FOUND.into_response(),
            }
        });
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mirror = Mirror::new("*", &format!("http://{}", listener.local_addr().unwrap())).unwrap();
    tokio::spawn(axum::serve(listener, routes).into_future());
    Routes::new(vec![mirror], Vec::new()).unwrap()
}

#[tokio::test]
async fn a_time_is_read_once_and_only_from_what_matches_its_digest() {
    let (served, cache) = (Arc::default(), tempfile::tempdir().unwrap());
    let registries = Registries::new(Http::default(), serve(&served).await)
        .with_cache(Some(cache.path().to_owned()));
    let image = Image::parse("r.test/web").unwrap();
    let created = async |tag| registries.without_cached_answers().created(&image, tag).await;
    let served = || served.lock().unwrap();

    served().index("usual", &[("windows", "amd64", 0), ("linux", "arm", 1), ("linux", "amd64", 2)]);
    served().index("other", &[("unknown", "unknown", 0), ("linux", "arm", 1)]);
    assert_eq!([created("usual").await, created("other").await], [at(2), at(1)]);
    assert_eq!((created("usual").await, served().downloads), (at(2), 6));
    served().image("usual", 3);
    assert_eq!(created("usual").await, at(3), "the tag has moved");

    served().index("attested", &[("unknown", "unknown", 0)]);
    served().add(
        "chart",
        &json!({"config": {"mediaType": "application/vnd.cncf.helm.config.v1+json"}}),
    );
    served().add("ancient", &json!({"schemaVersion": 1}));
    for tag in ["attested", "chart", "ancient"] {
        assert!(matches!(created(tag).await, Ok(BuildTime::Unknown(_))), "{tag}");
    }
    assert_eq!(created("absent").await, Ok(BuildTime::Gone));

    let digest = served().image("tampered", 4);
    served().contents.get_mut(&digest).unwrap().1.push(' ');
    assert!(created("tampered").await.unwrap_err().cause.contains("something other than"));
    served().image("tampered", 4);
    assert_eq!(created("tampered").await, at(4));
}

#[tokio::test]
async fn each_pass_reads_the_secret_again_and_none_reaches_the_cache() {
    let (served, folder) = (Arc::default(), tempfile::tempdir().unwrap());
    let (file, cache) = (folder.path().join("token"), folder.path().join("cache"));
    let (mut routes, image) = (serve(&served).await, Image::parse("r.test/web").unwrap());
    let login = LoginSource::Explicit(ExplicitLogin::RegistryToken(SecretSetting::File(
        String::new(),
        file.clone(),
    )));
    let host = super::RegistryKey::at(&routes.admit(&image).unwrap()[0], "");
    routes.hosts.insert(host, HostSettings { login: Some(login), ..HostSettings::default() });
    for (second, login) in [(1, "Bearer s3cret-1"), (2, "Bearer s3cret-2")] {
        served.lock().unwrap().login = Some(login);
        served.lock().unwrap().image("tag", second);
        std::fs::write(&file, login.trim_start_matches("Bearer ")).unwrap();
        let pass = Registries::new(Http::default(), routes.clone()).with_cache(Some(cache.clone()));
        assert_eq!(pass.created(&image, "tag").await, at(second.into()));
    }
    let entries = walkdir::WalkDir::new(cache).into_iter().flatten();
    let records: Vec<_> = entries.filter_map(|e| std::fs::read_to_string(e.path()).ok()).collect();
    assert!(records.len() == 2 && !records.concat().contains("s3cret"));
}
