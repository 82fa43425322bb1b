//! `promoteFrom` and `soak`.

pub mod history;

use std::cmp::Ordering;
use std::collections::BTreeSet;

use jiff::Timestamp;

pub use history::DeploymentHistory;
use history::{DeployedSince, Moment};

use super::facts::Blocked;
use super::{Gate, Gates, shown};
use crate::domain::types::id::{AutomationId};
use crate::domain::plan::{DeployedImage, DeployedImages};
use crate::domain::settings::HumanDuration;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::text::shorten;

/// Where an automation gets its values from.
#[derive(Debug)]
pub struct Promotion {
    /// As the settings name it.
    pub source: String,
    /// Its index, if the catalog has it.
    pub automation: Option<AutomationId>,
    /// The source's update path and base branch.
    pub path: String,
    pub base: Option<String>,
    pub soak: Option<HumanDuration>,
    pub supply: PromotionSource,
}

#[derive(Debug)]
pub enum PromotionSource {
    Known(DeployedImages),
    /// On a branch that has not been read.
    Elsewhere,
    Failed(Diagnostic),
}

impl<'a> Gates<'a> {
    /// The digest that the sources have for this tag, if they pin one. `needs_tag` is false for
    /// values that are all digests.
    pub fn check_promotion(&self, tag: &str, needs_tag: bool) -> Result<Option<&'a str>, Blocked> {
        let mut digest = None;
        for &(automation, promotion) in &self.promotions {
            let own = self.promoted(automation, promotion, tag, needs_tag)?.digest.as_deref();
            if own.zip(digest).is_some_and(|(own, other)| own != other) {
                let reason =
                    format!("the sources of `promoteFrom` have different digests of {tag}");
                return Gate::Promotion.holds(reason);
            }
            digest = digest.or(own);
        }
        Ok(digest)
    }

    /// For a new digest under the same tag, which no source pins: Git cannot tell its time there.
    pub fn check_unpinned_soak(&self, tag: &str) -> Result<(), Blocked> {
        match self.promotions.iter().find(|(_, one)| one.soak.is_some()) {
            Some((_, Promotion { source, .. })) => Gate::UnknownAge.holds(format!(
                "{tag} has a new digest, which cannot `soak` because `{source}` does not pin it"
            )),
            None => Ok(()),
        }
    }

    fn promoted(
        &self,
        automation: AutomationId,
        promotion: &'a Promotion,
        tag: &str,
        needs_tag: bool,
    ) -> Result<&'a DeployedImage, Blocked> {
        let (stock, source) = (promotion.stock()?, &promotion.source);
        let is_own = |one: &&DeployedImage| one.image == self.bound.image;
        let fits = |one: &&DeployedImage| {
            is_own(one) && one.tag.as_deref().map_or(!needs_tag, |own| own == tag.replace('+', "_"))
        };
        let mut soaking = None;
        // Beside a pinned value, a bare tag vouches for no other digest.
        let is_pinned = |one: &DeployedImage| one.digest.is_some();
        let pins = stock.holdings.iter().filter(fits).any(is_pinned);
        for holding in
            stock.holdings.iter().rev().filter(fits).filter(|one| !pins || is_pinned(one))
        {
            let Some(soak) = self.soak_for(promotion, tag, holding) else { return Ok(holding) };
            let history = self.history(automation, source)?;
            let stays = history.into_iter().flat_map(|all| all.stays(|one| one == holding));
            let lasting = stays.filter(|(_, stay)| stay.end.is_none());
            let since =
                Blocked::all(lasting.map(|(_, stay)| self.landed(automation, &stay.start)))?;
            let due = since.into_iter().min().and_then(|at| at.saturating_add(soak.length).ok());
            soaking.get_or_insert(match due {
                Some(due) if due <= self.facts.now => return Ok(holding),
                Some(due) => {
                    format!("{tag} must `soak` ({soak}) in `{source}` until {}", shown(due))
                }
                None => format!("no commit shows since when `{source}` has {tag}, as `soak` needs"),
            });
        }
        let tags: BTreeSet<_> =
            stock.holdings.iter().filter(is_own).map(|one| one.tag.as_deref()).collect();
        if let Some(file) =
            stock.unread.as_ref().or(stock.unresolved.as_ref().filter(|_| tags.is_empty()))
        {
            let cause = format!("what `{source}` has is not known, because of a fault in `{file}`");
            let problem = Problem::new(cause, "repair it; nothing new is promoted meanwhile");
            return Err(Blocked::Unsure(problem.at(Code::InvalidGate, &self.bound.place)));
        }
        // What has soaked, or is on offer, stays so when the source moves on.
        let is_ahead = |own: &Option<&str>| self.rank(*own, tag).is_some_and(Ordering::is_ge);
        if (promotion.soak.is_some() || self.is_offered(tag))
            && tags.iter().any(is_ahead)
            && let Some(history) = self.history(automation, source)?
        {
            let stays = history.stays(|one| fits(&one));
            let pins = pins || stays.iter().any(|(one, _)| is_pinned(one));
            for (holding, stay) in stays.into_iter().filter(|(one, _)| !pins || is_pinned(one)) {
                if self.still_counts((automation, promotion), history, tag, (holding, stay))? {
                    return Ok(holding);
                }
            }
        }
        let listed = shorten(&Vec::from_iter(tags.iter().flatten().copied()).join(", "), 200);
        match soaking {
            Some(reason) => Gate::Soak.holds(reason),
            None if listed.is_empty() => Gate::Promotion.holds(format!(
                "{tag} waits for `promoteFrom`: `{source}` has no tag of `{}`",
                self.bound.spelling
            )),
            None => Gate::Promotion
                .holds(format!("{tag} waits for `promoteFrom`: `{source}` has {listed}")),
        }
    }

    fn offers(&self, tag: &str, holding: &DeployedImage) -> bool {
        let digest = holding.digest.as_deref();
        self.receipts(tag).any(|receipt| digest.is_none() || receipt.is_for(digest))
    }

    /// `None` if there is none, or a receipt says that it is over.
    fn soak_for(
        &self,
        promotion: &'a Promotion,
        tag: &str,
        one: &DeployedImage,
    ) -> Option<&'a HumanDuration> {
        promotion.soak.as_ref().filter(|_| !(self.believes_receipts() && self.offers(tag, one)))
    }

    /// Where a tag of the source stands against the candidate. A bare digest stands level.
    fn rank(&self, own: Option<&str>, tag: &str) -> Option<Ordering> {
        match own {
            Some(own) if own != tag => self.bound.policy.place(own, tag),
            _ => Some(Ordering::Equal),
        }
    }

    /// Whether a stay that is over was long enough, and the source has only gone forward since.
    fn still_counts(
        &self,
        (automation, promotion): (AutomationId, &'a Promotion),
        history: &DeploymentHistory,
        tag: &str,
        (holding, stay): (&DeployedImage, &DeployedSince),
    ) -> Result<bool, Blocked> {
        let Some(end) = &stay.end else { return Ok(false) };
        let soak = self.soak_for(promotion, tag, holding).map(|soak| soak.length);
        let longest = stay.ended_by.unwrap_or(self.facts.now).duration_since(stay.start.time);
        if (promotion.soak.is_none() && !self.offers(tag, holding))
            || soak.is_some_and(|soak| longest < soak)
            || self.pinned.iter().any(|digest| history.got_later(digest, stay))
            || history.went_back((holding, stay), |one| self.rank(one.tag.as_deref(), tag))
        {
            return Ok(false);
        }
        let Some(soak) = soak else { return Ok(true) };
        let times = Blocked::all([&stay.start, end].map(|moment| self.landed(automation, moment)))?;
        Ok(times[1].duration_since(times[0]) >= soak)
    }

    /// When a commit came to the source's branch.
    fn landed(&self, automation: AutomationId, moment: &Moment) -> Result<Timestamp, Blocked> {
        let merged = self.facts.merged(automation, &moment.commit)?.clone();
        let merged = merged.map_err(|problem| Blocked::Unsure(problem.general(Code::Forge)))?;
        Ok(merged.map_or(moment.time, |merged| merged.max(moment.time)))
    }

    fn history(
        &self,
        automation: AutomationId,
        source: &str,
    ) -> Result<Option<&'a DeploymentHistory>, Blocked> {
        self.facts.history(automation)?.as_ref().map(Option::as_ref).map_err(|problem| {
            let subject = format!("cannot read the history of `{source}`");
            Blocked::Unsure(problem.clone().about(subject).general(Code::Git))
        })
    }
}

impl Promotion {
    fn stock(&self) -> Result<&DeployedImages, Blocked> {
        match &self.supply {
            PromotionSource::Known(stock) => Ok(stock),
            PromotionSource::Failed(error) => Err(Blocked::Unsure(error.clone())),
            PromotionSource::Elsewhere => Gate::Promotion.holds(format!(
                "`promoteFrom` names `{}`, which is on another branch; `run --dry-run` reads both",
                self.source
            )),
        }
    }
}
