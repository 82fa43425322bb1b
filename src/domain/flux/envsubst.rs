//! The `${variable}` syntax of Flux's post-build substitution.

use regex::Regex;

use crate::domain::types::diagnostic::Problem;

/// Values can be made of values, and so double at each Kustomization.
const MAX_LENGTH: usize = 1 << 20;
/// Trimming tries every prefix.
const MAX_TRIMMED: usize = 4096;
const MAX_NESTING: usize = 16;

pub enum VariableValue<'a> {
    Set(&'a str),
    Unset,
    /// Unset for all that Git says, so a default comes first, but a person gave it a value.
    Supplied(&'a str),
    /// It may be set in the cluster, so not even a default applies.
    Unknown,
}

/// Expands what can be known, and leaves every other `${…}` as it is written.
pub fn expand<'a>(text: &str, lookup: &dyn Fn(&str) -> VariableValue<'a>) -> String {
    expand_at(text, lookup, 0)
}

/// The variables that [`expand`] would replace, but for those inside a default.
pub fn references(text: &str) -> impl Iterator<Item = &str> {
    pieces(text, true).filter_map(|piece| match piece {
        Piece::Reference(body) => Some(split_name(body.strip_prefix('#').unwrap_or(body)).0),
        Piece::Text(_) => None,
    })
}

enum Piece<'a> {
    Text(&'a str),
    /// What stands between the braces.
    Reference(&'a str),
}

/// `$$` is an escape only outside braces.
fn pieces(mut rest: &str, is_outside: bool) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let text = rest;
        let (piece, length) = match text.find('$') {
            _ if text.is_empty() => return None,
            Some(0) if is_outside && text.starts_with("$$") => (Piece::Text("$"), 2),
            Some(0) if text.starts_with("${") => match closing(text) {
                Some(end) => (Piece::Reference(&text[2..end]), end + 1),
                None => (Piece::Text(text), text.len()),
            },
            Some(0) => (Piece::Text("$"), 1),
            Some(next) => (Piece::Text(&text[..next]), next),
            None => (Piece::Text(text), text.len()),
        };
        rest = &text[length..];
        Some(piece)
    })
}

/// Where the `${` at the start of `text` ends.
fn closing(text: &str) -> Option<usize> {
    let mut depth = 0;
    text.as_bytes()
        .windows(2)
        .position(|pair| {
            depth += i32::from(pair == b"${") - i32::from(pair[1] == b'}');
            depth == 0
        })
        .map(|before| before + 1)
}

fn split_name(body: &str) -> (&str, &str) {
    body.split_at(body.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(body.len()))
}

fn expand_at<'a>(text: &str, lookup: &dyn Fn(&str) -> VariableValue<'a>, nesting: usize) -> String {
    let mut expanded = String::new();
    for piece in pieces(text, nesting == 0) {
        match piece {
            Piece::Text(text) => expanded += text,
            Piece::Reference(body) => {
                let may_grow = nesting < MAX_NESTING && expanded.len() < MAX_LENGTH;
                let value = may_grow.then(|| evaluate(body, lookup, nesting)).flatten();
                expanded += &value.unwrap_or_else(|| format!("${{{body}}}"));
            }
        }
    }
    expanded
}

fn evaluate<'a>(
    body: &str,
    lookup: &dyn Fn(&str) -> VariableValue<'a>,
    nesting: usize,
) -> Option<String> {
    let argument = |text: &str| expand_at(text, lookup, nesting + 1);
    // An operand is text or one reference, never a mix.
    let known = |text: &str| {
        let is_reference = text.starts_with("${") && closing(text) == Some(text.len() - 1);
        let is_sound = is_reference || !(text.is_empty() || text.contains("${"));
        is_sound.then(|| argument(text)).filter(|text| !text.contains("${"))
    };
    let counted = body.strip_prefix('#');
    let (name, operation) = split_name(counted.unwrap_or(body));
    let default = [":=", ":-", ":+", ":?", "="].iter().find_map(|op| operation.strip_prefix(op));
    let value = match (lookup(name), default) {
        _ if name.is_empty() => return None,
        (
            VariableValue::Unset | VariableValue::Supplied(_) | VariableValue::Set(""),
            Some(default),
        ) => {
            return Some(argument(default));
        }
        (VariableValue::Set(value) | VariableValue::Supplied(value), _) => value,
        (VariableValue::Unset | VariableValue::Unknown, _) => return None,
    };
    let (first, others) = value.split_at(value.chars().next().map_or(0, char::len_utf8));
    match (operation, operation.split_at_checked(1)) {
        _ if counted.is_some() => operation.is_empty().then(|| value.len().to_string()),
        _ if operation.is_empty() || default.is_some() => Some(value.to_owned()),
        ("^", _) => Some(first.to_uppercase() + others),
        (",", _) => Some(first.to_lowercase() + others),
        ("^^", _) => Some(value.to_uppercase()),
        (",,", _) => Some(value.to_lowercase()),
        (_, Some((":", range))) => substring(value, range, &known),
        (_, Some((side @ ("#" | "%"), glob))) => {
            let longest = glob.strip_prefix(side);
            let (glob, longest) = (known(longest.unwrap_or(glob))?, longest.is_some());
            // Flux turns the pattern round too, which breaks its classes and escapes.
            let turned = |text: &str| text.chars().rev().collect::<String>();
            match side {
                "#" => trim(value, &glob, longest),
                _ => trim(&turned(value), &turned(&glob), longest).map(|kept| turned(&kept)),
            }
        }
        (_, Some(("/", rest))) => replace(value, rest, &known),
        _ => None,
    }
}

fn substring(value: &str, range: &str, known: &dyn Fn(&str) -> Option<String>) -> Option<String> {
    let colon = closing(range).filter(|_| range.starts_with("${")).unwrap_or(0);
    let (start, length) = match range[colon..].find(':').map(|at| range.split_at(colon + at)) {
        Some((start, length)) => (known(start)?, known(&length[1..])?),
        None => (known(range)?, value.len().to_string()),
    };
    let (Ok(start), Ok(length)) = (start.parse::<isize>(), length.parse::<isize>()) else {
        return Some(value.to_owned());
    };
    let start = match start < 0 {
        true => value.len().saturating_add_signed(start),
        false => start.unsigned_abs().min(value.len()),
    };
    let length = usize::try_from(length).ok()?;
    value.get(start..start.saturating_add(length).min(value.len())).map(str::to_owned)
}

/// Cuts from the start. A malformed pattern cuts nothing.
fn trim(value: &str, glob: &str, longest: bool) -> Option<String> {
    if value.len() > MAX_TRIMMED {
        return None;
    }
    let (mut pattern, mut in_class, mut chars) = (String::new(), false, glob.chars());
    while let Some(c) = chars.next() {
        in_class = (in_class || c == '[') && c != ']';
        match c {
            '\\' => match chars.next() {
                Some(c) => pattern += &regex::escape(&c.to_string()),
                None => return Some(value.to_owned()),
            },
            '*' if !in_class => pattern += ".*",
            '?' if !in_class => pattern += ".",
            '[' | ']' => pattern.push(c),
            '^' | '-' if in_class => pattern.push(c),
            _ => pattern += &regex::escape(&c.to_string()),
        }
    }
    let Ok(pattern) = Regex::new(&format!("^{pattern}$")) else { return Some(value.to_owned()) };
    let cuts = (0..=value.len()).filter_map(|at| value.split_at_checked(at));
    let matching = cuts.filter(|(cut, _)| !cut.is_empty() && pattern.is_match(cut));
    let kept = matching.map(|(_, kept)| kept);
    let kept = if longest { kept.min_by_key(|k| k.len()) } else { kept.max_by_key(|k| k.len()) };
    Some(kept.unwrap_or(value).to_owned())
}

/// `rest` follows the first `/`.
fn replace(value: &str, rest: &str, known: &dyn Fn(&str) -> Option<String>) -> Option<String> {
    let (mode, rest) = rest.split_at(usize::from(rest.starts_with(['/', '#', '%'])));
    let (at, _) = rest.match_indices('/').find(|(at, _)| !rest[..*at].ends_with('\\'))?;
    let operand = |text: &str| match text.contains("${") {
        true => known(text),
        false => Some(text.replace("\\/", "/").replace("\\\\", "\\").replace("$$", "$")),
    };
    let written = rest[at..].trim_start_matches('/');
    let (old, new) = (operand(&rest[..at])?, operand(written)?);
    if at == 0 || value.len().saturating_mul(new.len()) > MAX_LENGTH {
        return None;
    }
    let replaced = match mode {
        "/" => Some(value.replace(&old, &new)),
        "#" | "%" if written.is_empty() => None,
        "#" => value.strip_prefix(&old).map(|rest| format!("{new}{rest}")),
        "%" => value.strip_suffix(&old).map(|rest| format!("{rest}{new}")),
        _ => Some(value.replacen(&old, &new, 1)),
    };
    Some(replaced.unwrap_or_else(|| value.to_owned()))
}

/// The first variable that is left in a text.
pub fn left_in(text: &str) -> Option<&str> {
    let is_name = |name: &&str| name.starts_with(|c: char| c.is_alphabetic() || c == '_');
    references(text).find(is_name)
}

pub fn unknown_variable(field: &str, name: &str, reason: &str) -> Problem {
    Problem::new(
        format!("`{field}` needs the variable `{name}`, which is unknown: {reason}"),
        format!(
            "set it in Git, or supply it with `variables` in the repository's settings or `--var {name}=VALUE`"
        ),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(text: &str) -> String {
        expand(text, &|name| match name {
            "v" => VariableValue::Set("ab-cd.ab"),
            "path" => VariableValue::Set("a/b/c"),
            "UP" => VariableValue::Set("ÉCOLE"),
            "n" => VariableValue::Set("2"),
            "empty" => VariableValue::Set(""),
            "secret" => VariableValue::Unknown,
            _ => VariableValue::Unset,
        })
    }

    #[test]
    fn every_form_expands() {
        for (text, result) in [
            ("<${v}${empty}>", "<ab-cd.ab>"),
            ("$v $ $${v} $$$$ a$", "$v $ ${v} $$ a$"),
            ("${no:=d} ${no:-d} ${no=d} ${empty:+d} ${empty:?d} ${v:=d}", "d d d d d ab-cd.ab"),
            ("${no:=x${none:=${path}}y}|${no:=}|", "xa/b/cy||"),
            ("${#v} ${v^} ${v^^} ${UP,} ${UP,,}", "8 Ab-cd.ab AB-CD.AB éCOLE école"),
            ("${v:3} ${v:3:2} ${v:6:9} ${v:99}", "cd.ab cd ab "),
            ("${v#*b} ${v##*b}| ${v%a*} ${v%%a*}| ${v#x}", "-cd.ab | ab-cd. | ab-cd.ab"),
            ("${v#[a-c]?} ${path##*/} ${path%/*}", "-cd.ab c a/b"),
            ("${v/ab/x} ${v//ab/x} ${v/#ab/} ${v/%ab/x}", "x-cd.ab x-cd.x ab-cd.ab ab-cd.x"),
            ("${v/ab/} ${v/%ab/} ${v/ab//x} ${v/${empty}/x}", "-cd.ab ab-cd.ab x-cd.ab xab-cd.ab"),
            (r"${v/ab/$$} ${v/ab/\\} ${v/ab/${path}}", r"$-cd.ab \-cd.ab a/b/c-cd.ab"),
            ("${no:=a$$b} ${no:=$${v}} ${no:=^v[0-9]{2}$}", "a$$b $ab-cd.ab ^v[0-9]{2$}"),
            (r"${v%[a-c]} ${v%\.ab} ${v%.ab} ${v#${empty}}", "ab-cd.ab ab-cd.ab ab-cd ab-cd.ab"),
            ("${v:1:x} ${v: -2} ${v:${n}} ${v:${n}:${n}}", "ab-cd.ab ab-cd.ab -cd.ab -c"),
            (r"${path//\//-} ${v/./\/}", "a-b-c ab-cd/ab"),
        ] {
            assert_eq!(expanded(text), result, "{text}");
        }
    }

    #[test]
    fn what_is_unknown_or_malformed_stays() {
        let unknown = ["${no}", "${secret}", "${secret:=d}", "${no^^}", "${v/${secret}/x}"];
        let malformed = ["${v-d}", "${v+d}", "${v/a}", "${a.b}", "${}", "${v", "${UP:1}", "${vé€}"];
        let operands =
            ["${v#}", "${v:}", "${v:1:}", "${v:1:-2}", "${v///x}", "${v#a${n}}", "${v/a/x${n}}"];
        for text in unknown.into_iter().chain(malformed).chain(operands) {
            assert_eq!(expanded(text), text);
        }
        let deep = "${no:=".repeat(5000) + &"}".repeat(5000);
        assert!(expanded(&deep).starts_with("${no:="));
    }
}
