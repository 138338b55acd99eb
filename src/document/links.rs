//! Resolving a page's links within a bound, and Markdown with less of its links.

use std::cell::Cell;

use pulldown_cmark::{Event, LinkType, Parser, Tag};
use url::Url;

/// Sites and browsers refuse much longer addresses.
const MAX_URL_BYTES: usize = 2048;
const MAX_RESOLVED_BYTES: usize = 8 << 20;

/// Makes one page's links absolute. Each repeats the base, so a few bytes of markup can make a long address.
pub struct Resolver<'b> {
    base: Option<&'b Url>,
    bytes_left: Cell<usize>,
}

impl<'b> Resolver<'b> {
    pub fn new(base: Option<&'b Url>) -> Self {
        Self { base: base.filter(|base| base.as_str().len() <= MAX_URL_BYTES), bytes_left: MAX_RESOLVED_BYTES.into() }
    }

    pub fn has_base(&self) -> bool {
        self.base.is_some()
    }

    /// `None` if the link is not valid, is too long, or comes after the page's share has been used.
    pub fn resolve(&self, href: &str) -> Option<Url> {
        if href.len() > MAX_URL_BYTES || self.bytes_left.get() == 0 {
            return None;
        }
        let url = Url::options().base_url(self.base).parse(href.trim()).ok()?;
        self.bytes_left.update(|left| left.saturating_sub(url.as_str().len()));
        Some(url).filter(|url| url.as_str().len() <= MAX_URL_BYTES)
    }
}

/// The text less the targets of its links, and how many of its bytes are link labels.
pub fn visible_text(markdown: &str) -> (String, usize) {
    let (mut text, mut linked, mut rest) = (String::with_capacity(markdown.len()), 0, markdown);
    while let Some((before, after)) = rest.split_once("](") {
        let target = after.find([')', '\n']).unwrap_or(after.len());
        let (plain, label) = before.rsplit_once('[').unwrap_or((before, ""));
        text.extend([plain, label]);
        linked += label.len();
        rest = after[target..].strip_prefix(')').unwrap_or(&after[target..]);
    }
    text.push_str(rest);
    (text, linked)
}

/// The Markdown with only the label left of each link whose target `is_dropped`. Code stays as it is.
pub fn without_links(markdown: &str, is_dropped: impl Fn(&str) -> bool) -> String {
    let (mut out, mut copied) = (String::with_capacity(markdown.len()), 0);
    for (event, range) in Parser::new(markdown).into_offset_iter() {
        if let Event::Start(Tag::Link { link_type: LinkType::Inline, dest_url, .. }) = event
            && range.start >= copied
            && is_dropped(&dest_url)
            && let Some((label, _)) = markdown[range.clone()].rsplit_once("](")
        {
            out.extend([&markdown[copied..range.start], &label[1..]]);
            copied = range.end;
        }
    }
    out + &markdown[copied..]
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_chosen_links_lose_their_targets() {
        let markdown = "See [`a`](a.md), [b](https://b.test) and `f[i](x)`.";
        assert_eq!(
            super::without_links(markdown, |target| !target.contains(':')),
            "See `a`, [b](https://b.test) and `f[i](x)`."
        );
    }
}
