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

reasons! {
    /// Why a value stays on purpose.
    HoldReason:
    UnacceptedTag = "the policy that `init` guessed does not accept its tag",
    Encrypted = "SOPS encrypted the file",
    AutomationSuspended = "the automation is suspended",
    PolicySuspended = "the policy or its repository is suspended",
    PolicyPerBase = "each base branch has its own policy",
    NoSuchPolicy = "there is no such policy",
    Uncovered = "no automation covers it",
    Locked = "the object is locked or ignored",
    IgnoredPolicy = "`.imagebump.yaml` ignores the policy",
    IgnoredPath = "`.imagebump.yaml` ignores the path",
    MisfitMarker = "its marker does not fit it",
    ImageOnTagKey = "a whole image would replace a tag",
    DigestWouldStay = "a digest beside it would not move",
    TagWouldStay = "a tag beside it would not move",
    StrayDigest = "its digest is not that of its tag",
    UnorderedTags = "its later tags differ only by a commit hash",
    Gate = "a gate holds it",
    Declined = "it was declined or reverted",
    WindowClosed = "the `window` is closed",
    NotOffered = "it is not on offer",
    NotAskedAbout = "`explain` is not asked about it",
}

reasons! {
    /// What failed, so that a value may well be due.
    UnknownReason:
    PastBudget = "the repository is past its budget of work",
    UnreadableFile = "its file cannot be read",
    BrokenPolicy = "the policy is broken",
    AmbiguousPolicy = "the policy has differing definitions",
    UnreadablePolicy = "the policy may be in a file that cannot be read",
    UnreadableCluster = "part of its automation's cluster cannot be read",
    PolicyLabel = "a label of the policy is unknown",
    MaybeLeftoverAnnotation = "the repository may have ImagePolicies, and `fluxV1` is not set",
    BrokenAnnotations = "its annotations cannot be followed",
    AmbiguousAnnotations = "its annotations differ",
    BrokenAutomation = "an automation that may cover it is broken",
    GateSetting = "a gate's setting is wrong",
    GateWithoutAutomation = "a gate's `match` names no automation",
    PolicyFailed = "the policy gave no result",
    PartnerFailed = "a policy of its `together` gave no result",
    GateFailed = "a gate could not be checked",
    UnverifiedEdit = "the edit could not be verified",
    UnverifiedPartnerEdit = "an edit of its `together` could not be verified",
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
