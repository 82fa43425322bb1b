//! A value that holds only a part of a tag, or more than a tag, as a variable and its default do.
//!
//! With `FROM node:${VERSION}-alpine`, the file has `20.1` and the planner sees `20.1-alpine`.

use super::value::ValueSpan;

#[derive(Clone, Debug)]
pub struct FramedValue {
    pub whole: ValueSpan,
    pub frame: Frame,
    /// What the planner sees.
    pub text: String,
}

/// What stays around the part that changes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frame {
    /// In the file. If the value has a digest, `after` lies between the part and that.
    pub before: String,
    pub after: String,
    /// What follows the digest, if the value has one.
    pub after_digest: Option<String>,
    /// In the tag.
    pub prefix: String,
    pub suffix: String,
}

impl Frame {
    /// `None` if `whole` does not fit.
    pub fn around(self, whole: &ValueSpan) -> Option<ValueSpan> {
        if self == Self::default() {
            return Some(whole.clone());
        }
        let text = self.read(whole.text())?;
        Some(ValueSpan::Framed(FramedValue { whole: whole.clone(), frame: self, text }.into()))
    }

    pub fn read(&self, stored: &str) -> Option<String> {
        let Self { before, after, prefix, suffix, .. } = self;
        let rest = stored.strip_prefix(before)?;
        let Some(end) = &self.after_digest else {
            return Some(format!("{prefix}{}{suffix}", rest.strip_suffix(after)?));
        };
        let (part, digest) = rest.strip_suffix(end)?.rsplit_once(after)?;
        Some(format!("{prefix}{part}{suffix}@{digest}"))
    }

    pub(super) fn stored(&self, text: &str) -> Option<String> {
        let Self { before, after, prefix, suffix, .. } = self;
        let (tag, rest) = match &self.after_digest {
            Some(end) => {
                text.split_once('@').map(|(tag, digest)| (tag, format!("{digest}{end}")))?
            }
            None => (text, String::new()),
        };
        Some(format!("{before}{}{after}{rest}", tag.strip_prefix(prefix)?.strip_suffix(suffix)?))
    }
}
