//! `together`: policies that move only to the same version. The planner judges whole groups, so
//! this key has no check of single candidates.

use serde_json::Value;

use super::types::{GateSetting, PolicyList};
use crate::domain::types::glob::Glob;
use crate::domain::types::setting::{policy_list, policy_list_schema, setting_forms};

/// Groups of policies.
#[derive(Clone, Debug)]
pub struct Together(pub Vec<Vec<Glob>>);

impl TryFrom<Value> for Together {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let groups = match value.as_array() {
            Some(lists) if lists.iter().all(Value::is_array) => lists.iter().collect(),
            _ => vec![&value],
        };
        let groups: Vec<_> = groups.into_iter().map(policy_list).collect::<Result<_, _>>()?;
        let is_alone = |group: &Vec<Glob>| {
            group.len() < 2 && !group.iter().any(|glob| glob.written.contains(['*', '?']))
        };
        match groups.iter().any(is_alone) {
            true => Err("a group needs at least two policies".to_owned()),
            false => Ok(Self(groups)),
        }
    }
}

setting_forms! {
    Together: policy_list_schema(), {"type": "array", "items": policy_list_schema()}
}

impl GateSetting for Together {
    fn description() -> &'static str {
        "Policies that must stay on the same version, such as a web image and its worker. They \
         move in one pull request, to the newest version that all of them have. For several \
         groups, give a list of lists."
    }

    fn can_hold(&self) -> bool {
        !self.0.is_empty()
    }

    fn tighten(self, enforced: Self) -> Self {
        Self([self.0, enforced.0].concat())
    }

    fn policies(&self) -> Vec<PolicyList<'_>> {
        self.0.iter().map(|patterns| PolicyList { patterns, is_group: true }).collect()
    }
}
