//! A registry that has the tags of the example's images, each as an index of two platforms.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use axum::routing::get;
use axum::{Json, Router};
use serde_json::json;
use tokio::net::TcpListener;

const IMAGES: [(&str, &[&str]); 3] = [
    ("acme/web", &["1.4.0", "1.4.2", "1.5.0", "1.6.0-rc.1", "2.0.0", "latest"]),
    (
        "acme/worker",
        &["main-3f2a9c1-1700000000", "main-8d146f6-1700086400", "pr-41-77aa01b-1700090000"],
    ),
    ("library/postgres", &["16.8-alpine", "16.9-alpine", "16.10-alpine", "16.10", "17.0-alpine"]),
];

/// Serves on loopback until the process ends.
pub async fn start() -> io::Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    let mut routes = Router::new().route("/v2/", get(Json(json!({}))));
    for (name, tags) in IMAGES {
        routes = routes.route(
            &format!("/v2/{name}/tags/list"),
            get(Json(json!({ "name": name, "tags": tags }))),
        );
        for tag in tags {
            let entry = |cpu| json!({"platform": {"os": "linux", "architecture": cpu}});
            let entries = ["amd64", "arm64"].map(entry);
            let index =
                json!({"manifests": entries, "annotations": {"name": format!("{name}:{tag}")}});
            routes = routes.route(&format!("/v2/{name}/manifests/{tag}"), get(Json(index)));
        }
    }
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(address)
}
