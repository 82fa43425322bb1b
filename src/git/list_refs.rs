//! Lists the refs that a pass needs: HEAD, the branches and the bot's own refs.
//!
//! `git ls-remote` applies its patterns only after the server has sent every ref, with one for each
//! pull request. So the server gets the protocol's `ls-refs` command, with prefixes. Over HTTP it goes
//! through git's remote helper, which brings git's own login, proxy and certificates.

use std::io;
use std::sync::Arc;

use futures::FutureExt;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::ChildStdin;

use super::child::ChildOutput;
use super::command::Git;
use super::remote::{NAME, Remote, RemoteFailure};
use super::ssh;
use crate::domain::types::git::{MEMORY_REF, OWN_REF_PREFIX, Refs};

const HEAD: &str = "HEAD";
const BRANCHES: &str = "refs/heads/";
const PREFIXES: [&str; 3] = [HEAD, BRANCHES, OWN_REF_PREFIX];

impl Remote {
    /// One attempt. The caller bounds its time.
    pub(super) async fn list_refs_once(&self, git: Arc<Git<'_>>) -> Result<Refs, RemoteFailure> {
        // The user's `insteadOf` may lead to another protocol.
        let url = self.once(git.clone(), &["ls-remote", "--get-url", NAME], b"").await?;
        let url = String::from_utf8_lossy(&url);
        let output = if url.starts_with("http://") || url.starts_with("https://") {
            git.converse(&["remote-http", NAME], |i, o| ask_helper(i, o).map(as_output)).await
        } else if let Some(args) = ssh::upload_pack_args(&git, url.trim_end()) {
            let args = Vec::from_iter(args.iter().map(String::as_str));
            git.converse(&args, |i, o| ask_upload_pack(i, o).map(as_output)).await
        } else {
            return Ok(read_listing(&self.once(git, &ls_remote(NAME), b"").await?));
        };
        let output = output.map_err(RemoteFailure::local)?;
        // The helper also exits well after a request that failed.
        if output.status.success() && output.stdout.ends_with(b"\n\n") {
            Ok(read_listing(&output.stdout))
        } else {
            Err(self.failure(&git, &["ls-remote"], &output))
        }
    }
}

/// The arguments that list the same refs over any protocol.
pub(super) fn ls_remote(remote: &str) -> [&str; 6] {
    ["ls-remote", "--symref", remote, HEAD, "refs/heads/*", MEMORY_REF]
}

/// What stands for a command's output. It ends with a blank line only if it has all the refs.
fn as_output(listing: io::Result<String>) -> io::Result<Vec<u8>> {
    Ok(match listing {
        Ok(listing) => format!("{listing}\n\n").into(),
        // A line that starts with `!` is the server's refusal, as in the output of a push.
        Err(error) if error.kind() == io::ErrorKind::InvalidData => format!("!{error}").into(),
        // The command has stopped, and its standard error says why.
        Err(_) => Vec::new(),
    })
}

async fn ask_helper(mut input: ChildStdin, output: ChildOutput) -> io::Result<String> {
    let (mut output, mut answer) = (BufReader::new(output), Vec::new());
    input.write_all(b"stateless-connect git-upload-pack\n").await?;
    output.read_until(b'\n', &mut answer).await?;
    if answer != b"\n" {
        // The server or the user's git does not speak version 2 of the protocol.
        input.write_all(b"list\n\n").await?;
        let mut listing = Vec::new();
        output.read_to_end(&mut listing).await?;
        return Ok(String::from_utf8_lossy(&listing).into());
    }
    let listing = ask_server(&mut input, &mut output).await?;
    // The helper marks the end of each reply.
    output.read_u32().await?;
    Ok(listing)
}

async fn ask_upload_pack(mut input: ChildStdin, output: ChildOutput) -> io::Result<String> {
    let listing = ask_server(&mut input, &mut BufReader::new(output)).await?;
    // This ends the session, unless the server has.
    input.write_all(b"0000").await.ok();
    Ok(listing)
}

async fn ask_server(
    input: &mut ChildStdin,
    output: &mut BufReader<ChildOutput>,
) -> io::Result<String> {
    let greeting = read_packets(output).await?;
    // An older server greets with every ref.
    if greeting.first().is_none_or(|line| line != "version 2") {
        return Ok(greeting.join("\n"));
    }
    input.write_all(ls_refs_command(&greeting).as_bytes()).await?;
    Ok(read_packets(output).await?.join("\n"))
}

fn ls_refs_command(capabilities: &[String]) -> String {
    let packet = |line: &str| format!("{:04x}{line}\n", line.len() + 5);
    let format = capabilities.iter().find(|line| line.starts_with("object-format="));
    let prefixes = PREFIXES.map(|prefix| packet(&format!("ref-prefix {prefix}")));
    format!(
        "{}{}0001{}{}0000",
        packet("command=ls-refs"),
        format.map(|line| packet(line)).unwrap_or_default(),
        packet("symrefs"),
        prefixes.concat()
    )
}

/// The lines of git's packets, up to a flush packet.
async fn read_packets(output: &mut BufReader<ChildOutput>) -> io::Result<Vec<String>> {
    let mut lines = Vec::new();
    let invalid = |why: &str| io::Error::new(io::ErrorKind::InvalidData, why);
    loop {
        let mut digits = [0; 4];
        output.read_exact(&mut digits).await?;
        let length = match usize::from_str_radix(&String::from_utf8_lossy(&digits), 16) {
            Ok(0) => return Ok(lines),
            Ok(length @ 4..) => length - 4,
            _ => return Err(invalid("the list of refs breaks off")),
        };
        let mut line = vec![0; length];
        output.read_exact(&mut line).await?;
        let line = String::from_utf8_lossy(&line).trim_end_matches('\n').to_owned();
        if let Some(refusal) = line.strip_prefix("ERR ") {
            return Err(invalid(refusal));
        }
        lines.push(line);
    }
}

/// Reads lines of `ID NAME`. `ls-remote`, the helper and each version of the protocol show HEAD's
/// target in their own way.
pub(super) fn read_listing(listing: &[u8]) -> Refs {
    let mut refs = Refs::default();
    for line in String::from_utf8_lossy(listing).lines() {
        let words = Vec::from_iter(line.split([' ', '\t', '\0']));
        match words[..] {
            [_, HEAD, ..] | ["ref:", _, HEAD] => {
                let branch = |word: &str| {
                    let mut marks = ["", "@", "symref-target:", "symref=HEAD:"].into_iter();
                    let name =
                        marks.find_map(|mark| word.strip_prefix(mark)?.strip_prefix(BRANCHES));
                    name.map(str::to_owned)
                };
                refs.default = words.iter().copied().find_map(branch).or(refs.default);
            }
            [id, name, ..] if id.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                if let Some(branch) = name.strip_prefix(BRANCHES) {
                    refs.branches.insert(branch.to_owned(), id.to_owned());
                } else if name.starts_with(OWN_REF_PREFIX) {
                    refs.own.insert(name.to_owned(), id.to_owned());
                }
            }
            _ => {}
        }
    }
    refs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_a_listing_gives_the_same_refs() {
        let rest = "1a refs/heads/main\n2b refs/imagebump/memory\n3c refs/pull/1/head\n";
        for head in [
            "ref: refs/heads/main\tHEAD\n1a\tHEAD",
            "@refs/heads/main HEAD",
            "1a HEAD symref-target:refs/heads/main",
            "1a HEAD\0thin-pack symref=HEAD:refs/heads/main agent=git/2",
        ] {
            let refs = read_listing(format!("{head}\n{rest}").as_bytes());
            assert_eq!(refs.default.as_deref(), Some("main"), "{head}");
            assert_eq!(refs.branches, [("main".into(), "1a".into())].into());
            assert_eq!(refs.own, [("refs/imagebump/memory".into(), "2b".into())].into());
        }
    }
}
