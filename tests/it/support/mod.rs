pub mod bot;
pub mod chat;
pub mod clock;
pub mod cloud;
pub mod distribution;
pub mod folder;
pub mod forge;
pub mod helm;
pub mod image;
pub mod manifests;
pub mod registry;
pub mod served;
pub mod sigstore;
pub mod world;

use std::sync::LazyLock;

use axum::Router;
use axum::serve::ListenerExt;
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};

/// The name of the threads of [`RUNTIME`].
const SERVER_THREAD: &str = "stand-in";

/// Runs every server and client of the tests, which are themselves synchronous.
pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread().thread_name(SERVER_THREAD).enable_all().build().expect("a runtime")
});

/// Serves without Nagle's delay, in which client and server would both seem asleep to the clock.
pub async fn serve(listener: TcpListener, routes: Router) {
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    axum::serve(listener, routes).await.expect("serving");
}

fn digest_of(content: &[u8]) -> String {
    let hex: String = Sha256::digest(content).iter().map(|byte| format!("{byte:02x}")).collect();
    format!("sha256:{hex}")
}
