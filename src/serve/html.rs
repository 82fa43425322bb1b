//! HTML in which nothing but the program's own literals can be markup.

use url::Url;

use crate::domain::types::text::printable;

#[derive(Default)]
pub struct Html(String);

pub fn text(content: &str) -> Html {
    let mut escaped = String::new();
    for c in printable(content).chars() {
        match c {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '"' => escaped.push_str("&quot;"),
            '\'' => escaped.push_str("&#39;"),
            _ => escaped.push(c),
        }
    }
    Html(escaped)
}

/// `open` is the inside of the start tag, as in `td class="ok"`.
pub fn element(open: &'static str, children: impl IntoIterator<Item = Html>) -> Html {
    let name = open.split(' ').next().unwrap_or(open);
    Html(format!("<{open}>{}</{name}>", children.into_iter().collect::<Html>().0))
}

/// An element that holds only text.
pub fn leaf(open: &'static str, content: &str) -> Html {
    element(open, [text(content)])
}

/// A message, with what it has between backticks as code.
pub fn prose(message: &str) -> Html {
    let part = |(index, part)| if index % 2 == 0 { text(part) } else { leaf("code", part) };
    message.split('`').enumerate().map(part).collect()
}

/// Plain text unless the address is an HTTP one.
pub fn link(address: &str, label: &str) -> Html {
    match Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https")) {
        Some(url) => Html(format!(r#"<a href="{}">{}</a>"#, text(url.as_str()).0, text(label).0)),
        None => text(label),
    }
}

pub fn document(head: &'static str, style: &'static str, body: Html) -> String {
    format!(
        "<!doctype html>\n<html lang=\"en\"><head>{head}<style>{style}</style></head><body>{}</body></html>\n",
        body.0
    )
}

impl FromIterator<Html> for Html {
    fn from_iter<I: IntoIterator<Item = Html>>(parts: I) -> Self {
        Self(parts.into_iter().map(|part| part.0).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_http_address_becomes_a_link() {
        assert_eq!(link("javascript:alert(1)", "<b>").0, "&lt;b&gt;");
        assert_eq!(link("http://a.test/'?\"", "1").0, r#"<a href="http://a.test/&#39;?%22">1</a>"#);
    }
}
