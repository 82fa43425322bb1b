//! Ways for a test to come between the bot and the forge.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures::stream;

use super::Forge;
use super::stand_in::PERSON;
use super::wire::{Reply, Request};

const FATE: &str = "x-fate";

/// It answers in the forge's place, or leaves the request to it.
pub type Meddler = Arc<dyn Fn(&Attempt) -> Option<Reply> + Send + Sync>;

pub struct Attempt<'a> {
    pub request: &'a Request,
    /// Lets the forge carry it out.
    pub serve: &'a dyn Fn() -> Reply,
}

/// When the matching requests came.
#[derive(Clone, Default)]
pub struct Arrivals(Arc<Mutex<Vec<Instant>>>);

impl Arrivals {
    pub fn times(&self) -> Vec<Instant> {
        self.0.lock().unwrap().clone()
    }

    pub fn count(&self) -> usize {
        self.times().len()
    }
}

impl Reply {
    /// The connection breaks.
    pub fn cut() -> Reply {
        Reply::new(200, "").with(FATE, "cut")
    }

    /// Nothing ever comes.
    pub fn silence() -> Reply {
        Reply::new(200, "").with(FATE, "silence")
    }

    pub(super) async fn deliver(self) -> Response {
        match self.headers.get(FATE).map(|fate| fate.as_bytes()) {
            Some(b"cut") => {
                let broken = stream::iter([Err::<String, _>(std::io::Error::other("cut"))]);
                Body::from_stream(broken).into_response()
            }
            Some(_) => std::future::pending().await,
            None => (self.status, self.headers, self.body).into_response(),
        }
    }
}

impl Forge {
    /// Gives the bot's first `times` matching requests to `answer`, and notes all that match.
    pub fn meddle(
        &self,
        (method, path_contains): (&str, &str),
        times: usize,
        answer: impl Fn(&Attempt) -> Reply + Send + Sync + 'static,
    ) -> Arrivals {
        let arrivals = Arrivals::default();
        let noted = arrivals.clone();
        let meddler = move |attempt: &Attempt| {
            noted.0.lock().unwrap().push(Instant::now());
            (noted.count() <= times).then(|| answer(attempt))
        };
        self.front.meddle(method, path_contains, Arc::new(meddler));
        arrivals
    }

    /// Gives a stand-in a past: merged pull requests like number `like`, or else of the person's.
    pub fn add_merged(&self, like: Option<u64>, heads: impl Iterator<Item = String>) {
        self.stand_in().with_repository(|repository| match like {
            Some(number) => {
                let pull = repository.pull(number).clone();
                repository.add_merged(pull.author, heads, &pull.body);
            }
            None => repository.add_merged(PERSON, heads, ""),
        });
    }

    pub fn watch(&self, route: (&str, &str)) -> Arrivals {
        self.meddle(route, 0, |attempt| (attempt.serve)())
    }
}
