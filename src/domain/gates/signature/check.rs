//! Looks for a statement by one of the signers that a settings file accepts, and says why not.

use super::identity::KeylessIdentity;
use super::keyless::{Certificates, Certified, Rejection};
use super::setting::{Signer, SignerKind};
use super::statement::{StatementKind, vouches};
use crate::domain::gates::facts::{Blocked, Facts};
use crate::domain::gates::hold::{Hold, HoldKind};
use crate::domain::gates::receipt::Receipt;
use crate::domain::gates::types::Candidate;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::registry::Signature;
use crate::domain::types::text::{printable, shorten};

pub const UNSIGNED: HoldKind =
    HoldKind::lasting("verify", "have the image signed, or correct `verify` or the markers");
const UNKNOWN_AUTHORITY: HoldKind = HoldKind::lasting(
    "unknown authority",
    "if the authority is new or your own, give its trusted root with `--trusted-root` or the \
     operator's `trustedRoot`",
);
const MAX_NAME: usize = 200;

/// Who has vouched for a digest.
#[derive(Clone, Debug, PartialEq)]
pub enum VerifiedBy {
    /// A key's file; `None` for a key that stands in the settings.
    Key(Option<String>),
    Certificate(Box<Certified>),
}

impl VerifiedBy {
    /// What `explain` says of the tag.
    pub fn note(&self, tag: &str) -> String {
        match self {
            Self::Key(_) => format!("{tag} is signed by a key of `verify`"),
            Self::Certificate(signed) => format!("{tag} {}", described(signed)),
        }
    }
}

fn described(signed: &Certified) -> String {
    let name = |text: &str| format!("`{}`", printable(&shorten(text, MAX_NAME)).replace('`', "'"));
    let verb = match signed.kind {
        StatementKind::Signature => "is signed",
        StatementKind::Provenance => "has provenance signed",
    };
    let run = signed.repository.as_deref().map(|url| format!(" in a run of {}", name(url)));
    let (subject, issuer) = (name(&signed.subject), name(&signed.issuer));
    format!("{verb} by {subject}{} (issuer {issuer})", run.unwrap_or_default())
}

/// What was found that did not do.
#[derive(Default)]
struct Misses<'f> {
    problem: Option<&'f Problem>,
    /// There are signatures, but none by a key.
    has_signatures: bool,
    rejection: Option<Rejection>,
    /// A good statement by somebody else.
    stranger: Option<&'f Certified>,
    /// The host of a forge that may have attestations, but whose API the operator has not named.
    unasked: Option<&'f str>,
}

pub struct SignerCheck<'a> {
    /// One of them must have signed.
    pub signers: &'a [&'a Signer],
    pub candidate: &'a Candidate<'a>,
    pub digest: &'a str,
    pub facts: &'a Facts,
}

impl<'a> SignerCheck<'a> {
    /// Who has signed, and for a key where. A forge is asked only if the registry has nothing that
    /// passes.
    pub fn run(&self) -> Result<(VerifiedBy, Option<Signature>), Blocked> {
        let Self { candidate, digest, facts, .. } = *self;
        let mut misses = Misses::default();
        if let Some((key, location)) = self.by_key(&mut misses)? {
            return Ok((key, Some(location)));
        }
        for identity in self.identities() {
            let all = facts.certificates(candidate.policy.image, digest)?;
            if let Some(signer) = accepted(identity, all, &mut misses) {
                return Ok((signer, None));
            }
        }
        for identity in self.identities() {
            let Some(repository) = &identity.repository else { continue };
            let Some(all) = facts.attestations(repository, digest)? else {
                misses.unasked = repository.split('/').next();
                continue;
            };
            if let Some(signer) = accepted(identity, all, &mut misses) {
                return Ok((signer, None));
            }
        }
        Err(misses.problem.map_or_else(|| self.hold(&misses).into(), |why| candidate.failure(why)))
    }

    fn identities(&self) -> impl Iterator<Item = &'a KeylessIdentity> {
        self.signers.iter().filter_map(|signer| match &signer.kind {
            SignerKind::Identity(identity) => Some(identity),
            SignerKind::Keys { .. } => None,
        })
    }

    /// Anyone may have written a receipt, so it only says where to look first.
    fn by_key(&self, misses: &mut Misses<'a>) -> Result<Option<(VerifiedBy, Signature)>, Blocked> {
        let Self { signers, candidate, digest, facts } = *self;
        let keys = Vec::from_iter(signers.iter().filter_map(|signer| match &signer.kind {
            SignerKind::Keys { keys, file } => Some((keys, file)),
            SignerKind::Identity(_) => None,
        }));
        if keys.is_empty() {
            return Ok(None);
        }
        let known = candidate.receipt().map(Receipt::proofs).unwrap_or_default();
        for only in known.iter().map(Some).chain([None]) {
            let all = facts.signatures(candidate.policy.image, digest, only)?;
            let found = all.found.iter().find_map(|statement| {
                let (_, file) = keys.iter().find(|(keys, _)| vouches(statement, keys, digest))?;
                Some((VerifiedBy::Key(Option::clone(file)), statement.location.clone()?))
            });
            if found.is_some() {
                return Ok(found);
            }
            (misses.problem, misses.has_signatures) = (all.problem.as_ref(), !all.found.is_empty());
        }
        Ok(None)
    }

    fn hold(&self, misses: &Misses<'_>) -> Hold {
        let tag = self.candidate.tag;
        let is_keyless = self.identities().next().is_some();
        UNSIGNED.because(match (misses.rejection, misses.stranger) {
            (Some(Rejection::UnknownAuthority(which)), _) => {
                return UNKNOWN_AUTHORITY.because(format!(
                    "{tag} is signed under an unknown authority: the trusted root lacks its {which}"
                ));
            }
            (Some(Rejection::Invalid(why)), _) => format!("{tag} has a bad signature: {why}"),
            (None, Some(signed)) => {
                format!("{tag} {}, which `verify` does not accept", described(signed))
            }
            _ if misses.has_signatures => {
                format!("no signature of {tag} is valid for a key of `verify`")
            }
            _ if !is_keyless => format!("{tag} has no cosign signature, which `verify` demands"),
            _ => {
                let unasked = misses.unasked.map(|host| {
                    format!("; only the registry was asked, as the operator's `attestationApis` lacks `{host}`")
                });
                let unasked = unasked.unwrap_or_default();
                format!("{tag} has no keyless signature or provenance, which `verify` demands{unasked}")
            }
        })
    }
}

/// The earliest statement for the identity, so that signing again changes no text.
fn accepted<'f>(
    identity: &KeylessIdentity,
    all: &'f Certificates,
    misses: &mut Misses<'f>,
) -> Option<VerifiedBy> {
    let valid = || all.verdicts.iter().flatten();
    let rejections = all.verdicts.iter().filter_map(|verdict| verdict.as_ref().err().copied());
    misses.problem = misses.problem.or(all.problem.as_ref());
    misses.rejection = rejections.chain(misses.rejection).min();
    misses.stranger = misses.stranger.or(valid().min_by_key(|signed| signed.time));
    let earliest =
        valid().filter(|signed| identity.accepts(signed)).min_by_key(|signed| signed.time);
    earliest.map(|signed| VerifiedBy::Certificate(signed.clone().into()))
}
