//! Accepts connections, and sees to it that they never use up the files that passes need.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

/// With the limit on a body, this bounds memory too.
const MAX_CONNECTIONS: usize = 64;
/// It also ends a connection that stays idle.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// When all are taken, one that is older than this makes room, so that a probe always gets in.
const GRACE: Duration = Duration::from_secs(1);
/// The same for one that has sent nothing.
const GRACE_IF_SILENT: Duration = Duration::from_millis(100);

/// Serves on a thread of its own, until the process ends. `router` learns the address that `listen` stands for.
pub fn spawn(listen: &str, router: impl FnOnce(SocketAddr) -> Router) -> io::Result<SocketAddr> {
    let listener = std::net::TcpListener::bind(listen)?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;
    let router = router(address);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let listener = {
        let _within = runtime.enter();
        TcpListener::from_std(listener)?
    };
    let thread = std::thread::Builder::new().name("http".to_owned());
    thread.spawn(move || runtime.block_on(accept(listener, router)))?;
    Ok(address)
}

async fn accept(mut listener: TcpListener, router: Router) {
    let mut open = VecDeque::<(Instant, Arc<AtomicBool>, JoinHandle<_>)>::new();
    loop {
        // axum's `accept` waits out the errors that pass.
        let (socket, _) = Listener::accept(&mut listener).await;
        loop {
            open.retain(|(.., task)| !task.is_finished());
            if open.len() < MAX_CONNECTIONS {
                break;
            }
            let grace = |has_sent: &AtomicBool| {
                if has_sent.load(Ordering::Relaxed) { GRACE } else { GRACE_IF_SILENT }
            };
            let overdue =
                open.iter().position(|(since, has_sent, _)| since.elapsed() >= grace(has_sent));
            match overdue.and_then(|position| open.remove(position)) {
                Some((.., oldest)) => oldest.abort(),
                None => tokio::time::sleep(GRACE / 100).await,
            }
        }
        let (router, has_sent) = (router.clone(), Arc::new(AtomicBool::new(false)));
        let noted = Arc::clone(&has_sent);
        let connection = async move {
            tokio::time::timeout(HEADER_TIMEOUT, socket.peek(&mut [0])).await.ok()?.ok()?;
            noted.store(true, Ordering::Relaxed);
            let connection = http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(HEADER_TIMEOUT)
                .serve_connection(TokioIo::new(socket), TowerToHyperService::new(router));
            connection.await.ok()
        };
        open.push_back((Instant::now(), has_sent, tokio::spawn(connection)));
    }
}
