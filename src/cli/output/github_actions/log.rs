//! The job's log. The runner reads both streams, and obeys a line that starts with `::` or holds `##[`.

use std::io;
use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::annotations::data;

/// Takes the colours out of a text, and puts a backslash into whatever could start a command.
///
/// Only visible ASCII counts as keeping the signs apart, since the runner skips any blank and may
/// compare without regard to invisible characters.
pub fn defuse(text: &str) -> String {
    let (mut safe, mut seen) = (String::with_capacity(text.len()), String::new());
    for c in anstream::adapter::strip_str(text).flat_map(str::chars) {
        if (c == ':' && seen == ":") || (c == '[' && seen.ends_with("##")) {
            safe.push('\\');
        }
        safe.push(c);
        if matches!(c, '\n' | '\r') {
            seen.clear();
        } else if c.is_ascii_graphic() {
            seen.push(c);
        }
    }
    safe
}

/// Standard error for one log event, which is written when this is dropped.
#[derive(Default)]
pub struct Defused(Vec<u8>);

impl Write for Defused {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Defused {
    fn drop(&mut self) {
        let _ = io::stderr().write_all(defuse(&String::from_utf8_lossy(&self.0)).as_bytes());
    }
}

/// Only under a runner: anywhere else the command would just show the token.
pub fn start_masking() {
    if super::variable("GITHUB_ACTIONS").is_some_and(|value| value == "true") {
        crate::sys::secret::on_new_secret(mask);
    }
}

/// Has the runner hide a new token, and the form in which git sends it. This goes to stderr, which
/// is seldom saved to a file.
fn mask(token: &str) {
    for secret in [token, &BASE64_STANDARD.encode(format!("x-access-token:{token}"))] {
        let _ = io::stderr().write_all(format!("::add-mask::{}\n", data(secret)).as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_command_is_left_and_other_text_is_unchanged() {
        for (text, safe) in [
            ("::error::a", r":\:error::a"),
            ("a\n \t\u{a0}:::b", "a\n \t\u{a0}:\\::b"),
            ("a\r::b", "a\r:\\:b"),
            ("\x1b[1m:\x1b[0m:b", r":\:b"),
            ("a ###[b] #\u{200b}#[c]", "a ###\\[b] #\u{200b}#\\[c]"),
            ("ns::a # [b] http://[::1]\n", "ns::a # [b] http://[::1]\n"),
        ] {
            assert_eq!(defuse(text), safe);
        }
    }
}
