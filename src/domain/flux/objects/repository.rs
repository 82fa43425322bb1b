//! The `spec` of an ImageRepository.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::domain::flux::fields::{FieldError, Fields};
use crate::domain::policy::DEFAULT_EXCLUSION;
use crate::domain::types::cloud_provider::CloudProvider;
use crate::domain::types::image::Image;
use crate::go::regexp::Pattern;

#[derive(Debug)]
pub struct RepositorySpec {
    /// As written, which is how files get it.
    pub image_as_written: String,
    pub image: Image,
    pub provider: Option<CloudProvider>,
    pub exclusions: Vec<Pattern>,
    pub suspended: bool,
    /// The sets of labels, any one of which lets the policies of another namespace use it.
    pub access: Vec<BTreeMap<String, String>>,
}

impl RepositorySpec {
    pub(super) fn read(spec: &Fields<'_>) -> Result<Self, FieldError> {
        static DEFAULT: LazyLock<Vec<Pattern>> =
            LazyLock::new(|| Pattern::new(DEFAULT_EXCLUSION).into_iter().collect());
        let field = spec.get("image");
        let image_as_written = field.required()?;
        let image = Image::parse(image_as_written).map_err(|reason| {
            field.fault(reason, "write the image as `HOST/PATH`, without scheme, tag or digest")
        })?;
        let listed = spec.get("exclusionList").list()?;
        let exclusions = if listed.is_empty() {
            DEFAULT.clone()
        } else {
            listed.iter().map(Fields::pattern).collect::<Result<_, _>>()?
        };
        let suspended = spec.get("suspend").flag()?;
        let selectors = spec.get("accessFrom").get("namespaceSelectors").list()?;
        let access = selectors
            .iter()
            .map(|selector| selector.get("matchLabels").raw_strings())
            .collect::<Result<_, _>>()?;
        // It only improves a message, so a value that cannot be read stops nothing.
        let provider = spec.get("provider").raw().ok().flatten().and_then(CloudProvider::named);
        Ok(Self {
            image_as_written: image_as_written.to_owned(),
            image,
            provider,
            exclusions,
            suspended,
            access,
        })
    }

    /// Whether the two always offer the same tags.
    pub fn agrees_with(&self, other: &Self) -> bool {
        (&self.image_as_written, &self.exclusions, self.suspended)
            == (&other.image_as_written, &other.exclusions, other.suspended)
    }
}
