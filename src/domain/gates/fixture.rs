//! One value, `1.0`, of one policy in one automation, for the unit tests of the gates.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;

use super::{
    Answer, AutomationGates, Blocked, Candidate, Facts, GateSettings, GatedPolicy, Gates, Passed,
    Promotion, Question,
};
use crate::domain::policy::{Order, Policy, Rule};
use crate::domain::types::diagnostic::Location;
use crate::domain::types::id::AutomationId;
use crate::domain::types::image::Image;

pub const KEY: &str = "-----BEGIN PUBLIC KEY-----
MCowBQYDK2VwAyEAmTSE5DwB1LeFfsn55ErgmKJDg7CHl8f4leVuz+7YEXQ=
-----END PUBLIC KEY-----";

pub fn setting<T: DeserializeOwned>(value: serde_json::Value) -> Option<T> {
    Some(serde_json::from_value(value).unwrap())
}

pub fn image() -> Image {
    Image::parse("example.org/web").unwrap()
}

pub struct Fixture {
    pub facts: Facts,
    settings: GateSettings,
    promotion: Option<Promotion>,
    image: Image,
    location: Location,
    rules: Policy,
}

impl Fixture {
    /// The time is 2026-01-10 00:00 UTC.
    pub fn new(settings: GateSettings) -> Self {
        let promotion =
            settings.iter().find_map(|(_, setting)| setting.source()).map(|source| Promotion {
                source: source.written.clone(),
                automation: None,
                path: "staging".to_owned(),
                base: None,
            });
        Self {
            facts: Facts { now: "2026-01-10T00:00:00Z".parse().unwrap(), ..Facts::default() },
            settings,
            promotion,
            image: image(),
            location: Location::new("policy.yaml", 1),
            rules: Policy {
                exclusions: Default::default(),
                filter: None,
                rule: Rule::Alphabetical(Order::Ascending),
            },
        }
    }

    pub fn answer(&mut self, question: Question, answer: Answer) {
        self.facts.answers.insert(question, answer);
    }

    pub fn gates(&self) -> Gates<'_> {
        let policy = GatedPolicy {
            name: "apps/web",
            title: "ImagePolicy `apps/web`".to_owned(),
            location: &self.location,
            image: &self.image,
            image_as_written: "example.org/web",
            rules: &self.rules,
            pinned: BTreeSet::new(),
        };
        let (settings, promotion) = (&self.settings, self.promotion.as_ref());
        let automation = AutomationGates { id: AutomationId::default(), settings, promotion };
        Gates::new(policy, &[automation], &["1.0"].into(), &self.facts)
    }

    /// What the gates find for the tag `1.1`, or else the reason or the questions that stop it.
    pub fn check(&self) -> Result<Passed, String> {
        let gates = self.gates();
        let candidate =
            Candidate { replaces: [(image(), "1.0".to_owned())].into(), ..gates.candidate("1.1") };
        let digest = gates.required_digest(&candidate);
        let result = digest.and_then(|digest| gates.check(Candidate { digest, ..candidate }));
        result.map_err(|blocked| match blocked {
            Blocked::Held(hold) => hold.reason,
            Blocked::Needs(questions) => format!("needs {}", questions.len()),
            Blocked::Failed(_, error) => format!("failed: {}", error.problem.cause),
        })
    }
}
