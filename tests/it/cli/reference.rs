//! Completions.

use std::process::Command;

use crate::support::bot::Bot;

#[test]
fn bash_completes_commands_flags_and_values() {
    let bot = Bot::new();
    bot.write("completions", bot.run(&["completions", "bash"]).exits(0).stdout);
    for (line, expected) in
        [("ser", "serve"), ("serve --sh", "--shard"), ("run --forge gitl", "gitlab")]
    {
        let script = format!(
            "source completions; COMP_WORDS=(imagebump {line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _imagebump imagebump \"${{COMP_WORDS[COMP_CWORD]}}\" \"${{COMP_WORDS[COMP_CWORD-1]}}\"; echo ${{COMPREPLY[@]}}"
        );
        let output =
            Command::new("bash").args(["-c", &script]).current_dir(bot.path("")).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), expected);
    }
    for shell in ["zsh", "fish", "powershell"] {
        bot.run(&["completions", shell]).exits(0).says("dry-run");
    }
}
