//! The `spec` of an ImagePolicy.

use super::Name;
use super::fields::{Fault, Fields};
use crate::policy::{Filter, Order, Range, Rule};

#[derive(Debug)]
pub struct PolicySpec {
    pub repository: Name,
    pub repository_line: usize,
    pub rule: Rule,
    pub filter: Option<Filter>,
    pub digest: DigestMode,
    pub suspended: bool,
}

/// `digestReflectionPolicy`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DigestMode {
    Never,
    IfNotPresent,
    Always,
}

impl PolicySpec {
    pub(super) fn read(spec: &Fields<'_>) -> Result<Self, Fault> {
        let reference = spec.get("imageRepositoryRef");
        let digest = spec.get("digestReflectionPolicy").one_of(&[
            ("Never", DigestMode::Never),
            ("IfNotPresent", DigestMode::IfNotPresent),
            ("Always", DigestMode::Always),
        ])?;
        Ok(Self {
            repository: Name::read(&reference)?,
            repository_line: reference.line,
            rule: rule(&spec.get("policy"))?,
            filter: filter(&spec.get("filterTags"))?,
            digest: digest.unwrap_or(DigestMode::Never),
            suspended: spec.get("suspend").flag()?,
        })
    }
}

/// Of several rules, Flux takes the first in this order.
fn rule(policy: &Fields<'_>) -> Result<Rule, Fault> {
    let [semver, alphabetical, numerical] =
        ["semver", "alphabetical", "numerical"].map(|key| policy.get(key));
    if semver.is_present()? {
        let field = semver.get("range");
        let text = field.required()?;
        Range::new(text).map(Rule::Semver).ok_or_else(|| {
            let cause = format!("has the invalid range `{text}`");
            field.fault(&cause, "write a range such as `1.x`, `^1.2.3` or `>=1.0.0 <2.0.0`")
        })
    } else if alphabetical.is_present()? {
        order(&alphabetical).map(Rule::Alphabetical)
    } else if numerical.is_present()? {
        order(&numerical).map(Rule::Numerical)
    } else {
        let remedy = "add `semver`, `alphabetical` or `numerical` in this file; patches and \
                      overlays are not applied";
        Err(policy.fault("has no rule", remedy))
    }
}

fn order(rule: &Fields<'_>) -> Result<Order, Fault> {
    let order =
        rule.get("order").one_of(&[("asc", Order::Ascending), ("desc", Order::Descending)])?;
    Ok(order.unwrap_or(Order::Ascending))
}

fn filter(filter: &Fields<'_>) -> Result<Option<Filter>, Fault> {
    if !filter.is_present()? {
        return Ok(None);
    }
    let extract = filter.get("extract").filled()?.unwrap_or_default().to_owned();
    Ok(Some(Filter { pattern: filter.get("pattern").pattern()?, extract }))
}
