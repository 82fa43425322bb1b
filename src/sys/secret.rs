//! The operator's secrets. One in a file is read at each use, so it can be replaced at any time.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::sync::OnceLock;

use async_trait::async_trait;
use secrecy::{ExposeSecret, SecretString};

use crate::domain::types::diagnostic::Problem;
use crate::domain::types::text::{fingerprint, without_bom};

const MAX_BYTES: u64 = 1 << 20;

static NEW_SECRET_HOOK: OnceLock<fn(&str)> = OnceLock::new();

/// Has `hook` told of each secret that this process is given while it runs. The first hook stays.
pub fn on_new_secret(hook: fn(&str)) {
    NEW_SECRET_HOOK.get_or_init(|| hook);
}

/// Hands a secret that was just issued to the hook, before anything uses it.
pub fn announce(secret: &str) {
    if let Some(hook) = NEW_SECRET_HOOK.get() {
        hook(secret);
    }
}

#[derive(Clone)]
pub struct Secret {
    /// What to call it in a message. Never a path: people paste the secret itself there.
    pub origin: String,
    source: Source,
}

#[derive(Clone)]
enum Source {
    Value(SecretString),
    File(PathBuf),
}

/// Where the token for each request comes from.
#[async_trait]
pub trait Tokens: Send + Sync {
    async fn token(&self) -> Result<SecretString, Problem>;

    /// Hears that a token was refused, and says whether there is another to try.
    async fn replace(&self, refused: &SecretString) -> bool;

    /// Pauses if a refused token is so new that the server may not know it everywhere yet, and says
    /// whether to try it again.
    async fn wait_if_new(&self, _refused: &SecretString) -> bool {
        false
    }

    /// A name for the credential whose quota the requests use. It is no secret.
    fn quota_owner(&self) -> String;
}

impl Secret {
    pub fn of_variable(name: &str, value: String) -> Self {
        Self { origin: name.to_owned(), source: Source::Value(value.into()) }
    }

    /// `setting` is the key or variable that gave the path.
    pub fn of_file(setting: &str, path: PathBuf) -> Self {
        Self { origin: format!("the file that {setting} names"), source: Source::File(path) }
    }

    /// The text, without a byte order mark or the line end that files often have.
    pub fn text(&self) -> Result<SecretString, Problem> {
        let path = match &self.source {
            Source::Value(value) => return self.tidy(value.expose_secret()),
            Source::File(path) => path,
        };
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes));
        if let Err(error) = read {
            return Err(
                self.problem(&format!("cannot be read: {error}"), "check its path and its mode")
            );
        }
        let text = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0'));
        self.tidy(text.ok_or_else(|| self.problem("is not UTF-8 text", "save it as UTF-8"))?)
    }

    /// The text as a token, which has only visible ASCII.
    pub fn word(&self) -> Result<SecretString, Problem> {
        let text = self.text()?;
        let token = text.expose_secret().trim();
        if token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Ok(token.into());
        }
        let cause = format!(
            "the token in {} has blanks or other characters that no token has",
            self.origin
        );
        Err(Problem::new(cause, "put the token alone in it"))
    }

    /// A key in armour, as its readers want it. CI systems often store a line end as `\n`.
    pub fn key(&self) -> Result<SecretString, Problem> {
        let text = self.text()?;
        let text = text.expose_secret().replace("\\n", "\n");
        Ok(text.trim().lines().flat_map(|line| [line.trim(), "\n"]).collect::<String>().into())
    }

    pub fn problem(&self, what: &str, remedy: &str) -> Problem {
        Problem::new(format!("{} {what}", self.origin), remedy)
    }

    fn tidy(&self, text: &str) -> Result<SecretString, Problem> {
        let text = without_bom(text).trim_end_matches(['\r', '\n']);
        if text.trim().is_empty() {
            return Err(self.problem("is empty", "put the secret in it"));
        }
        Ok(text.into())
    }
}

#[async_trait]
impl Tokens for Secret {
    async fn token(&self) -> Result<SecretString, Problem> {
        self.word()
    }

    async fn replace(&self, refused: &SecretString) -> bool {
        self.word().is_ok_and(|now| now.expose_secret() != refused.expose_secret())
    }

    /// So few digits tell an operator's tokens apart, and are too few to confirm a guess at one.
    fn quota_owner(&self) -> String {
        self.word().map(|word| fingerprint([word.expose_secret()], 6)).unwrap_or_default()
    }
}
