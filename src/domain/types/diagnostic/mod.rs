//! What went wrong, where, and what to do about it.
//!
//! A diagnostic is a value: a pass collects it and goes on with the rest of its work.

mod code;

use std::collections::BTreeSet;
use std::fmt;

use jiff::Timestamp;
use serde::ser::{Serialize, SerializeStruct, Serializer};

pub use code::{Code, Severity};

impl Severity {
    pub fn count_in(self, diagnostics: &[Diagnostic]) -> usize {
        diagnostics.iter().filter(|diagnostic| diagnostic.code.severity() == self).count()
    }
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
    /// A registry's allowance of pulls has none to spare. A later pass asks again.
    PullLimit,
    /// A forge or git server limits the credential's requests.
    RateLimited {
        until: Timestamp,
    },
    /// The credential may not write GitHub's workflow files.
    NoWorkflowRight,
    /// Its words speak of these ImagePolicies, each as `NS/NAME`.
    NamesPolicies(Box<[String]>),
}

/// The remedy of [`ProblemKind::NoWorkflowRight`].
pub const WORKFLOW_RIGHT: &str = "give the App or token the permission `workflows: write`, or a \
    classic token the scope `workflow`. A workflow's own token cannot have it; then list \
    .github/workflows under `ignore.paths`";

impl Problem {
    pub fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { cause: cause.into(), remedy: remedy.into(), kind: ProblemKind::Other }
    }

    pub fn of_kind(self, kind: ProblemKind) -> Self {
        Self { kind, ..self }
    }

    /// When the rate limit ends that caused it, if one did.
    pub fn limited_until(&self) -> Option<Timestamp> {
        if let ProblemKind::RateLimited { until } = self.kind { Some(until) } else { None }
    }

    /// Notes ImagePolicies that its words speak of, so that `explain` shows it for them.
    pub fn naming_policies(self, more: impl IntoIterator<Item = String>) -> Self {
        let names: Box<[_]> = self.named_policies().iter().cloned().chain(more).collect();
        if names.is_empty() { self } else { self.of_kind(ProblemKind::NamesPolicies(names)) }
    }

    pub fn named_policies(&self) -> &[String] {
        match &self.kind {
            ProblemKind::NamesPolicies(names) => names,
            _ => &[],
        }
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
    let errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
    let said: BTreeSet<_> = errors
        .map(|diagnostic| (diagnostic.file.clone(), diagnostic.line, diagnostic.problem.clone()))
        .collect();
    diagnostics.retain(|diagnostic| {
        diagnostic.is_error()
            || !said.contains(&(
                diagnostic.file.clone(),
                diagnostic.line,
                diagnostic.problem.clone(),
            ))
    });
}
