//! Spends a registry's allowance of pulls with care. Docker Hub counts each GET of a manifest, for
//! all who share an address or an account, and a spent allowance takes hours to come back.

use std::collections::{BTreeSet, HashSet};
use std::hash::{BuildHasher, RandomState};

use parking_lot::Mutex;
use reqwest::{Method, StatusCode};
use url::Url;

use super::Registries;
use super::lookup::{Lookup, Want};
use super::transport::RegistryReply;
use crate::domain::types::diagnostic::{Problem, ProblemKind};
use crate::domain::types::image::{DOCKER_HUB, Image};

/// Some publishers' images are not counted. After so many in a row, the account has no limit.
const UNCOUNTED_IMAGES: usize = 3;
/// The most pulls that the gates of one update usually take.
const PULLS_PER_IMAGE: usize = 6;

/// What one pass knows of the allowance of one login.
pub struct PullAllowance {
    is_docker_hub: bool,
    state: Mutex<AllowanceState>,
    /// Counted pulls go one at a time, so that each knows what the last one left.
    turn: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct AllowanceState {
    /// The pulls that are left above half of the limit, once a reply has told.
    spare: Option<usize>,
    /// The methods that were refused with 429.
    refused: HashSet<Method>,
    /// The first repositories whose pulls were not counted.
    uncounted: HashSet<String>,
}

impl PullAllowance {
    pub fn new(is_docker_hub: bool) -> Self {
        Self { is_docker_hub, state: Mutex::default(), turn: tokio::sync::Mutex::default() }
    }

    /// How many more pulls may be made. `None` if the registry has told of no limit.
    pub fn spare(&self) -> Option<usize> {
        let state = self.state.lock();
        if state.refused.is_empty() { state.spare } else { Some(0) }
    }

    /// Whether asking for a manifest again in this pass is of no use.
    pub fn is_spent_by(&self, reply: &RegistryReply) -> bool {
        reply.is_spent() || (self.is_docker_hub && reply.status == StatusCode::TOO_MANY_REQUESTS)
    }

    fn may_be_limited(&self) -> bool {
        self.spare().is_some()
            || (self.is_docker_hub && self.state.lock().uncounted.len() < UNCOUNTED_IMAGES)
    }

    /// Whether to ask how much is left before pulling from the repository at `path`.
    fn is_unknown_for(&self, path: &str) -> bool {
        self.spare().is_none()
            && self.may_be_limited()
            && !self.state.lock().uncounted.contains(path)
    }

    /// Takes a pull for a GET. A HEAD is free.
    fn spend(&self, method: &Method) -> bool {
        if method == Method::HEAD {
            return !self.state.lock().refused.contains(method);
        }
        let is_spare = self.spare() != Some(0);
        let mut state = self.state.lock();
        state.spare = state.spare.map(|spare| spare.saturating_sub(1));
        is_spare
    }

    fn note(&self, method: &Method, path: &str, reply: &RegistryReply) {
        let mut state = self.state.lock();
        if self.is_spent_by(reply) {
            state.refused.insert(method.clone());
        } else if let Some(remaining) = reply.pulls("ratelimit-remaining") {
            let limit = reply.pulls("ratelimit-limit").unwrap_or(remaining);
            let spare = remaining.saturating_sub(limit.div_ceil(2));
            state.spare = Some(state.spare.map_or(spare, |known| known.min(spare)));
        } else if method == Method::GET && reply.status.is_success() {
            state.uncounted.insert(path.to_owned());
        }
    }

    /// Its words hold no count, so they stay the same from pass to pass.
    fn refusal(&self, host: &str) -> Problem {
        let cause = match self.state.lock().refused.is_empty() {
            true => format!("the other half of the allowance of pulls at {host} is left to others"),
            false => format!("{host} answered 429: the allowance of pulls is spent"),
        };
        let remedy = "wait for a later pass; to get more pulls, log in or use a mirror";
        Problem::new(cause, remedy).of_kind(ProblemKind::PullLimit)
    }
}

impl Lookup<'_> {
    /// Sends a GET or a HEAD for a manifest, as far as the allowance goes.
    pub async fn request_manifest(
        &self,
        method: Method,
        url: &Url,
        want: Want<'_>,
    ) -> Result<RegistryReply, Problem> {
        let allowance = &self.session.allowance;
        if method == Method::HEAD {
            return self.request_counted(method, url, want).await;
        }
        let turn = allowance.turn.lock().await;
        let _turn = allowance.may_be_limited().then_some(turn);
        if allowance.is_unknown_for(&self.path) {
            // Only its headers matter. If it fails, the GET says why.
            self.request_counted(Method::HEAD, url, want).await.ok();
        }
        self.request_counted(method, url, want).await
    }

    async fn request_counted(
        &self,
        method: Method,
        url: &Url,
        want: Want<'_>,
    ) -> Result<RegistryReply, Problem> {
        let allowance = &self.session.allowance;
        if !allowance.spend(&method) {
            return Err(allowance.refusal(&self.host()));
        }
        let is_final = |reply: &RegistryReply| allowance.is_spent_by(reply);
        let reply = self.request_until(method.clone(), url, want, is_final).await?;
        allowance.note(&method, &self.path, &reply);
        if is_final(&reply) { Err(allowance.refusal(&self.host())) } else { Ok(reply) }
    }
}

/// Chooses the images on Docker Hub that one plan checks next.
///
/// If all were checked at once, a small allowance would run out with each half done. The order is
/// drawn anew for each plan, so that images which cost pulls in every pass cannot starve others.
#[derive(Default)]
pub struct PullQueue {
    order: RandomState,
    has_started: bool,
}

impl PullQueue {
    /// Those of `images` that wait until the others are checked. At least one does not.
    pub async fn postponed(
        &mut self,
        registries: &Registries,
        images: BTreeSet<&Image>,
    ) -> BTreeSet<Image> {
        let mut counted = Vec::from_iter(images.into_iter().filter(|it| it.host == DOCKER_HUB));
        counted.sort_by_cached_key(|image| self.order.hash_one(image));
        let Some(first) = counted.first() else { return BTreeSet::new() };
        let spare = registries.session(first).await.ok().and_then(|it| it.allowance.spare());
        let at_once = match (spare, std::mem::replace(&mut self.has_started, true)) {
            // Its replies tell how much is left.
            (None, false) => 1,
            (None | Some(0), _) => counted.len(),
            (Some(spare), _) => (spare / PULLS_PER_IMAGE).max(1),
        };
        counted.into_iter().skip(at_once).cloned().collect()
    }
}
