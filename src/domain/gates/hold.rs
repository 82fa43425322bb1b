//! Why a gate holds a candidate.

#[derive(Clone, Debug)]
pub struct Hold {
    pub kind: HoldKind,
    /// The reason names the tag, and no time but fixed ones.
    pub reason: String,
}

/// Of the holds of one kind, only that of the best candidate is shown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HoldKind {
    /// Tells this kind from the others.
    pub name: &'static str,
    /// What ends the hold, if time does not.
    pub remedy: Option<&'static str>,
    pub cost: HoldCost,
}

/// What a hold tells the search about the candidates that come next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HoldCost {
    /// Finding it took no request for this candidate.
    Free,
    /// It passes with time, and the next candidates are likely to have it too.
    TooYoung,
    /// The same, by first sight. So only candidates that were seen earlier can be old enough.
    NewlySeen,
    /// It cost requests, and waiting will not end it.
    Faulty,
}

impl HoldCost {
    pub fn is_age(self) -> bool {
        matches!(self, Self::TooYoung | Self::NewlySeen)
    }
}

impl HoldKind {
    /// The image is not there, or not all of it.
    pub const INCOMPLETE_IMAGE: Self = Self::lasting(
        "incomplete image",
        "have the image published in full, list only the platforms that you run in `platforms`, \
         or edit the value by hand",
    );
    /// The candidate will never be old enough.
    pub const UNKNOWN_AGE: Self = Self::lasting(
        "unknown age",
        "lift the gate for this automation, or edit the value by hand",
    );

    /// A kind of hold that may end with nobody's help.
    pub const fn passing(name: &'static str, cost: HoldCost) -> Self {
        Self { name, remedy: None, cost }
    }

    /// A kind of hold that only a person can end.
    pub const fn lasting(name: &'static str, remedy: &'static str) -> Self {
        Self { name, remedy: Some(remedy), cost: HoldCost::Faulty }
    }

    pub fn because(self, reason: String) -> Hold {
        Hold { kind: self, reason }
    }
}

impl Hold {
    pub fn no_manifest(tag: &str) -> Self {
        HoldKind::INCOMPLETE_IMAGE.because(format!("the registry has no manifest for {tag}"))
    }
}

/// A time to the minute, so that a reason is the same at every pass.
pub fn shown(time: jiff::Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M UTC").to_string()
}
