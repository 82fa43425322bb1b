//! Works out the value that each target would have under a candidate.

use std::cmp::Ordering;

use super::TargetState;
use super::chosen_tag::ChosenTag;
use super::selection::Selection;
use crate::domain::catalog::{ResolvedPolicy, Role, Target};
use crate::domain::flux::DigestMode;
use crate::domain::gates::{Blocked, Facts, FailedLookup, Hold};
use crate::domain::policy::{Parts, RefPart, Rule, UpdateType};
use crate::domain::types::collections::grouped;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::image::{Image, is_digest, is_tag};
use crate::domain::types::reason::HoldReason;

/// For the targets that one policy has in the same automations.
pub struct ValueWriter<'a> {
    pub resolved: &'a ResolvedPolicy,
    pub choice: &'a ChosenTag,
    pub targets: Vec<&'a Target>,
    pub facts: &'a Facts,
    /// Whether a tag without a manifest is a hold, and no error.
    pub holds_missing: bool,
}

/// A candidate, and how the gates want it written.
pub struct WriteRequest<'a> {
    pub tag: &'a str,
    /// In place of the one that the registry has for the tag.
    pub digest: Option<&'a str>,
    /// A value that moves gets a digest.
    pub pins: bool,
    /// A value that keeps another tag keeps its digest too: no gate has seen a new target.
    pub is_strict: bool,
    /// Not even the policy's own choice may be a downgrade.
    pub never_back: bool,
    /// A pull request offers it already.
    pub is_offered: bool,
}

fn share_document(target: &Target, other: &Target) -> bool {
    target.location.file == other.location.file && target.value.document() == other.value.document()
}

fn share_map(target: &Target, other: &Target) -> bool {
    share_document(target, other) && target.value.parent() == other.value.parent()
}

impl<'a> ValueWriter<'a> {
    pub fn state(
        &self,
        target: &'a Target,
        request: &WriteRequest<'a>,
    ) -> Result<(TargetState, Selection), Blocked> {
        let (old, mut chosen, mut digest) = (target.parts(), None, None);
        let mut unchanged = TargetState::Current;
        // A new digest of the same tag is a routine update.
        if self.before_major() == Some(request.tag) {
            return Ok((unchanged, Selection::default()));
        }
        if target.part != RefPart::Name {
            let (current, takes) = (self.current_tag(target), self.takes(target, request)?);
            if !takes && request.is_strict {
                return Ok((TargetState::Current, Selection::new(current, old.digest)));
            }
            let tag = current.filter(|_| !takes).unwrap_or(request.tag);
            chosen = Some(tag);
            let keeps_image = || target.write.keep_image_name || self.keeps_image(target);
            let has_room = target.part == RefPart::Whole
                || (target.write.adds_digest && self.is_pinned_here(target));
            let reflects = has_room && self.resolved.digest != DigestMode::Never;
            let pins = request.pins
                && self.is_pinned_here(target)
                && (current != Some(tag) || !keeps_image());
            if reflects || pins || old.digest.is_some() {
                let stands = current == Some(tag) && self.resolved.digest != DigestMode::Always;
                let mut kept =
                    old.digest.filter(|digest| stands && is_digest(digest) && keeps_image());
                if kept.is_some_and(|kept| request.digest != Some(kept))
                    && self.manifest(&tag.replace('+', "_"))? != kept
                {
                    // Someone has changed the tag alone, or else the tag has moved since.
                    let recent = self.choice.recent(&self.resolved.policy).iter();
                    match Blocked::all(recent.map(|other| self.manifest(other)))?.contains(&kept) {
                        true => kept = None,
                        false => unchanged = TargetState::Held(HoldReason::StrayDigest),
                    }
                }
                digest = Some(kept.or(request.digest).map_or_else(|| self.digest(tag), Ok)?);
            }
        }
        let state = match self.written(target, chosen, digest) {
            value if value == target.value.text() => unchanged,
            new => {
                let downgrade =
                    old.downgrades_to(&Parts::of(target.part, &new), &self.resolved.policy);
                TargetState::Bump { new, downgrade }
            }
        };
        Ok((state, Selection::new(chosen, digest)))
    }

    /// The current tag, if these targets stand for a major update.
    pub fn before_major(&self) -> Option<&'a str> {
        let rule = self.resolved.policy.form().filter(|rule| rule.update == UpdateType::Major);
        rule.map(|rule| rule.tag.as_str())
    }

    fn written(&self, target: &Target, tag: Option<&str>, digest: Option<&str>) -> String {
        let (old, tag) = (target.parts(), tag.map(|tag| target.write.written_tag(tag)));
        let has_name = matches!(target.part, RefPart::Whole | RefPart::Name);
        let own = has_name.then_some(self.resolved.image_as_written.as_str());
        let name = if target.write.keep_image_name { old.name } else { own };
        let tag = tag.as_deref().filter(|_| target.part != RefPart::Digest);
        Parts { name, tag, digest, ..old }.to_string()
    }

    /// The warning for a value whose state is one of this module's holds.
    pub fn lasting(&self, target: &'a Target, state: &TargetState) -> Option<Diagnostic> {
        let problem = match *state {
            TargetState::Held(HoldReason::StrayDigest) => self.stray_digest(target),
            TargetState::Held(HoldReason::UnorderedTags) => Problem::new(
                format!(
                    "`{}:{}` and another tag differ only by a commit hash, which has no order",
                    self.resolved.image_as_written, self.choice.tag
                ),
                "choose one by hand, or wait for the next version",
            ),
            _ => return None,
        };
        Some(problem.at(Code::LastingHold, &target.location))
    }

    fn stray_digest(&self, target: &'a Target) -> Problem {
        let (image, tag) =
            (&self.resolved.image_as_written, self.current_tag(target).unwrap_or_default());
        let cause = format!(
            "this digest stays, but it is not that of `{image}:{tag}` or of any recent tag"
        );
        let remedy = "to take the tag's present digest, remove this one, or set `digestReflectionPolicy: Always`";
        Problem::new(cause, remedy)
    }

    /// The value for a tag whose digest is not known. For a digest, the tag stands in.
    pub fn unpinned(&self, target: &Target, tag: &str) -> String {
        self.written(target, Some(tag), (target.part == RefPart::Digest).then_some(tag))
    }

    /// Adds what the policy selects but none of its values holds. Only a message needs that digest,
    /// so a failed lookup stops nothing.
    pub fn complete(&self, selection: &mut Selection) -> Result<(), Blocked> {
        let tag = selection.tag.get_or_insert_with(|| self.choice.tag.clone());
        if selection.digest.is_none() && self.resolved.digest != DigestMode::Never {
            selection.digest =
                self.facts.manifest(&self.resolved.image, tag)?.clone().unwrap_or_default();
        }
        Ok(())
    }

    /// Whether a value of its own holds the digest for this tag. A digest goes with the nearest tags.
    pub fn has_digest_beside(&self, target: &Target) -> bool {
        let digests = || self.targets.iter().filter(|other| other.part == RefPart::Digest);
        let is_tag = |other: &Target| other.part == RefPart::Tag && other.write.role != Role::Label;
        let is_for = |digest: &&Target| match target.write.role {
            Role::Label => share_document(digest, target),
            _ => self.nearest(digest, is_tag).into_iter().any(|other| other.id == target.id),
        };
        target.part == RefPart::Tag
            && (digests().any(|other| share_map(other, target)) || digests().any(is_for))
    }

    /// Whether a digest belongs in this value. It does not in a label, nor in a tag that repeats
    /// what another value pins.
    fn is_pinned_here(&self, target: &Target) -> bool {
        let is_repeated = |other: &&Target| match target.write.role {
            Role::Remark => {
                share_document(other, target)
                    && other.part != RefPart::Name
                    && other.write.role == Role::Other
            }
            _ => other.part == RefPart::Whole && share_map(other, target),
        };
        target.part != RefPart::Tag
            || !(!target.write.has_room_for_digest()
                || target.write.role == Role::Label
                || self.has_digest_beside(target)
                || self.targets.iter().any(is_repeated))
    }

    /// Whether this value, once it moves, would pull whatever digest its tag has then.
    pub fn pulls_by_tag(&self, target: &Target, request: &WriteRequest<'a>) -> bool {
        let reflects = target.part == RefPart::Whole && self.resolved.digest != DigestMode::Never;
        let gets_digest = reflects || request.pins || target.parts().digest.is_some();
        self.cannot_pin(target) || (!gets_digest && self.is_pinned_here(target))
    }

    /// The tags and digests that are pulled under this name.
    pub fn partners(&self, name: &Target) -> Vec<&'a Target> {
        self.nearest(name, |other| {
            matches!(other.part, RefPart::Tag | RefPart::Digest) && other.write.role != Role::Label
        })
    }

    /// Whether this is a name with no tag or digest in its document.
    pub fn is_lone_name(&self, target: &Target) -> bool {
        target.part == RefPart::Name
            && !self.partners(target).iter().any(|other| share_document(other, target))
    }

    pub fn cannot_pin(&self, target: &Target) -> bool {
        !target.write.has_room_for_digest() && !self.has_digest_beside(target)
    }

    /// The tag in Git: the value's own, or for a digest the one that stands beside it.
    pub fn current_tag(&self, target: &'a Target) -> Option<&'a str> {
        if target.part != RefPart::Digest {
            return target.parts().tag;
        }
        let beside = self
            .nearest(target, |other| other.parts().tag.is_some() && other.parts().digest.is_none());
        let beside: Vec<_> = beside.into_iter().map(Target::parts).collect();
        let first = beside.first()?.tag;
        first.filter(|_| beside.iter().all(|other| other.tag == first))
    }

    /// The names that Git gives this value's image.
    fn names(&self, target: &'a Target) -> Vec<&'a str> {
        let named = || self.nearest(target, |other| other.parts().name.is_some()).into_iter();
        let own = target.parts().name;
        own.map_or_else(
            || named().filter_map(|other| other.parts().name).collect(),
            |name| vec![name],
        )
    }

    /// Whether the image that Git names for this value is the policy's.
    pub fn keeps_image(&self, target: &'a Target) -> bool {
        let mut names = self.names(target).into_iter();
        names.all(|name| Image::parse(name).as_ref() == Ok(&self.resolved.image))
    }

    /// Where to look for what this value pulls today. No other registry than the policy's is asked.
    pub fn current_image(&self, target: &'a Target) -> Image {
        let names = if target.write.keep_image_name { Vec::new() } else { self.names(target) };
        let mut images = names.into_iter().filter_map(|name| Image::parse(name).ok());
        let named = images.find(|image| image.host == self.resolved.image.host);
        named.unwrap_or_else(|| self.resolved.image.clone())
    }

    /// The values that fit, from the narrowest circle around a target that has any: its map, its
    /// document, its file, its automation. A whole reference in another file stands for itself.
    fn nearest(&self, target: &Target, fits: impl Fn(&Target) -> bool) -> Vec<&'a Target> {
        let closeness = |other: &Target| {
            let file = other.location.file == target.location.file;
            let document = file && other.value.document() == target.value.document();
            (document && other.value.parent() == target.value.parent(), document, file)
        };
        let targets = self
            .targets
            .iter()
            .filter(|other| {
                other.part != RefPart::Whole || other.location.file == target.location.file
            })
            .filter(|other| fits(other));
        let closest =
            grouped(targets, |other| closeness(other)).pop_last().map(|(_, targets)| targets);
        closest.unwrap_or_default().into_iter().copied().collect()
    }

    /// How the tag in Git compares with another.
    pub fn order(&self, target: &'a Target, tag: &str) -> Option<Ordering> {
        self.resolved.policy.compare(&self.current_tag(target)?.replace('+', "_"), tag)
    }

    /// Whether a policy that `init` guessed could only choose this tag among commit hashes.
    pub fn is_unordered(&self, target: &'a Target, tag: &str) -> bool {
        let (policy, current) = (&self.resolved.policy, self.current_tag(target).unwrap_or(tag));
        self.resolved.is_guessed
            && current != tag
            && (policy.has_rival(tag, &[current.to_owned()])
                || policy.has_rival(tag, &self.choice.listed))
    }

    /// Whether a followed value has a tag from which a listed one differs only by a commit hash.
    pub fn has_rival(&self, target: &'a Target) -> bool {
        let policy = &self.resolved.policy;
        let has_rival = |tag| policy.has_rival(tag, &self.choice.listed);
        policy.form().is_some() && self.current_tag(target).is_some_and(has_rival)
    }

    /// Whether a value gets the candidate's tag, rather than keeping its own. It goes back only to
    /// the policy's own choice.
    pub fn takes(&self, target: &'a Target, request: &WriteRequest<'a>) -> Result<bool, Blocked> {
        let (policy, chosen) = (&self.resolved.policy, self.choice.tag.as_str());
        // Where the value has no place in the order, any other candidate may be a step back. An
        // offer counts only if it cannot have been made for another value.
        let is_safe = || {
            let is_for =
                |other: &&'a Target| self.order(other, request.tag).is_some_and(Ordering::is_le);
            request.tag == chosen || (request.is_offered && !self.targets.iter().any(is_for))
        };
        let Some(current) = self.current_tag(target) else { return Ok(is_safe()) };
        // A chart's version has `+` where its tag has `_`.
        let stored = current.replace('+', "_");
        if current == request.tag || stored == request.tag {
            return Ok(true);
        }
        // One build under two names is no reason to change the name.
        let is_twin = self.order(target, request.tag).is_some_and(Ordering::is_eq);
        if (is_twin && matches!(policy.rule, Rule::Newest(_)))
            || self.is_unordered(target, request.tag)
        {
            return Ok(false);
        }
        if !policy.is_downgrade(&stored, chosen) {
            let is_newer = || self.order(target, request.tag).map_or_else(is_safe, Ordering::is_lt);
            return Ok(request.tag == chosen || is_newer());
        } else if request.tag != chosen {
            return Ok(false);
        }
        // A listing can trail a push. Before going back from a tag that it lacks, ask for that tag.
        let is_unlisted =
            is_tag(&stored) && policy.accepts(&stored) && !self.choice.listed.contains(&stored);
        Ok(!(request.never_back || (is_unlisted && self.manifest(&stored)?.is_some())))
    }

    pub fn digest(&self, tag: &str) -> Result<&'a str, Blocked> {
        match self.manifest(tag)? {
            Some(digest) => Ok(digest),
            None if self.holds_missing => Err(Hold::no_manifest(tag).into()),
            None => Err(self.failure(
                tag,
                Problem::new(
                    "the registry lists the tag but has no manifest for it",
                    "push the image again, or exclude the tag in `exclusionList`",
                ),
            )),
        }
    }

    pub fn manifest(&self, tag: &str) -> Result<Option<&'a str>, Blocked> {
        let answer = self.facts.manifest(&self.resolved.image, tag)?.as_ref();
        answer.map(Option::as_deref).map_err(|problem| self.failure(tag, problem.clone()))
    }

    fn failure(&self, tag: &str, problem: Problem) -> Blocked {
        let subject = format!(
            "cannot look up `{}:{tag}` for {}",
            self.resolved.image_as_written,
            self.resolved.title()
        );
        Blocked::Failed(
            FailedLookup::Policy,
            problem.about(subject).at(Code::Registry, &self.resolved.location),
        )
    }
}
