//! The patterns of Go's `path.Match`.

/// The same pattern as a regular expression. In Git's pathspecs a wildcard `crosses_slashes`.
pub fn to_regex(pattern: &str, crosses_slashes: bool) -> String {
    let (any, mut chars, mut in_class) =
        (if crosses_slashes { "." } else { "[^/]" }, pattern.chars().peekable(), false);
    let mut regex = "^".to_owned();
    while let Some(c) = chars.next() {
        match (c, in_class) {
            ('\\', _) => regex += &regex::escape(&String::from_iter(chars.next())),
            ('*', false) if crosses_slashes && chars.next_if_eq(&'*').is_some() => {
                regex += if chars.next_if_eq(&'/').is_some() { "(?:.*/)?" } else { ".*" };
            }
            ('*', false) => regex += &format!("{any}*"),
            ('?', false) => regex += any,
            ('[', false) | (']', true) => {
                regex.push(c);
                in_class = !in_class;
            }
            ('^' | '-', true) => regex.push(c),
            _ => regex += &regex::escape(&c.to_string()),
        }
    }
    regex + "$"
}

#[cfg(test)]
mod tests {
    #[test]
    fn wildcards_and_classes_match_as_in_go() {
        for (pattern, crosses, yes, no) in [
            ("1.6.*", false, "1.6.0 1.6.", "1x6.0 1.6.a/b 11.6.0"),
            ("v?-[a-c][^0-9]", false, "v1-bx", "v1-dx v1-b1 v-bx"),
            (r"a\*", false, "a*", "ab"),
            (
                "apps/**/config.json",
                true,
                "apps/config.json apps/a/b/config.json",
                "apps/aconfig.json",
            ),
            ("apps/*.yaml", true, "apps/a.yaml apps/a/b.yaml", "a.yaml"),
        ] {
            let regex = regex::Regex::new(&super::to_regex(pattern, crosses)).unwrap();
            assert!(
                yes.split(' ').all(|it| regex.is_match(it))
                    && !no.split(' ').any(|it| regex.is_match(it)),
                "{pattern}"
            );
        }
    }
}
