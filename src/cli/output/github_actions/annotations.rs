//! Diagnostics as workflow commands, which GitHub Actions turns into annotations.

use crate::domain::types::diagnostic::{Diagnostic, Severity};
use crate::domain::types::text::printable;

/// One line for each diagnostic, whatever its text holds.
pub fn commands(diagnostics: &[Diagnostic]) -> String {
    diagnostics.iter().map(command).collect()
}

fn command(diagnostic: &Diagnostic) -> String {
    let Diagnostic { file, line, code, problem } = diagnostic;
    let level = match code.severity() {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "notice",
    };
    let properties = match (file, line) {
        (Some(file), Some(line)) => format!("file={},line={line},", property(file)),
        (Some(file), None) => format!("file={},", property(file)),
        (None, _) => String::new(),
    };
    // The job's log shows the message alone, so that has the place too.
    let place = diagnostic.place().map(|place| place + ": ").unwrap_or_default();
    // The runner decodes line breaks before it logs a message, so foreign ones are spelt out.
    let [cause, remedy] =
        [&format!("{place}{}", problem.cause), &problem.remedy].map(|text| data(&printable(text)));
    format!("::{level} {properties}title={}::{cause}%0Ahelp: {remedy}\n", code.as_str())
}

/// What follows a command's name and properties.
pub fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    printable(&data(text).replace(':', "%3A").replace(',', "%2C"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::types::diagnostic::{Code, Problem};

    #[test]
    fn a_note_without_a_file_is_a_notice_with_a_title() {
        let note = Problem::new("a", "b").general(Code::OldTemplateField);
        assert_eq!(commands(&[note]), "::notice title=old-template-field::a%0Ahelp: b\n");
    }
}
