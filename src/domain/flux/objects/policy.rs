//! The `spec` of an ImagePolicy.

use crate::domain::flux::fields::{FieldError, Fields};
use crate::domain::flux::kind::Name;
use crate::domain::policy::{Filter, Order, Rule};
use crate::domain::types::diagnostic::{Code, Location};
use crate::go::semver::Range;

#[derive(Debug)]
pub struct PolicySpec {
    pub repository: Name,
    pub reference_location: Location,
    pub rule: Rule,
    pub rule_location: Location,
    pub filter: Option<Filter>,
    pub filter_location: Option<Location>,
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
    pub(super) fn read(spec: &Fields<'_>) -> Result<Self, FieldError> {
        let reference = spec.get("imageRepositoryRef");
        let digest = spec.get("digestReflectionPolicy").one_of(&[
            ("Never", DigestMode::Never),
            ("IfNotPresent", DigestMode::IfNotPresent),
            ("Always", DigestMode::Always),
        ])?;
        let repository = reference.name()?;
        let (rule, rule_location) = rule(&spec.get("policy"))?;
        let filter = filter(&spec.get("filterTags"))?;
        Ok(Self {
            repository,
            reference_location: reference.place(),
            rule,
            rule_location,
            filter_location: filter.as_ref().map(|_| spec.get("filterTags").get("pattern").place()),
            filter,
            digest: digest.unwrap_or(DigestMode::Never),
            suspended: spec.get("suspend").flag()?,
        })
    }
}

/// The rules that are set, in the order in which Flux prefers them.
fn rules<'a>(policy: &Fields<'a>) -> Result<Vec<(&'static str, Fields<'a>)>, FieldError> {
    let mut rules = Vec::new();
    for key in ["semver", "alphabetical", "numerical"] {
        let rule = policy.get(key);
        rules.extend(rule.is_present()?.then_some((key, rule)));
    }
    Ok(rules)
}

/// A warning if the policy has a rule that Flux ignores.
pub fn idle_rule(spec: &Fields<'_>) -> Option<FieldError> {
    let rules = rules(&spec.get("policy")).ok()?;
    let [(used, _), (_, idle), ..] = &rules[..] else { return None };
    let fault = idle.fault(&format!("is ignored, because `{used}` comes first"), "keep one rule");
    Some(FieldError { code: Some(Code::TwoRules), ..fault })
}

fn rule(policy: &Fields<'_>) -> Result<(Rule, Location), FieldError> {
    let rules = rules(policy)?;
    let Some((key, rule)) = rules.first() else {
        let remedy = "add `semver`, `alphabetical` or `numerical`, in this file or with a patch";
        return Err(policy.fault("has no rule", remedy));
    };
    // A patch that brings a rule means to replace the other, and Flux may well ignore it.
    if let Some((other_key, other)) =
        rules.iter().find(|(_, other)| other.place().file != rule.place().file)
    {
        let cause = format!(
            "has two rules: `{key}` from {} and `{other_key}` from {}",
            rule.place(),
            other.place()
        );
        return Err(
            policy.fault(&cause, "a patch merges maps, so set the old rule to `null` in it")
        );
    }
    let field = rule.get(if *key == "semver" { "range" } else { "order" });
    let rule = match *key {
        "semver" => {
            let text = field.required()?;
            Range::new(text).map(Rule::Semver).ok_or_else(|| {
                let cause = format!("has the invalid range `{text}`");
                field.fault(&cause, "write a range such as `1.x`, `^1.2.3` or `>=1.0.0 <2.0.0`")
            })?
        }
        "alphabetical" => Rule::Alphabetical(order(&field)?),
        _ => Rule::Numerical(order(&field)?),
    };
    Ok((rule, field.place()))
}

fn order(field: &Fields<'_>) -> Result<Order, FieldError> {
    let order = field.one_of(&[("asc", Order::Ascending), ("desc", Order::Descending)])?;
    Ok(order.unwrap_or(Order::Ascending))
}

fn filter(filter: &Fields<'_>) -> Result<Option<Filter>, FieldError> {
    if !filter.is_present()? {
        return Ok(None);
    }
    // `${name}` is a group here. Substitution has already judged those that it could mistake.
    let extract = filter.get("extract").raw()?.unwrap_or_default().to_owned();
    Ok(Some(Filter { pattern: filter.get("pattern").pattern()?, extract }))
}
