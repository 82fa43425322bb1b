//! Says a tag's form in the words of an ImagePolicy.

use super::policy_draft::{Ordering, PolicyDraft};
use crate::domain::policy::{Form, HASH, TagPiece, counter_widths, is_calendar, is_time};

const NAMES: [&str; 3] = ["major", "minor", "patch"];

/// Only a chart's tag has `_` for the `+` before what takes no part in the order.
pub fn policy_draft(
    image: &str,
    tag: &str,
    is_chart: bool,
    listed: &[String],
) -> Result<PolicyDraft, String> {
    let (bare, build) = tag
        .split_once('_')
        .filter(|_| is_chart)
        .map_or((tag, false), |(version, _)| (version, true));
    let form = Form::of(image, bare, listed).map_err(|fault| fault.to_string())?;
    if form.is_moving() {
        return Ok(PolicyDraft::new(Ordering::Digest, format!("^{}$", literal(tag)), ""));
    }
    let counters = form.0.iter().filter(|piece| matches!(piece, TagPiece::Counter(_))).count();
    let mut writer = Writer { counters, ..Writer::default() };
    form.0.iter().for_each(|piece| writer.add(piece));
    let is_plain = match &form.0[..] {
        [TagPiece::Version(_)] => true,
        [TagPiece::Text(prefix), TagPiece::Version(_)] => prefix == "v",
        _ => false,
    };
    let mut policy_draft = writer.finish(if build { "_.+" } else { "" });
    if is_plain && policy_draft.extract == "$version" {
        policy_draft.pattern = policy_draft.pattern.replace("(?P<version>", "").replace(')', "");
        policy_draft.extract.clear();
    }
    Ok(policy_draft)
}

fn literal(text: &str) -> String {
    text.replace('.', "\\.")
}

#[derive(Default)]
struct Writer {
    counters: usize,
    pattern: String,
    /// What is extracted for each place in the order, and the numbers that the tag has there.
    ranks: Vec<(String, Vec<u64>)>,
    /// How many of them are counters' that may be outweighed by a time.
    builds: usize,
    /// The first number stays.
    is_bounded: bool,
    /// The one rank is a date, which sorts as text.
    is_text: bool,
}

impl Writer {
    fn add(&mut self, piece: &TagPiece) {
        match piece {
            TagPiece::Text(text) => self.pattern += &literal(text),
            TagPiece::Hash => self.pattern += HASH,
            TagPiece::Version(numbers) => self.version(numbers),
            TagPiece::Date(text) => self.date(text),
            TagPiece::Counter(digits) => self.counter(digits),
        }
    }

    /// A version takes no leading zero, so the group leaves it out.
    fn number(&mut self, name: &str, digits: &str, class: &str) {
        let zeros =
            if digits.len() > 1 && digits.starts_with('0') || class == "month" { "0*" } else { "" };
        let class = if class == "month" { "[0-9]+" } else { class };
        self.pattern += &format!("{zeros}(?P<{name}>{class})");
        self.ranks.push((format!("${name}"), vec![digits.parse().unwrap_or_default()]));
    }

    fn build(&mut self, digits: &str, class: &str) {
        self.builds += 1;
        let name =
            if self.builds == 1 { "build".to_owned() } else { format!("build{}", self.builds) };
        self.number(&name, digits, class);
    }

    fn version(&mut self, numbers: &[String]) {
        let (is_calendar, mut rest) = (is_calendar(numbers), numbers);
        let is_padded = numbers.iter().any(|number| number.len() > 1 && number.starts_with('0'));
        self.is_bounded = !is_calendar;
        match numbers {
            [major, minor] if !is_calendar && self.counters == 0 => {
                self.pattern += &format!("{major}\\.");
                return self.number("minor", minor, "[0-9]+");
            }
            [_, _, _, more @ ..] if !is_calendar && !is_padded => {
                self.pattern += r"(?P<version>[0-9]+\.[0-9]+\.[0-9]+)";
                let values = numbers[..3].iter().map(|number| number.parse().unwrap_or_default());
                self.ranks.push(("$version".to_owned(), values.collect()));
                rest = more;
            }
            _ => {
                for (at, (name, digits)) in NAMES.iter().zip(numbers).enumerate() {
                    self.pattern += if at == 0 { "" } else { "\\." };
                    let class = match (is_calendar, at) {
                        (true, 0) => "20[0-9]{2}",
                        (true, _) => "month",
                        (false, _) => "[0-9]+",
                    };
                    self.number(name, digits, class);
                    rest = &rest[1..];
                }
                self.ranks.resize(3, ("0".to_owned(), vec![0]));
            }
        }
        for digits in rest {
            self.pattern += "\\.";
            self.build(digits, "[0-9]+");
        }
    }

    /// Of equal width, dates sort as text. With a counter, their digits become one number.
    fn date(&mut self, text: &str) {
        let (mut shape, mut extract) = (String::new(), String::new());
        for (at, part) in text.split_inclusive(|c: char| !c.is_ascii_digit()).enumerate() {
            let digits = part.trim_end_matches(|c: char| !c.is_ascii_digit());
            let class = match at {
                0 => format!("20[0-9]{{{}}}", digits.len() - 2),
                _ => format!("[0-9]{{{}}}", digits.len()),
            };
            shape += &if self.counters == 0 { class } else { format!("(?P<date{at}>{class})") };
            shape += &literal(&part[digits.len()..]);
            extract += &format!("$date{at}");
        }
        self.is_text = self.counters == 0;
        if self.is_text {
            (shape, extract) = (format!("(?P<date>{shape})"), "$date".to_owned());
        }
        self.pattern += &shape;
        let value = text.replace(|c: char| !c.is_ascii_digit(), "").parse().unwrap_or_default();
        self.ranks.push((extract, vec![value]));
    }

    fn counter(&mut self, digits: &str) {
        let widths = counter_widths(digits);
        let class = format!("[0-9]{{{},{}}}", widths.start(), widths.end());
        let is_first_time = is_time(digits) && self.ranks.len() == self.builds;
        self.build(digits, &class);
        if is_first_time {
            self.ranks.rotate_right(1);
        }
    }

    fn finish(self, end: &str) -> PolicyDraft {
        let pattern = format!("^{}{end}$", self.pattern);
        let mut values: Vec<_> =
            self.ranks.iter().flat_map(|(_, values)| values).copied().collect();
        if values.len() == 1 {
            let ordering = if self.is_text { Ordering::Alphabetical } else { Ordering::Numerical };
            return PolicyDraft::new(ordering, pattern, &self.ranks[0].0);
        }
        let (mut extract, mut count) = (String::new(), 0);
        for (group, own) in &self.ranks {
            extract += [["", "."][usize::from(count > 0)], "-"][usize::from(count == 3)];
            extract += group;
            count += own.len();
        }
        extract += if count == 2 { ".0" } else { "" };
        values.push(0);
        let pre = if count > 3 { "-0" } else { "" };
        let upper =
            if self.is_bounded { format!(" <{}.0.0{pre}", values[0] + 1) } else { String::new() };
        let range = format!(">={}.{}.{}{pre}{upper}", values[0], values[1], values[2]);
        PolicyDraft::new(Ordering::Semver(range), pattern, &extract)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The tag that the first one moves to, `itself` for a moving tag, or why there is no policy.
    fn outcome(image: &str, tags: &str) -> String {
        let listed: Vec<_> = tags.split_whitespace().map(str::to_owned).collect();
        match policy_draft(image, &listed[0], false, &listed) {
            Ok(policy_draft) if policy_draft.ordering == Ordering::Digest => "itself".to_owned(),
            Ok(policy_draft) => {
                let policy = policy_draft.policy().unwrap();
                assert!(policy.accepts(&listed[0]), "{policy_draft} for {tags}");
                policy.choose(&listed).unwrap().to_owned()
            }
            Err(reason) => reason,
        }
    }

    #[test]
    fn a_tag_moves_to_the_highest_of_its_form() {
        // The second tag is the right one.
        for tags in [
            "1.4.0 1.10.0 1.9.0 v1.11.0 2.0.0 1.12.0-rc.1 1.13 1.14.0-alpine",
            "v0.3.1 v0.4.0 0.5.0 v1.0.0",
            "1.02.3 1.03.0 2.00.0",
            "16.4-alpine 16.10-alpine 16.11 17.0-alpine 16.12-alpine3.20 16.12.1-alpine",
            "1.25.3-alpine3.20 1.27.0-alpine3.20 1.28.0-alpine3.21 1.29.0-alpine",
            "7.2.4-debian-12-r9 7.2.4-debian-12-r10 7.4.0-debian-13-r0 7.5.0-debian-12",
            "5.9.1.9070-ls235 5.9.1.10001-ls236 5.9.1.9999-ls300 6.0.0.1-ls1 5.10.0-ls1",
            "1.2.3.Final 1.2.4.Final 1.3.0.Beta1 2.0.0.Final",
            "1.2.3.4 1.2.3.10 1.2.4 2.0.0.0",
            "1.30.2-k3s1 1.30.2-k3s2 1.30.1-k3s9 1.31.0",
            "v1.30.2-rke2r1 v1.30.3-rke2r2 v1.30.3-rke2r1",
            "v3.2.0-vendor.6 v3.3.1-vendor.1 v3.2.0-vendor.7 v3.4.0-other.1",
            "1.2.3-r5-ls20 1.2.3-r6-ls21 1.2.3-r5-ls19",
            "16.1-15 16.2-1 16.1-16 17.0-1 16.3",
            "1.2.3-4 1.2.3-12 1.2.3-9730416",
            "1.2.3-20240110 1.2.3-20240211 1.2.3-9",
            "1.2.3-ubuntu-22.04 1.3.0-ubuntu-22.04 1.3.0-ubuntu-24.04",
            "1.2.3-22.04 1.3.0-22.04 1.3.0-24.04",
            "1.2.3-jdk17-x86_64 1.3.0-jdk17-x86_64 1.4.0-jdk21-x86_64",
            "1.2.3-acme7 1.3.0-acme7",
            "web-v2.14.18 web-v2.15.0 api-v2.16.0 web-v3.0.0 web-2.17.0",
            "pg14-v0.2.0 pg14-v0.3.0 pg15-v0.4.0",
            "python3.11-1.2.3 python3.11-1.3.0 python3.12-1.4.0",
            "16-3.4 16-3.5 17-3.6",
            "2.6.0-b7e19c0 2.7.0-0fa3d21 2.8.0",
            "2.6.0-4051872 2.7.0-0fa3d21 2.5.0-b7e19c0",
            "v1.2.3-9-gabcdef1 v1.2.3-12-g0123abc",
            "2024.8.3 2025.1.0 2024.12.9 2025.2",
            "2024.12.31 2025.01.02",
            "2024.1 2025.2 2025.3.1",
            "24.01-py3 24.12-py3 25.01-py3",
            "20240110 20250101 20250102-slim 9",
            "bookworm-20240110-slim bookworm-20240211-slim trixie-20250101-slim",
            "20240110.9 20240110.10 20240109.11",
            "2024-01-10-r2 2024-02-01-r1 2024-01-10-r3",
            "RELEASE.2024-01-16T16-07-38Z RELEASE.2024-02-01T01-00-00Z RELEASE.2025-01-01T00-00-00Z.fips",
            "main-3f2a9c1-1700000000 main-1234567-1700000001 dev-3f2a9c1-1800000000",
            "main-7-1700000000 main-1-1700000001",
            "build-998 build-1002 test-2000",
            "main-12 main-113 main-4051872",
            "12-debian-12-r27 12-debian-12-r100 13-debian-12-r200 12-debian-13-r300",
            "shop-101 shop-106 shop-102 shop-103 shop-104 shop-105",
        ] {
            assert_eq!(Some(&*outcome("web", tags)), tags.split(' ').nth(1), "{tags}");
        }
    }

    #[test]
    fn a_moving_tag_stays_itself() {
        let tags = "latest stable 7 v2 29-fpm-alpine 29-fpm-alpine3.20 22.04 ubuntu-2204 ubuntu2204 \
                    windowsservercore-ltsc2022 nanoserver-1809 python3.11-slim 1.2-latest 1.2.x jdk-17";
        for tag in tags.split_whitespace() {
            assert_eq!(outcome("web", &format!("{tag} ubuntu-2404 22.10")), "itself", "{tag}");
        }
        assert_eq!(outcome("library/ubuntu", "22.10 22.11"), "itself");
    }

    #[test]
    fn what_cannot_be_settled_has_a_reason() {
        for (tags, words) in [
            ("3f2a9c1", "no order"),
            ("main-3f2a9c1", "no order"),
            ("main-4051872 main-9730416 main-b7e19c0", "no order"),
            ("1.2.3-rc.1", "prerelease"),
            ("1.2.3-beta2-alpine", "prerelease"),
            ("1.2.3rc1", "prerelease"),
            ("1.2.3.Beta1", "prerelease"),
            ("2.6.0-4051872 2.6.0-9730416", "`4051872`"),
            ("1.2.3-acme7 1.2.3-acme8", "`acme7`"),
            ("1.2.3-acme7 1.2.3-acme8 1.3.0-acme7", "`acme7`"),
            ("distro-2204 distro-2404", "`2204`"),
            ("pr-123 pr-124", "no known scheme"),
            ("1234 1235", "no known scheme"),
        ] {
            let outcome = outcome("web", tags);
            assert!(outcome.contains(words), "{tags}: {outcome}");
        }
    }
}
