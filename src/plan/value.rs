//! A marked value, taken apart.

use std::collections::BTreeMap;
use std::fmt;

use crate::flux::Field;
use crate::policy::Policy;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Parts<'a> {
    /// `KEY=`, `--flag=`, or several of them, as in `--set=image.tag=`.
    pub prefix: &'a str,
    pub name: Option<&'a str>,
    pub tag: Option<&'a str>,
    pub digest: Option<&'a str>,
}

impl<'a> Parts<'a> {
    pub fn of(field: Field, value: &'a str) -> Self {
        // Not every `=` ends a key: `${TAG:=1.0.0}` has none.
        let is_key =
            |part: &&str| part.ends_with('=') && !part.contains(['$', '{', '}', ':', ',', '@']);
        let (prefix, rest) =
            value.split_at(value.split_inclusive('=').take_while(is_key).map(str::len).sum());
        let (unpinned, digest) = rest.split_once('@').map_or((rest, None), |(a, b)| (a, Some(b)));
        let none = Self { prefix, ..Self::default() };
        match field {
            Field::Name => Self { name: Some(rest), ..none },
            Field::Digest => Self { digest: Some(rest), ..none },
            Field::Tag => Self { tag: Some(unpinned), digest, ..none },
            Field::Whole => match unpinned.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')) {
                Some((name, tag)) => Self { prefix, name: Some(name), tag: Some(tag), digest },
                None => Self { name: Some(unpinned), digest, ..none },
            },
        }
    }

    pub fn downgrades_to(&self, new: &Parts<'_>, policy: &Policy) -> bool {
        self.tag.zip(new.tag).is_some_and(|(old, new)| policy.falls(old, new))
    }
}

/// What a policy selects, of which a value may hold only a part.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub tag: Option<String>,
    pub digest: Option<String>,
}

impl Selection {
    pub fn new(tag: Option<&str>, digest: Option<&str>) -> Self {
        Self { tag: tag.map(str::to_owned), digest: digest.map(str::to_owned) }
    }

    /// Fills in what each lacks from the others, which are those of the same policy.
    pub fn share<'a>(selections: impl IntoIterator<Item = &'a mut Self>) {
        let mut selections: Vec<_> = selections.into_iter().collect();
        let tag = selections.iter().find_map(|own| own.tag.clone());
        let mut digests = BTreeMap::new();
        for own in &mut selections {
            own.tag = own.tag.take().or_else(|| tag.clone());
            if let Some(digest) = &own.digest {
                digests.entry(own.tag.clone()).or_insert_with(|| digest.clone());
            }
        }
        for own in selections {
            own.digest = own.digest.take().or_else(|| digests.get(&own.tag).cloned());
        }
    }
}

impl fmt::Display for Parts<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.prefix)?;
        let parts = [("", self.name), (":", self.tag), ("@", self.digest)];
        let present = parts.into_iter().filter_map(|(separator, part)| Some((separator, part?)));
        present.enumerate().try_for_each(|(index, (separator, part))| {
            write!(f, "{}{part}", if index == 0 { "" } else { separator })
        })
    }
}
