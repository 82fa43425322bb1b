//! What GitLab does to a description before it stores it.

const COMMANDS: [&str; 12] = [
    "approve",
    "assign",
    "assign_reviewer",
    "close",
    "draft",
    "label",
    "lock",
    "merge",
    "ready",
    "rebase",
    "reopen",
    "title",
];

/// The description as stored, and the quick actions that were taken out of it.
pub fn split_quick_actions(description: &str) -> (String, Vec<&'static str>) {
    let description = description.replace('\r', "");
    let (mut kept, mut commands) = (Vec::new(), Vec::new());
    let mut in_code = false;
    for line in description.lines() {
        in_code ^= line.starts_with("```");
        match command_in(line) {
            Some(command) if !in_code => commands.push(command),
            _ => kept.push(line),
        }
    }
    (kept.join("\n").trim_end().to_owned(), commands)
}

fn command_in(line: &str) -> Option<&'static str> {
    let word = line.strip_prefix('/')?.split(' ').next()?;
    COMMANDS.into_iter().find(|command| command.eq_ignore_ascii_case(word))
}
