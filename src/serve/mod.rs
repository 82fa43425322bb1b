//! The process that stays up: passes on a schedule and on webhooks, and a page about them.
//!
//! Passes run on the main thread. HTTP has a thread of its own, so that a large repository never
//! delays a probe. The two share a [`ServerState`].

mod batch;
mod hooks;
mod metrics;
mod packed;
mod page;
mod registry_webhooks;
mod routes;
mod scheduler;
mod server;
mod signals;
mod state;
mod status;
mod subscriptions;
mod webhook_auth;

use std::env;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;

use signals::{Signal, Signals};
use state::{ServerState, SharedState};

use crate::config::{OperatorSettings, RepoConfig, Service};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::sync::{RepoLimiter, Shard, wait_for_writes};
use crate::sys::log::log;
use crate::sys::process;
use crate::versions::oci::Routes;

/// The clock may be set, or the machine suspended, while the loop sleeps.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

/// Each look at the schedule visits every job, so one is not made for each pass that ends.
const SHORTEST_SLEEP: Duration = Duration::from_millis(25);

/// What the command line says.
pub struct ServeOptions {
    pub config: PathBuf,
    pub mirrors: Vec<String>,
    pub insecure: Vec<String>,
    pub trusted_root: Option<PathBuf>,
    pub cache_dir: Option<PathBuf>,
    pub shard: Option<Shard>,
    pub dry_run: bool,
}

/// Settings that have passed every check.
struct Setup {
    entries: Vec<RepoConfig>,
    routes: Routes,
    service: Service,
    concurrency: Option<std::num::NonZeroU8>,
}

impl ServeOptions {
    /// Until it is told to stop. An error is a failure to start.
    pub async fn run(&self) -> Result<(), Diagnostic> {
        let mut signals = Signals::new().map_err(|error| {
            let cause = format!("cannot listen for signals: {error}");
            Problem::new(cause, "raise the limit on open files").general(Code::Settings)
        })?;
        process::keep_signals_from_children();
        let setup = self.load()?;
        let limiter = RepoLimiter::new(setup.concurrency);
        let shared = Arc::new(SharedState::new(ServerState::new(
            setup,
            self.shard,
            self.dry_run,
            Timestamp::now(),
        )));
        routes::start(&shared)?;
        let mut batches = FuturesUnordered::new();
        loop {
            let now = Timestamp::now();
            let (due, next) = shared.lock().take_due(now);
            if !due.is_empty() {
                batches.push(batch::run(self, &shared, limiter.clone(), due));
            }
            let until = |next: Timestamp| next.duration_since(now).try_into().unwrap_or_default();
            let pause = next.map_or(LONGEST_SLEEP, until);
            tokio::select! {
                Some(()) = batches.next() => {}
                () = tokio::time::sleep(SHORTEST_SLEEP).then(|()| shared.changed.notified()) => {}
                () = tokio::time::sleep(pause.min(LONGEST_SLEEP)) => {}
                signal = signals.next() => match signal {
                    Signal::Reload => self.reload(&shared, &limiter),
                    Signal::Stop => break,
                },
            }
        }
        tracing::info!("stopping once the writes in hand are done");
        shared.lock().is_stopping = true;
        // Passes go on until no write is under way, or until a second signal to stop.
        let mut writes_done = pin!(wait_for_writes());
        let _no_more_writes = loop {
            tokio::select! {
                biased;
                guard = &mut writes_done => break Some(guard),
                Some(()) = batches.next() => {}
                signal = signals.next() => if signal == Signal::Stop {
                    break None;
                },
            }
        };
        drop(batches);
        // Each repository's thread ends its child processes. One that is computing does so later.
        tokio::select! {
            () = limiter.wait_for_threads() => {}
            () = async { while signals.next().await != Signal::Stop {} } => {}
        }
        tracing::info!("stopped");
        Ok(())
    }

    fn load(&self) -> Result<Setup, Diagnostic> {
        let settings =
            OperatorSettings::load(&self.config)?.with_trusted_root(self.trusted_root.as_deref());
        let variable = |name: &str| env::var(name).ok();
        Ok(Setup {
            routes: settings.routes(&self.mirrors, &self.insecure)?,
            entries: settings.repositories(variable)?,
            service: settings.service(variable)?,
            concurrency: settings.concurrency,
        })
    }

    fn reload(&self, shared: &SharedState, limiter: &RepoLimiter) {
        let listen = shared.lock().setup.service.listen.clone();
        let loaded = self.load().and_then(|setup| {
            // The other settings may be safe only at the new address: no status token, for example.
            if setup.service.listen != listen {
                let remedy = "restart the bot, or change it back";
                return Err(Problem::new("`listen` has changed", remedy).general(Code::Settings));
            }
            Ok(setup)
        });
        let mut state = shared.lock();
        state.metrics.count_reload(loaded.is_ok());
        match loaded {
            Ok(setup) => {
                limiter.resize(setup.concurrency);
                state.reload(setup, Timestamp::now());
                tracing::info!("reloaded the settings");
            }
            Err(error) => {
                log(&error);
                tracing::error!("keeping the settings from before");
                state.refused_settings = Some(error);
            }
        }
    }
}
