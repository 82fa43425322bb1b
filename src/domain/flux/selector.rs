//! A Kubernetes label selector.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use super::fields::{FieldError, Fields};

/// The default selects everything.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selector(Vec<Requirement>);

#[derive(Clone, Debug, PartialEq)]
struct Requirement {
    key: String,
    values: Values,
    negated: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum Values {
    Any,
    Listed(Vec<String>),
    /// The integers on one side of a bound.
    Beyond(Ordering, i64),
}

impl Values {
    fn contains(&self, value: &String) -> bool {
        match self {
            Self::Any => true,
            Self::Listed(values) => values.contains(value),
            Self::Beyond(side, bound) => value.parse().is_ok_and(|n: i64| n.cmp(bound) == *side),
        }
    }
}

impl Selector {
    pub fn read(selector: &Fields<'_>) -> Result<Self, FieldError> {
        let labels = selector.get("matchLabels").strings()?.into_iter();
        let equal = |(key, value)| {
            Ok(Requirement { key, values: Values::Listed(vec![value]), negated: false })
        };
        let expressions = selector.get("matchExpressions").list()?;
        let requirements = labels.map(equal).chain(expressions.iter().map(Requirement::read));
        requirements.collect::<Result<_, _>>().map(Self)
    }

    /// From text such as `tier in (web, db), !old, team != x`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut in_list = false;
        let terms = text.split(|c| {
            in_list = (in_list || c == '(') && c != ')';
            c == ',' && !in_list
        });
        let terms = terms.map(str::trim).filter(|_| !text.trim().is_empty());
        terms.map(Requirement::parse).collect::<Option<_>>().map(Self)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|requirement| requirement.key.as_str())
    }

    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.0.iter().all(|Requirement { key, values, negated }| {
            labels.get(key).is_some_and(|value| values.contains(value)) != *negated
        })
    }
}

impl Requirement {
    fn parse(term: &str) -> Option<Self> {
        let absent = term.strip_prefix('!').map(str::trim_start);
        let term = absent.unwrap_or(term);
        let (key, rest) =
            term.split_at(term.find([' ', '!', '=', '(', '<', '>']).unwrap_or(term.len()));
        let operators = [
            ("!=", true),
            ("==", false),
            ("=", false),
            ("notin", true),
            ("in", false),
            ("<", false),
            (">", false),
        ];
        let operator = operators.into_iter().find_map(|(word, negated)| {
            Some((word, negated, rest.trim_start().strip_prefix(word)?.trim()))
        });
        let (values, negated) = match operator {
            _ if key.is_empty() => return None,
            None if rest.is_empty() => (Values::Any, absent.is_some()),
            Some((word @ ("<" | ">"), _, bound)) if absent.is_none() => {
                let side = if word == "<" { Ordering::Less } else { Ordering::Greater };
                (Values::Beyond(side, bound.parse().ok()?), false)
            }
            Some((word, negated, operand)) if absent.is_none() => {
                let list = operand.strip_prefix('(').and_then(|list| list.strip_suffix(')'));
                let list = if word.ends_with("in") { list? } else { operand };
                (
                    Values::Listed(list.split(',').map(|value| value.trim().to_owned()).collect()),
                    negated,
                )
            }
            _ => return None,
        };
        Some(Self { key: key.to_owned(), values, negated })
    }

    fn read(expression: &Fields<'_>) -> Result<Self, FieldError> {
        let (operator, field) = (expression.get("operator"), expression.get("values"));
        let meaning = operator.one_of(&[
            ("In", (true, false)),
            ("NotIn", (true, true)),
            ("Exists", (false, false)),
            ("DoesNotExist", (false, true)),
        ])?;
        let (takes_values, negated) = meaning.ok_or_else(|| operator.missing())?;
        let values = field.texts()?;
        if takes_values == values.is_empty() {
            let remedy = "give values with `In` and `NotIn`, and with no other operator";
            return Err(field.fault("does not fit the operator", remedy));
        }
        let key = expression.get("key").required()?.to_owned();
        let values = if takes_values { Values::Listed(values) } else { Values::Any };
        Ok(Self { key, values, negated })
    }
}
