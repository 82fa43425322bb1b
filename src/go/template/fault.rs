//! Why a template gives no text.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TemplateErrorKind {
    /// Found without running the template.
    Parse,
    /// A mistake whatever the data, such as a field that no change has.
    Misuse,
    /// It may work with other data.
    Value,
    Limit,
}

#[derive(Clone, Debug)]
pub struct TemplateFault {
    pub kind: TemplateErrorKind,
    /// Within the template, from 1.
    pub line: Option<usize>,
    pub cause: String,
    pub remedy: String,
}

pub type TemplateResult<T> = Result<T, TemplateFault>;

impl TemplateFault {
    pub(super) fn parse(cause: impl Into<String>) -> Self {
        Self::new(TemplateErrorKind::Parse, cause, "write it in the syntax of Go's text/template")
    }

    pub(super) fn misuse(cause: impl Into<String>) -> Self {
        Self::new(TemplateErrorKind::Misuse, cause, "correct that action")
    }

    pub(super) fn value(cause: impl Into<String>) -> Self {
        Self::new(TemplateErrorKind::Value, cause, "correct that action, or guard it with `if`")
    }

    pub(super) fn limit(cause: impl Into<String>) -> Self {
        Self::new(
            TemplateErrorKind::Limit,
            cause,
            "make the template simpler or its result shorter",
        )
    }

    fn new(kind: TemplateErrorKind, cause: impl Into<String>, remedy: &str) -> Self {
        Self { kind, line: None, cause: cause.into(), remedy: remedy.to_owned() }
    }

    pub(super) fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: remedy.into(), ..self }
    }

    /// The first line given stays, since it is the innermost.
    pub(super) fn on(self, line: usize) -> Self {
        Self { line: self.line.or(Some(line)), ..self }
    }
}
