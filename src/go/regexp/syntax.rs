//! Regular expressions in Go's syntax, translated for the `regex` crate.
//!
//! The two read some patterns differently (`{,2}`, `[\w-.]`, `a++`, `\<`), so a pattern is never
//! passed through: each piece is read by Go's rules and written in a form with one meaning.

const MAX_COUNT: u32 = 1000;

pub struct Translation {
    /// In the syntax of the `regex` crate, with no names on its groups.
    pub output: String,
    /// The name of each group, from group 1. Go allows one name on several.
    pub names: Vec<Option<String>>,
    pub greatest_count: u32,
}

pub fn translate(source: &str) -> Result<Translation, String> {
    let mut translator = Translator { rest: source, ..Translator::default() };
    while let Some(c) = translator.next() {
        translator.piece(c)?;
    }
    let Translator { output, names, greatest_count, .. } = translator;
    Ok(Translation { output, names, greatest_count })
}

#[derive(Default)]
struct Translator<'a> {
    rest: &'a str,
    output: String,
    names: Vec<Option<String>>,
    after_repeat: bool,
    /// Go limits the product of nested counts: this is that of the last item, and the greatest so
    /// far in each open group.
    last_count: u32,
    group_counts: Vec<u32>,
    greatest_count: u32,
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// Takes the text up to `end`, and `end` too.
    fn until(&mut self, end: &str) -> Result<&'a str, String> {
        let (text, rest) = self.rest.split_once(end).ok_or(format!("missing closing `{end}`"))?;
        self.rest = rest;
        Ok(text)
    }

    fn piece(&mut self, c: char) -> Result<(), String> {
        match c {
            '*' | '+' | '?' => return self.repeat(&c.to_string(), 1),
            '{' if let Some((text, count)) = counts(self.rest) => {
                self.until("}")?;
                return self.repeat(&format!("{{{text}}}"), count);
            }
            '(' => self.group()?,
            '[' => self.class()?,
            '\\' => self.escape()?,
            ')' | '|' | '^' | '$' | '.' => self.output.push(c),
            _ => self.literal(c),
        }
        self.after_repeat = false;
        self.last_count = if c == ')' { self.group_counts.pop().unwrap_or(1) } else { 1 };
        self.note_count();
        Ok(())
    }

    fn note_count(&mut self) {
        self.greatest_count = self.greatest_count.max(self.last_count);
        if let Some(greatest) = self.group_counts.last_mut() {
            *greatest = self.last_count.max(*greatest);
        }
    }

    fn literal(&mut self, c: char) {
        self.output += &regex::escape(c.encode_utf8(&mut [0; 4]));
    }

    fn repeat(&mut self, operator: &str, count: u32) -> Result<(), String> {
        if std::mem::replace(&mut self.after_repeat, true) {
            return Err(format!("`{operator}` repeats a repetition"));
        }
        self.last_count = self.last_count.saturating_mul(count.max(1));
        if self.last_count > MAX_COUNT {
            return Err(format!("`{operator}` repeats more than {MAX_COUNT} times"));
        }
        self.note_count();
        self.output += operator;
        if self.eat("?") {
            self.output.push('?');
        }
        Ok(())
    }

    fn group(&mut self) -> Result<(), String> {
        self.output.push('(');
        self.group_counts.push(1);
        if ["?=", "?!", "?<=", "?<!"].iter().any(|start| self.rest.starts_with(start)) {
            return Err("Go has no look-ahead or look-behind".to_owned());
        }
        if self.eat("?P<") || self.eat("?<") {
            let name = self.until(">")?;
            if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                return Err(format!("`{name}` is not a valid group name"));
            }
            self.names.push(Some(name.to_owned()));
        } else if self.eat("?") {
            let rest = self.rest.trim_start_matches(['i', 'm', 's', 'U', '-']);
            self.output += &format!("?{}", &self.rest[..self.rest.len() - rest.len()]);
            self.rest = rest;
            if self.eat(":") {
                self.output.push(':');
            } else if !self.rest.starts_with(')') {
                return Err("the only flags are `i`, `m`, `s` and `U`".to_owned());
            }
        } else {
            self.names.push(None);
        }
        Ok(())
    }

    fn escape(&mut self) -> Result<(), String> {
        if self.eat("Q") {
            let (quoted, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
            self.output += &regex::escape(quoted);
            self.rest = rest;
        } else if let Some(assertion) = ["A", "z", "b", "B"].into_iter().find(|a| self.eat(a)) {
            self.output += &format!(r"\{assertion}");
        } else if !self.named_class()? {
            let c = self.escaped_char()?;
            self.literal(c);
        }
        Ok(())
    }

    /// Translates `\d`, `\pL` and the like, if one follows the backslash just read.
    fn named_class(&mut self) -> Result<bool, String> {
        let Some(letter) = self.rest.chars().next().filter(|c| "dDsSwWpP".contains(*c)) else {
            return Ok(false);
        };
        self.next();
        let mut negated = letter.is_ascii_uppercase();
        let members = match letter.to_ascii_lowercase() {
            'd' => "0-9".to_owned(),
            's' => r"\t\n\f\r ".to_owned(),
            'w' => "0-9A-Za-z_".to_owned(),
            _ if self.eat("{") => {
                negated ^= self.eat("^");
                format!(r"\p{{{}}}", self.until("}")?)
            }
            _ => format!(r"\p{}", self.next().ok_or(r"`\p` needs a class name")?),
        };
        self.output += &format!("[{}{members}]", if negated { "^" } else { "" });
        Ok(true)
    }

    fn escaped_char(&mut self) -> Result<char, String> {
        let is_octal = |c: char| c.is_digit(8);
        let c = self.next().ok_or("the pattern ends in a backslash")?;
        let code = match c {
            // One digit alone, other than 0, would be a back-reference.
            '0'..='7' if c == '0' || self.rest.starts_with(is_octal) => {
                let more = self.rest.chars().take(2).take_while(|c| is_octal(*c)).count();
                let digits: String =
                    [c].into_iter().chain((0..more).filter_map(|_| self.next())).collect();
                u32::from_str_radix(&digits, 8).ok()
            }
            'x' if self.eat("{") => hexadecimal(self.until("}")?),
            'x' => self.next().zip(self.next()).and_then(|(a, b)| hexadecimal(&format!("{a}{b}"))),
            'a' => Some(0x07),
            't' => Some(0x09),
            'n' => Some(0x0a),
            'v' => Some(0x0b),
            'f' => Some(0x0c),
            'r' => Some(0x0d),
            _ => (c.is_ascii() && !c.is_ascii_alphanumeric()).then_some(u32::from(c)),
        };
        code.and_then(char::from_u32).ok_or(format!(r"`\{c}` is not a valid escape"))
    }

    fn class(&mut self) -> Result<(), String> {
        let opening = if self.eat("^") { "[^" } else { "[" };
        self.output += opening;
        // A `]` that comes first is a member.
        loop {
            self.class_item()?;
            if self.eat("]") {
                self.output.push(']');
                return Ok(());
            }
        }
    }

    fn class_item(&mut self) -> Result<(), String> {
        const POSIX: &str =
            "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
        if self.rest.strip_prefix("[:").is_some_and(|rest| rest.contains(":]")) {
            self.eat("[:");
            let name = self.until(":]")?;
            if !POSIX.split(' ').any(|known| known == name.strip_prefix('^').unwrap_or(name)) {
                return Err(format!("`[:{name}:]` is not a class"));
            }
            self.output += &format!("[:{name}:]");
            return Ok(());
        }
        let start = self.rest;
        if self.eat("\\") && self.named_class()? {
            return Ok(());
        }
        self.rest = start;
        let low = self.class_char()?;
        let is_range = !self.rest.starts_with("-]") && self.eat("-");
        let high = if is_range { self.class_char()? } else { low };
        self.output += &format!(r"\x{{{:x}}}-\x{{{:x}}}", u32::from(low), u32::from(high));
        Ok(())
    }

    fn class_char(&mut self) -> Result<char, String> {
        match self.next().ok_or("missing closing `]`")? {
            '\\' => self.escaped_char(),
            c => Ok(c),
        }
    }
}

fn hexadecimal(digits: &str) -> Option<u32> {
    u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
}

/// The inside and the greatest count of `n}`, `n,}` or `n,m}`. After any other text a `{` is
/// literal.
fn counts(text: &str) -> Option<(&str, u32)> {
    let number = |digits: &str| {
        let valid = digits == "0" || digits.starts_with(|c| ('1'..='9').contains(&c));
        (valid && digits.bytes().all(|b| b.is_ascii_digit()))
            .then(|| digits.parse().unwrap_or(u32::MAX))
    };
    let (inside, _) = text.split_once('}')?;
    let greatest = match inside.split_once(',') {
        None => number(inside)?,
        Some((least, "")) => number(least)?,
        Some((least, most)) => number(least)?.max(number(most)?),
    };
    Some((inside, greatest))
}
