//! Why a value is held, and why it is unknown. Code tests the variant, and people read its text.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! reasons {
    ($(#[$doc:meta])* $name:ident: $($variant:ident = $text:literal,)*) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($variant),* }

        impl $name {
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text),* }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.as_str())
            }
        }
    };
}

/// Each variant has a cause and a way out. `Catalog::skip_text` fills in `{policy}`, `{image}`,
/// `{automation}`, `{settings}` and a rule's `{terms}`.
macro_rules! reasons_with_remedies {
    ($(#[$doc:meta])* $name:ident: $($variant:ident = $cause:literal, $remedy:literal;)*) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($variant),* }

        impl $name {
            #[cfg(test)]
            const ALL: &[Self] = &[$(Self::$variant),*];

            /// The cause and the way out.
            pub fn templates(self) -> [&'static str; 2] {
                match self { $(Self::$variant => [$cause, $remedy]),* }
            }
        }
    };
}

reasons_with_remedies! {
    /// Why a value stays on purpose.
    HoldReason:
    UnacceptedTag =
        "`init` guessed the policy `{policy}` from another tag, and it does not accept this one",
        "run `imagebump init --write` to infer the policy again";
    Encrypted =
        "SOPS encrypted the file with this value of `{policy}`",
        "move the value to a file that is not encrypted";
    AutomationSuspended =
        "the automation `{automation}` is suspended",
        "remove its `suspend: true` to update `{policy}` again";
    PolicySuspended =
        "the policy `{policy}` or its ImageRepository is suspended",
        "remove `suspend: true` there to update it again";
    PolicyPerBase =
        "each base branch has its own policy `{policy}`",
        "`imagebump run --dry-run` shows the result on each branch";
    NoSuchPolicy =
        "there is no such policy as `{policy}`",
        "define it, or correct the marker";
    Uncovered =
        "no automation covers this value of `{policy}`",
        "add one, or widen one as the warning `uncovered-marker` says";
    Locked =
        "a Flux v1 annotation has locked or ignores `{policy}`",
        "remove that annotation to update it again";
    IgnoredPolicy =
        "`{settings}` ignores the policy `{policy}`",
        "take it out of `ignore.policies` to update it again";
    IgnoredPath =
        "`{settings}` ignores the path of this value of `{policy}`",
        "take it out of `ignore.paths` to update it again";
    IgnoredByRule =
        "`rules` ignores `{image}`{terms}",
        "remove that rule's `ignore` to update it again";
    UnknownScheme =
        "the tag of `{image}` follows no known scheme",
        "give it a marker and an ImagePolicy that says which tags follow";
    Prerelease =
        "the tag of `{image}` may be a prerelease, and which ones follow is for a person to say",
        "move it to a release by hand, or give it a marker and an ImagePolicy";
    CommitHash =
        "the tags of `{image}` differ only by a commit hash, which has no order",
        "put a build number or a time in its tags";
    MaybeDeclared =
        "Image Updater's settings may limit `{image}`, and cannot be followed",
        "`imagebump check` names their file; or set `argoCD: false`";
    OnlyInCluster =
        "Image Updater keeps the value of `{policy}` in the cluster, so the one in Git says nothing",
        "set its write-back method to `git`";
    DeploysNothing =
        "an edit of this value of `{policy}` would deploy nothing",
        "the warning `masked-value` says why";
    KeyNotInGit =
        "`imagesVerification` demands a signature for `{policy}`, and its key is in the cluster",
        "give the key in `verify`";
    MisfitMarker =
        "the marker of `{policy}` does not fit this value",
        "`imagebump check` shows the marker to write";
    ImageOnTagKey =
        "the marker of `{policy}` would replace a tag with a whole image",
        "add `:tag` to the marker";
    DigestWouldStay =
        "the digest beside this value of `{policy}` would not move with it",
        "give the digest a `:digest` marker, or remove it";
    TagWouldStay =
        "the tag beside this value of `{policy}` would not move with it",
        "give the tag a `:tag` marker";
    StrayDigest =
        "this digest of `{image}` is not that of its tag",
        "remove it, or set `digestReflectionPolicy: Always`";
    UnorderedTags =
        "the later tags of `{image}` differ only by a commit hash, which has no order",
        "choose one by hand, or wait for the next version";
    Gate =
        "a gate holds the update of `{image}`",
        "`imagebump explain` names the gate";
    Declined =
        "this version of `{image}` was declined or reverted",
        "tick Start over in its pull request";
    WindowClosed =
        "the `window` is closed for `{policy}`",
        "wait until it opens";
    NotOffered =
        "the pull request does not offer an update of `{policy}`",
        "a later pass will";
    NotAskedAbout =
        "`explain` was not asked about `{policy}`",
        "name it to see its result";
}

reasons_with_remedies! {
    /// What failed, so that a value may well be due.
    UnknownReason:
    PastBudget =
        "`{policy}` is not updated, because the repository is past its budget of work",
        "the error `build-limit` says what to make smaller";
    UnreadableFile =
        "the file with this value of `{policy}` cannot be read",
        "`imagebump check` names the file to repair";
    BrokenPolicy =
        "the policy `{policy}` is broken",
        "`imagebump check` names the file to repair";
    AmbiguousPolicy =
        "the policy `{policy}` has differing definitions",
        "`imagebump check` lists them";
    UnreadablePolicy =
        "the policy `{policy}` was not found, and may be in a file that cannot be read",
        "`imagebump check` names the file to repair";
    UnreadableCluster =
        "the automation of `{policy}` may be in a part of its cluster that cannot be read",
        "`imagebump check` names the file to repair";
    PolicyLabel =
        "a label of the policy `{policy}` is unknown",
        "`imagebump check` names the label";
    MaybeLeftoverAnnotation =
        "the annotations of `{policy}` may be leftovers, because a file that cannot be read seems \
         to hold an ImagePolicy",
        "repair that file, or set `fluxV1: true`";
    BrokenAnnotations =
        "the annotations of `{policy}` cannot be followed",
        "`imagebump check` names the file to repair";
    AmbiguousAnnotations =
        "the annotations of `{policy}` are ambiguous",
        "`imagebump check` lists them";
    NoCurrentValue =
        "Git does not show which version of `{image}` runs",
        "write that version into the file once";
    BrokenAutomation =
        "an automation that may cover `{policy}` is broken",
        "`imagebump check` names the file to repair";
    GateSetting =
        "the setting of a gate for `{policy}` is wrong",
        "`imagebump check` names the line";
    GateWithoutAutomation =
        "a `match` in the settings names no automation, and its gate may be meant for `{policy}`",
        "correct the `match` that the error `invalid-gate` names";
    PolicyFailed =
        "the tags of `{image}` could not be looked up",
        "run again";
    PartnerFailed =
        "`{policy}` moves only `together` with a policy that has failed",
        "repair that policy";
    GateFailed =
        "a gate could not check `{image}`",
        "run again";
    UnverifiedEdit =
        "the edit for `{policy}` could not be verified",
        "see the error `unsafe-edit`";
    UnverifiedPartnerEdit =
        "`{policy}` moves only `together` with a policy whose edit could not be verified",
        "see the error `unsafe-edit`";
}

reasons! {
    /// Why a tag has no build time. The memory stores the names of the variants.
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "camelCase")]
    NoBuildTime:
    Missing = "it has no creation time",
    Zero = "its creation time is zero, as in a reproducible build",
    Invalid = "its creation time is not a valid time",
    EmptyIndex = "its index has no image for any platform",
    Legacy = "its manifest has the obsolete schema 1",
    NoImage = "it is not a container image",
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_reason_names_the_policy_or_the_image() {
        let held = HoldReason::ALL.iter().map(|reason| reason.templates());
        for texts in held.chain(UnknownReason::ALL.iter().map(|reason| reason.templates())) {
            let text = texts.join("; ");
            assert!(text.contains("`{policy}`") || text.contains("`{image}`"), "{text}");
        }
    }
}
