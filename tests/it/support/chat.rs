//! An incoming webhook of a chat.

use std::sync::{Arc, Mutex};

use axum::Json;
use axum::http::StatusCode;
use serde_json::Value;

use super::RUNTIME;

pub struct Chat {
    pub url: String,
    messages: Arc<Mutex<Vec<String>>>,
}

impl Chat {
    /// Any other path than that of `url` is not found.
    pub fn start() -> Self {
        let messages = Arc::<Mutex<Vec<_>>>::default();
        let received = messages.clone();
        let receive = move |Json(body): Json<Value>| async move {
            received.lock().unwrap().push(body["text"].as_str().unwrap().to_owned());
            StatusCode::OK
        };
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/s3cret", listener.local_addr().unwrap());
        let router = axum::Router::new().route("/s3cret", axum::routing::post(receive));
        RUNTIME.spawn(async { axum::serve(listener, router).await });
        Self { url, messages }
    }

    pub fn take(&self) -> String {
        std::mem::take(&mut *self.messages.lock().unwrap()).join("\n")
    }
}
