//! What went wrong, where, and what to do about it.
//!
//! A diagnostic is a value: a pass collects it and goes on with the rest of its work.

use std::collections::BTreeSet;
use std::fmt;

use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::text::printable;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Error,
    Warning,
    Note,
}

impl Severity {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }

    pub fn count_in(self, diagnostics: &[Diagnostic]) -> usize {
        diagnostics.iter().filter(|one| one.code.severity() == self).count()
    }
}

macro_rules! codes {
    ($($variant:ident = $name:literal, $severity:ident;)*) => {
        /// The kind of a diagnostic. `docs/diagnostics.md` has an entry for each.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Code { $($variant),* }

        impl Code {
            #[cfg(test)]
            const ALL: &[Code] = &[$(Code::$variant),*];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub fn severity(self) -> Severity {
                match self { $(Self::$variant => Severity::$severity),* }
            }
        }
    };
}

codes! {
    AmbiguousPolicy = "ambiguous-policy", Error;
    BuildLimit = "build-limit", Error;
    Cycle = "cycle", Warning;
    EditedBranch = "edited-branch", Error;
    FailedGenerator = "failed-generator", Warning;
    FailedPatch = "failed-patch", Error;
    ForbiddenReference = "forbidden-reference", Error;
    ForeignAutomation = "foreign-automation", Warning;
    ForeignPullRequest = "foreign-pull-request", Error;
    Forge = "forge", Error;
    GeneratedManifest = "generated-manifest", Warning;
    Git = "git", Error;
    HiddenPolicy = "hidden-policy", Warning;
    IdleAnnotation = "idle-annotation", Warning;
    Ignored = "ignored", Note;
    IgnoredField = "ignored-field", Warning;
    ImageOnTagKey = "image-on-tag-key", Warning;
    InvalidAnnotation = "invalid-annotation", Error;
    InvalidAutomation = "invalid-automation", Error;
    InvalidGate = "invalid-gate", Error;
    InvalidImageRepository = "invalid-image-repository", Error;
    InvalidPolicy = "invalid-policy", Error;
    InvalidTemplate = "invalid-template", Warning;
    InvalidYaml = "invalid-yaml", Error;
    LargeFile = "large-file", Note;
    LastingHold = "lasting-hold", Warning;
    LeftoverAnnotation = "leftover-annotation", Warning;
    MalformedMarker = "malformed-marker", Warning;
    MalformedRecord = "malformed-record", Warning;
    MisfitMarker = "misfit-marker", Warning;
    MisplacedMarker = "misplaced-marker", Warning;
    MissingEntry = "missing-entry", Warning;
    MissingUpdatePath = "missing-update-path", Error;
    MisspeltObject = "misspelt-object", Warning;
    NarrowWindow = "narrow-window", Warning;
    NewerRecord = "newer-record", Error;
    NoCandidate = "no-candidate", Error;
    NoImage = "no-image", Warning;
    NoMerge = "no-merge", Warning;
    NotApplied = "not-applied", Warning;
    NothingDiscovered = "nothing-discovered", Warning;
    NothingLent = "nothing-lent", Note;
    OldApiVersion = "old-api-version", Note;
    OldTemplateField = "old-template-field", Note;
    OtherImage = "other-image", Warning;
    RefusedObject = "refused-object", Warning;
    RefusedSetting = "refused-setting", Warning;
    Registry = "registry", Error;
    RemoteBase = "remote-base", Note;
    Settings = "settings", Error;
    SeveralBases = "several-bases", Note;
    SkippedFile = "skipped-file", Warning;
    SkippedValue = "skipped-value", Note;
    SopsFile = "sops-file", Warning;
    SubstitutedExtract = "substituted-extract", Error;
    TwoRules = "two-rules", Warning;
    UnacceptedTag = "unaccepted-tag", Warning;
    UnappliedPolicy = "unapplied-policy", Note;
    Unchecked = "unchecked", Warning;
    UncoveredMarker = "uncovered-marker", Warning;
    UnknownField = "unknown-field", Warning;
    UnknownPolicy = "unknown-policy", Warning;
    UnknownTime = "unknown-time", Error;
    UnknownVariable = "unknown-variable", Error;
    UnmatchedPatch = "unmatched-patch", Warning;
    UnmatchedSetting = "unmatched-setting", Warning;
    UnreadObject = "unread-object", Warning;
    UnreadableFile = "unreadable-file", Error;
    UnsafeEdit = "unsafe-edit", Error;
    UnseenSource = "unseen-source", Warning;
    UnsupportedTransformer = "unsupported-transformer", Warning;
    UnusedPolicy = "unused-policy", Warning;
    UnwritableFile = "unwritable-file", Error;
}

/// A line of a file. Paths are relative to the repository and lines count from 1.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    pub file: String,
    pub line: usize,
}

impl Location {
    pub fn new(file: &str, line: usize) -> Self {
        let file = file.to_owned();
        Self { file, line }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// A cause and its remedy, from code that does not know which file or object it works for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    pub cause: String,
    pub remedy: String,
    pub kind: ProblemKind,
}

/// What code may know of a [`Problem`], whose words are only for people.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ProblemKind {
    Other,
    /// Git ran out of space or quota.
    DiskFull,
    /// HTTPS is needed, and the machine has no CA certificates.
    NoCaCertificates,
    /// A registry refused a request for which there was no login.
    NoRegistryLogin {
        how_to_log_in: Box<str>,
    },
}

impl Problem {
    pub fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { cause: cause.into(), remedy: remedy.into(), kind: ProblemKind::Other }
    }

    pub fn of_kind(self, kind: ProblemKind) -> Self {
        Self { kind, ..self }
    }

    /// Puts the name of the object concerned before the cause.
    pub fn about(mut self, subject: impl fmt::Display) -> Self {
        self.cause = format!("{subject}: {}", self.cause);
        self
    }

    pub fn at(self, code: Code, place: &Location) -> Diagnostic {
        Diagnostic { line: Some(place.line), ..self.in_file(code, &place.file) }
    }

    pub fn in_file(self, code: Code, file: &str) -> Diagnostic {
        Diagnostic { file: Some(file.to_owned()), ..self.general(code) }
    }

    /// For a problem that no file is to blame for.
    pub fn general(self, code: Code) -> Diagnostic {
        Diagnostic { file: None, line: None, code, problem: self }
    }
}

/// Sorts by file and line.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    pub file: Option<String>,
    pub line: Option<usize>,
    pub code: Code,
    pub problem: Problem,
}

impl Diagnostic {
    pub fn is_error(&self) -> bool {
        self.code.severity() == Severity::Error
    }

    /// `FILE:LINE`, or `FILE`.
    pub fn place(&self) -> Option<String> {
        let file = self.file.as_ref()?;
        Some(self.line.map_or_else(|| file.clone(), |line| format!("{file}:{line}")))
    }

    /// For a process whose results go to its log.
    pub fn log(&self) {
        let (code, place, remedy) = (self.code.as_str(), self.place(), &self.problem.remedy);
        let cause = printable(&self.problem.cause);
        match self.code.severity() {
            Severity::Error => tracing::error!(code, place, remedy, "{cause}"),
            Severity::Warning => tracing::warn!(code, place, remedy, "{cause}"),
            Severity::Note => tracing::info!(code, place, remedy, "{cause}"),
        }
    }
}

impl Serialize for Diagnostic {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Problem { cause, remedy, .. } = &self.problem;
        let mut fields = serializer.serialize_struct("Diagnostic", 6)?;
        fields.serialize_field("severity", self.code.severity().as_str())?;
        fields.serialize_field("code", self.code.as_str())?;
        fields.serialize_field("file", &self.file)?;
        fields.serialize_field("line", &self.line)?;
        fields.serialize_field("message", &format!("{cause}; {remedy}"))?;
        fields.serialize_field("remedy", remedy)?;
        fields.end()
    }
}

/// Puts diagnostics in reading order, each once. An error stands for a warning that says the same.
pub fn tidy(diagnostics: &mut Vec<Diagnostic>) {
    diagnostics.sort();
    diagnostics.dedup();
    let errors = diagnostics.iter().filter(|one| one.is_error());
    let said: BTreeSet<_> =
        errors.map(|one| (one.file.clone(), one.line, one.problem.clone())).collect();
    diagnostics.retain(|one| {
        one.is_error() || !said.contains(&(one.file.clone(), one.line, one.problem.clone()))
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_every_code_with_its_severity() {
        let manual = include_str!("../../../docs/diagnostics.md");
        for code in Code::ALL {
            let row = format!("| `{}` | {} |", code.as_str(), code.severity().as_str());
            assert!(manual.contains(&row), "docs/diagnostics.md lacks {row}");
        }
    }
}
