//! What stands within a sentence: links, pictures, readings and powers.

use url::Url;

use super::MarkdownWriter;
use crate::document::html::tree::Element;
use crate::document::html::{icons, math};
use crate::util::text;

const MAX_LINK_BYTES: usize = 600;
const MAX_CAPTION_CHARS: usize = 600;

impl MarkdownWriter<'_> {
    pub(super) fn link(&mut self, element: &Element) {
        if element.is_permalink() {
            return;
        }
        if element.attr("href").is_some()
            && !element.has_own_text()
            && element.elements().next().is_some_and(|mark| mark.is("sup"))
        {
            return self.text(&format!("[{}]", element.text().trim().trim_matches(['[', ']'])));
        }
        let Some(target) = element.attr("href").filter(|_| !self.in_link).and_then(|href| self.target(href)) else {
            return self.children(element, None);
        };
        self.in_link = true;
        self.on_one_line(|writer| {
            writer.wrapped("[", &format!("]({target})"), |writer| writer.children(element, None))
        });
        self.in_link = false;
    }

    /// Where a link leads, if that is another page and worth the tokens.
    fn target(&self, href: &str) -> Option<String> {
        let href = href.trim();
        if href.is_empty() || href.starts_with('#') || href.len() > MAX_LINK_BYTES {
            return None;
        }
        let links = self.links?;
        let target = match links.resolve(href) {
            Some(url) if matches!(url.scheme(), "http" | "https" | "mailto" | "kb") => url.into(),
            None if !links.has_base() && Url::parse(href) == Err(url::ParseError::RelativeUrlWithoutBase) => {
                text::one_line(href, MAX_LINK_BYTES)
            }
            _ => return None,
        };
        Some(target.replace(' ', "%20").replace('(', "%28").replace(')', "%29"))
    }

    /// Only an image that is described can tell a model anything. In a sentence or a cell, it stands for its words.
    pub(super) fn image(&mut self, element: &Element, in_sentence: bool) {
        let alt = text::one_line(element.attr("alt").unwrap_or_default(), 300);
        let is_words = in_sentence
            || self.one_line && !self.in_link
            || !alt.contains(char::is_alphabetic)
            || alt.contains(['\\', '^', '=']);
        if is_words {
            self.text(&alt);
        } else if let Some(target) =
            element.attr("src").filter(|_| !self.in_link && alt.contains(' ')).and_then(|src| self.target(src))
        {
            self.raw(&format!("![{}]({target})", alt.replace(['[', ']'], "")));
        }
    }

    /// Markdown has no figures, and by custom a picture's caption is its description. False if it is no such figure.
    pub(super) fn captioned_image(&mut self, figure: &Element) -> bool {
        let (Some(image), Some(caption)) = (figure.find("img"), figure.find("figcaption")) else { return false };
        let [caption, all] = [caption, figure].map(|part| text::one_line(&part.text(), MAX_CAPTION_CHARS));
        let is_plain = all == caption && !caption.ends_with('…') && !caption.contains(['[', ']']);
        let Some(target) = image.attr("src").filter(|_| is_plain).and_then(|src| self.target(src)) else {
            return false;
        };
        let alt = text::one_line(image.attr("alt").unwrap_or_default(), 300).replace(['[', ']'], "");
        let words = if caption.contains(&alt) { caption } else { format!("{caption} ({alt})") };
        self.block(2, |writer| writer.raw(&format!("![{words}]({target})")));
        true
    }

    /// Beside words, an icon is mostly an ornament. One that is a picture by its role, or a mark in a cell, is not.
    pub(super) fn icon(&mut self, icon: &Element) {
        self.element(icon, None);
        let label = icon.attr("aria-label").filter(|_| icon.has_role(&["img"]));
        if let Some(words) = label.or_else(|| icons::mark_of(icon).filter(|_| self.one_line)) {
            self.text(&format!(" {} ", text::one_line(words, 100)));
        }
    }

    /// The reading follows the whole word, so that the word can still be found.
    pub(super) fn ruby(&mut self, element: &Element) {
        self.children(element, None);
        let reading: String = element.elements().filter(|part| part.is("rt")).map(Element::text).collect();
        self.wrapped("(", ")", |writer| writer.text(reading.trim()));
    }

    pub(super) fn raised_or_lowered(&mut self, element: &Element) {
        let (text, is_raised) = (element.text(), element.is("sup"));
        let text = text.trim();
        // An ordinal's ending, a trade mark and the 2 of H2O read right as they are.
        let is_plain = !(1..=40).contains(&text.len())
            || !text.contains(char::is_alphanumeric)
            || text.starts_with('[')
            || if is_raised {
                ["st", "nd", "rd", "th", "TM"].contains(&text)
            } else {
                text.parse::<u32>().is_ok() && !self.out.ends_with(|c: char| c.is_ascii_digit())
            };
        if is_plain {
            self.children(element, None);
        } else if element.find("a").is_some() {
            // A footnote's number must not join the number before it.
            self.text(&format!("[{text}]"));
        } else {
            self.text(&format!("{}{}", if is_raised { '^' } else { '_' }, math::grouped(text)));
        }
    }
}
