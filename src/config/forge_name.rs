//! The value of `--forge` and of `forge` in the settings.

use std::borrow::Cow;
use std::fmt;
use std::sync::LazyLock;

use clap::ValueEnum;
use clap::builder::PossibleValue;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{EnumAccess, Error, VariantAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::domain::types::text::or_list;
use crate::forge::{FORGES, ForgeProvider};

const PLAIN_GIT: &str = "git";

/// Every name and alias.
static SPELLINGS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    ForgeName::value_variants().iter().flat_map(|forge| forge.spellings()).collect()
});

#[derive(Clone, Copy, Debug)]
pub enum ForgeName {
    Forge(&'static dyn ForgeProvider),
    PlainGit,
}

impl ForgeName {
    pub fn parse(name: &str) -> Option<Self> {
        Self::value_variants()
            .iter()
            .copied()
            .find(|forge| forge.spellings().any(|known| known == name))
    }

    /// The forge that is known to run at `host`. A local repository, which has none, is plain git.
    pub(super) fn of_host(host: &str) -> Option<Self> {
        if host.is_empty() {
            return Some(Self::PlainGit);
        }
        FORGES.iter().copied().find(|forge| forge.info().is_known_host(host)).map(Self::Forge)
    }

    /// All names, as a message lists them.
    pub(super) fn choices() -> String {
        or_list(Self::value_variants().iter().map(|forge| forge.name()))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Forge(provider) => provider.info().name,
            Self::PlainGit => PLAIN_GIT,
        }
    }

    fn spellings(self) -> impl Iterator<Item = &'static str> {
        let aliases = match self {
            Self::Forge(provider) => provider.info().aliases,
            Self::PlainGit => &[],
        };
        [self.name()].into_iter().chain(aliases.iter().copied())
    }
}

impl ValueEnum for ForgeName {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<ForgeName>> = LazyLock::new(|| {
            FORGES.iter().copied().map(ForgeName::Forge).chain([ForgeName::PlainGit]).collect()
        });
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let help = match self {
            Self::Forge(provider) => provider.info().help,
            Self::PlainGit => Some("Any git remote: branches only"),
        };
        let value = PossibleValue::new(self.name()).aliases(self.spellings().skip(1));
        Some(help.into_iter().fold(value, PossibleValue::help))
    }
}

/// It is read as an enum, so that the settings' reader forgives the same misspellings as elsewhere.
impl<'de> Deserialize<'de> for ForgeName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_enum("ForgeName", &SPELLINGS, NameVisitor)
    }
}

struct NameVisitor;

impl<'de> Visitor<'de> for NameVisitor {
    type Value = ForgeName;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("enum ForgeName")
    }

    fn visit_enum<A: EnumAccess<'de>>(self, data: A) -> Result<ForgeName, A::Error> {
        let (name, variant) = data.variant::<String>()?;
        variant.unit_variant()?;
        ForgeName::parse(&name).ok_or_else(|| Error::unknown_variant(&name, &SPELLINGS))
    }
}

impl JsonSchema for ForgeName {
    fn schema_name() -> Cow<'static, str> {
        "ForgeName".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "enum": *SPELLINGS})
    }
}
