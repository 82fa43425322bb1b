//! A Kubernetes label selector.

use std::collections::BTreeMap;

use super::fields::{Fault, Fields};

/// The default selects everything.
#[derive(Clone, Debug, Default)]
pub struct Selector(Vec<Requirement>);

#[derive(Clone, Debug)]
struct Requirement {
    key: String,
    /// `None` stands for any value.
    values: Option<Vec<String>>,
    negated: bool,
}

impl Selector {
    pub(super) fn read(selector: &Fields<'_>) -> Result<Self, Fault> {
        let labels = selector.get("matchLabels").strings()?.into_iter();
        let equal =
            |(key, value)| Ok(Requirement { key, values: Some(vec![value]), negated: false });
        let expressions = selector.get("matchExpressions").list()?;
        let requirements = labels.map(equal).chain(expressions.iter().map(Requirement::read));
        requirements.collect::<Result<_, _>>().map(Self)
    }

    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.0.iter().all(|Requirement { key, values, negated }| {
            let listed = |value| values.as_ref().is_none_or(|values| values.contains(value));
            labels.get(key).is_some_and(listed) != *negated
        })
    }
}

impl Requirement {
    fn read(expression: &Fields<'_>) -> Result<Self, Fault> {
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
        Ok(Self { key, values: takes_values.then_some(values), negated })
    }
}
