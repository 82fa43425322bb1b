//! A repository's pages.

use url::Url;

use super::ForgeKind;

#[derive(Clone, Debug)]
pub struct FileUrls {
    kind: ForgeKind,
    home: Url,
}

impl FileUrls {
    pub fn new(kind: ForgeKind, home: Option<&str>) -> Option<Self> {
        let home = Url::parse(home?).ok().filter(|url| url.scheme().starts_with("http"))?;
        Some(Self { kind, home })
    }

    /// What makes a link of a pull request's number.
    pub fn pull_sign(&self) -> char {
        if self.kind == ForgeKind::GitLab { '!' } else { '#' }
    }

    /// A line of a file as a commit has it, which stays right whatever the branches do.
    pub fn line(&self, commit: &str, file: &str, line: usize) -> String {
        let route = match self.kind {
            ForgeKind::GitHub => "blob",
            ForgeKind::GitLab => "-/blob",
            ForgeKind::Gitea => "src/commit",
        };
        let spell = |byte: u8| match byte {
            b'/' | b'.' | b'-' | b'_' => char::from(byte).to_string(),
            _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
            _ => format!("%{byte:02X}"),
        };
        let file: String = file.bytes().map(spell).collect();
        format!("{}/{route}/{commit}/{file}#L{line}", self.home.as_str().trim_end_matches('/'))
    }
}
