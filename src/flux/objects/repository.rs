//! The `spec` of an ImageRepository.

use std::sync::LazyLock;

use super::fields::{Fault, Fields};
use crate::policy::{DEFAULT_EXCLUSION, Pattern};
use crate::registry::Image;

#[derive(Debug, PartialEq)]
pub struct RepositorySpec {
    /// As written, which is how files get it.
    pub spelling: String,
    pub image: Image,
    pub exclusions: Vec<Pattern>,
    pub suspended: bool,
}

impl RepositorySpec {
    pub(super) fn read(spec: &Fields<'_>) -> Result<Self, Fault> {
        static DEFAULT: LazyLock<Vec<Pattern>> =
            LazyLock::new(|| Pattern::new(DEFAULT_EXCLUSION).into_iter().collect());
        let field = spec.get("image");
        let spelling = field.required()?;
        let image = Image::parse(spelling).map_err(|reason| {
            field.fault(reason, "write the image as `HOST/PATH`, without scheme, tag or digest")
        })?;
        let listed = spec.get("exclusionList").list()?;
        let exclusions = if listed.is_empty() {
            DEFAULT.clone()
        } else {
            listed.iter().map(Fields::pattern).collect::<Result<_, _>>()?
        };
        let suspended = spec.get("suspend").flag()?;
        Ok(Self { spelling: spelling.to_owned(), image, exclusions, suspended })
    }
}
