//! An automation's `window`, for the bumps that are on offer already. The search holds new ones
//! before any gate is asked.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{GateResult, Plan, PlannedTarget, TargetState};
use crate::domain::catalog::Target;
use crate::domain::gates::Purpose;
use crate::domain::types::id::AutomationId;
use crate::domain::types::reason::HoldReason;

impl Plan {
    /// Holds each bump that an automation outside its window covers, and those that move `together`
    /// with it. An automation whose own window is open keeps what it offers already, but may not merge it.
    pub fn within_windows(mut self, now: Timestamp, purpose: Purpose) -> Self {
        let automations = &self.catalog.automations;
        self.closed =
            automations.iter().map(|automation| automation.options.why_closed(now)).collect();
        self.is_frozen =
            automations.iter().any(|automation| automation.options.frozen(now).is_some());
        let windows = |target: &Target| {
            let active = target.automations.iter().filter(|&&index| !automations[index].suspended);
            Vec::from_iter(active.map(|&index| self.closed[index].as_ref()))
        };
        let mut groups = BTreeMap::new();
        for (target, PlannedTarget { state, gates: gate_result, .. }) in
            self.catalog.targets.iter().zip(&self.planned)
        {
            let closed = windows(target).into_iter().flatten().next();
            if let (TargetState::Bump { .. }, Some(group), Some(why)) =
                (state, gate_result.together, closed)
            {
                let partner = &target.policy_name;
                groups.entry(group).or_insert_with(|| {
                    format!("it moves only `together` with `{partner}`, where {why}")
                });
            }
        }

        for (target, PlannedTarget { state, gates: gate_result, .. }) in
            self.catalog.targets.iter().zip(&mut self.planned)
        {
            let TargetState::Bump { new, .. } = state else { continue };
            let windows = windows(target);
            if purpose != Purpose::Merge && gate_result.is_offered && windows.contains(&None) {
                continue;
            }
            let own = windows.into_iter().flatten().next();
            if let Some(reason) = own.or_else(|| groups.get(&gate_result.together?)) {
                let wanted = gate_result.wait.take().map_or_else(|| new.clone(), |(best, _)| best);
                *gate_result =
                    GateResult { wait: Some((wanted, reason.clone())), ..GateResult::default() };
                *state = TargetState::Held(HoldReason::WindowClosed);
            }
        }
        self
    }

    /// Why nothing may be written for this automation now, if that is so.
    pub fn closed(&self, automation: AutomationId) -> Option<&str> {
        self.closed.get(automation)?.as_deref()
    }
}
