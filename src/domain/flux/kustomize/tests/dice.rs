//! Choices that a seed repeats on every system.

use serde_json::Value;

pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed >> 33) as usize) % limit
    }

    pub fn percent(&mut self, chance: usize) -> bool {
        self.below(100) < chance
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub fn namespace(&mut self) -> &'static str {
        self.pick(&["flux-system", "shop", "default"])
    }

    /// Labels or annotations.
    pub fn pairs(&mut self) -> Value {
        let keys = ["tier", "team", "example.com/track"];
        (0..=self.below(2)).map(|_| (self.pick(&keys), self.pick(&["a", "b", "1", ""]))).collect()
    }

    /// In block style, or as JSON.
    pub fn text(&mut self, value: &Value) -> String {
        match self.percent(80) {
            true => serde_yaml::to_string(value).unwrap(),
            false => format!("{value}\n"),
        }
    }
}
