//! Reads lists that come in pages. Pages are asked for by number, so a link cannot lead the token away.

use super::errors::ApiError;
use crate::domain::types::diagnostic::Problem;

const MAX_PAGES: u32 = 2000;
const MAX_PAGES_BEFORE_MERGE: u32 = 20;

/// The content of one page.
pub struct Paged<T> {
    pub content: T,
    /// Whether the reply names a next page.
    pub has_more: bool,
}

impl<T> Paged<T> {
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Paged<U> {
        Paged { content: convert(self.content), has_more: self.has_more }
    }
}

impl<T> Paged<Vec<T>> {
    /// Whether the list ends here. A page that has `size` items may not be the last, whatever its
    /// reply says.
    pub fn is_last(&self, size: u8) -> bool {
        !self.has_more && self.content.len() != usize::from(size)
    }

    pub fn convert<U: From<T>>(self) -> Paged<Vec<U>> {
        self.map(|items| items.into_iter().map(U::from).collect())
    }
}

/// Every item of a list whose pages hold up to `size`.
pub async fn all_pages<T, F>(
    task: &str,
    size: u8,
    page: impl Fn(u32) -> F,
) -> Result<Vec<T>, ApiError>
where
    F: Future<Output = Result<Paged<Vec<T>>, ApiError>>,
{
    let mut all = Vec::new();
    for number in 1..=MAX_PAGES {
        let page = page(number).await?;
        let is_last = page.is_last(size);
        all.extend(page.content);
        if is_last {
            return Ok(all);
        }
    }
    let cause = format!("cannot {task}: there are more than {MAX_PAGES} pages");
    Err(Problem::new(cause, "check any proxy before the forge").into())
}

/// Every check, review or rule that bears on a merge. `None` if the token may not read the list; a
/// forge that has no such list has no items.
pub async fn all_readable<T, F>(
    task: &str,
    page: impl Fn(u32) -> F,
) -> Result<Option<Vec<T>>, Problem>
where
    F: Future<Output = Result<Paged<Vec<T>>, ApiError>>,
{
    let mut all = Vec::new();
    for number in 1..=MAX_PAGES_BEFORE_MERGE {
        let Paged { content, has_more } = match page(number).await {
            Err(error) if error.reply_is(|reply| reply.is_forbidden()) => return Ok(None),
            Err(error) if error.has_status(404) => return Ok(Some(all)),
            outcome => outcome?,
        };
        let is_last = content.is_empty() || !has_more;
        all.extend(content);
        if is_last {
            return Ok(Some(all));
        }
    }
    let cause =
        format!("cannot {task}: there are more than {MAX_PAGES_BEFORE_MERGE} pages of them");
    Err(Problem::new(cause, "merge this pull request by hand"))
}
