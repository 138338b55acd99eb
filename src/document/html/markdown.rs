//! A tree to Markdown. Nothing is escaped: the readers are models, and backslashes break quotes.

use url::Url;

use super::icons::Icons;
use super::tree::{Element, Node};
use super::{code, math};
use crate::document::{Document, Section, table};
use crate::text;

const MAX_INDENT: usize = 24;
/// Entries stand below all six levels of headings.
const ENTRY_LEVEL: usize = 7;
const MAX_LINK_BYTES: usize = 600;
const MAX_CAPTION_CHARS: usize = 600;
const MAX_ID_BYTES: usize = 300;

#[derive(Default)]
pub struct Writer<'a> {
    base: Option<&'a Url>,
    out: String,
    sections: Vec<Section>,
    anchors: Vec<(String, usize)>,
    /// What starts each line, inside lists and quotes.
    indent: String,
    /// What is owed before the next text, and dropped if none comes.
    newlines: usize,
    space: bool,
    bullet: Option<String>,
    openers: String,
    section: Option<Section>,
    /// How many definitions the text is inside.
    definitions: usize,
    /// The latest `id` with no text after it yet.
    nearest_id: Option<String>,
    /// Inside a heading, a link or a cell, which cannot hold line breaks.
    one_line: bool,
    in_link: bool,
    unstyled: bool,
}

pub fn write(root: &Element, base: Option<&Url>) -> Document {
    let mut writer = Writer { base, ..Writer::default() };
    writer.element(root, None);
    Document { markdown: writer.out, sections: writer.sections, anchors: writer.anchors, ..Document::default() }
}

impl Writer<'_> {
    fn children(&mut self, parent: &Element, language: Option<&str>) {
        let in_sentence = parent.has_own_text();
        for child in &parent.children {
            match child {
                Node::Text(text) => self.text(text),
                Node::Element(image) if image.is("img") => self.image(image, in_sentence),
                Node::Element(element) => self.element(element, language),
            }
        }
    }

    /// `language` is what an element above has said of the code inside it.
    fn element(&mut self, element: &Element, language: Option<&str>) {
        if let Some(id) = id_of(element) {
            self.nearest_id = Some(id.to_owned());
            self.anchors.push((id.to_owned(), self.out.len()));
        }
        match &*element.name {
            "rp" | "rt" => {}
            "ruby" => self.ruby(element),
            // One that cannot be clicked is a task list's mark.
            "input"
                if element.attr("type") == Some("checkbox") && element.attr("disabled").is_some() && !self.one_line =>
            {
                self.text(if element.attr("checked").is_some() { "[x] " } else { "[ ] " });
            }
            "br" if self.one_line => self.space = true,
            "br" => self.newlines = (self.newlines + 1).min(2),
            // Side by side, they have no space between them.
            "button" | "label" if element.has_role(&["tab"]) || element.attr("for").is_some() => {
                self.space = true;
                self.children(element, None);
                self.space = true;
            }
            "a" => self.link(element),
            "strong" | "b" => self.styled(element, "**"),
            "em" | "i" => self.styled(element, "*"),
            "del" | "s" => self.styled(element, "~~"),
            "sup" | "sub" => self.raised_or_lowered(element),
            "code" | "kbd" | "samp" | "tt" if element.find("pre").is_none() => self.code_span(element),
            "math" => self.text(&math::formula(element)),
            "pre" if self.one_line => self.code_span(element),
            "pre" => self.code_block(element, language),
            _ if element.is_inline() => self.children(element, None),
            _ if self.one_line => self.block(1, |writer| writer.children(element, None)),
            "ul" | "ol" | "menu" => self.list(element),
            "li" => self.item(element, "- "),
            "table" => self.table(element, language),
            "figure" if self.captioned_image(element) => {}
            "blockquote" => self.block(2, |writer| writer.indented("> ", |writer| writer.children(element, None))),
            "dt" => self.title(element, ENTRY_LEVEL + self.definitions.min(1)),
            "dd" => {
                self.definitions += 1;
                self.block(2, |writer| writer.children(element, code::language(element).or(language)));
                self.definitions -= 1;
            }
            _ => match element.heading_level() {
                Some(level) => self.title(element, level),
                None => self.block(2, |writer| writer.children(element, code::language(element).or(language))),
            },
        }
    }

    fn block(&mut self, newlines: usize, content: impl FnOnce(&mut Self)) {
        self.part(newlines);
        content(self);
        self.part(newlines);
    }

    fn part(&mut self, newlines: usize) {
        if self.one_line {
            self.space = true;
        } else if self.bullet.is_none() {
            self.newlines = self.newlines.max(newlines);
        }
    }

    fn indented(&mut self, indent: &str, content: impl FnOnce(&mut Self)) {
        let outer = self.indent.len();
        if outer < MAX_INDENT {
            self.indent.push_str(indent);
        }
        content(self);
        self.indent.truncate(outer);
    }

    fn text(&mut self, text: &str) {
        let mut words = text.split(|c: char| c.is_whitespace() || c.is_control());
        self.word(words.next().unwrap_or_default());
        for word in words {
            self.space = true;
            self.word(word);
        }
    }

    fn word(&mut self, word: &str) {
        let invisible = |c| matches!(c, '\u{ad}' | '\u{200b}' | '\u{feff}');
        if word.contains(invisible) {
            self.raw(&word.replace(invisible, ""));
        } else {
            self.raw(word);
        }
    }

    /// Writes text after all that is owed before it.
    fn raw(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        let starts_line = self.newlines > 0 || self.out.is_empty();
        if self.newlines > 0 && !self.out.is_empty() {
            let in_same_quote = self.indent.contains('>')
                && self.out.rsplit('\n').next().is_some_and(|line| line.starts_with(&self.indent));
            let blank = if in_same_quote { self.indent.trim_end() } else { "" };
            self.out.extend((1..self.newlines).flat_map(|_| ["\n", blank]).chain(["\n"]));
        }
        if let Some(section) = self.section.take() {
            self.sections.push(Section { offset: self.out.len(), ..section });
        }
        if starts_line {
            self.out.push_str(self.bullet.take().as_ref().unwrap_or(&self.indent));
        } else if self.space {
            self.out.push(' ');
        }
        self.out.extend([&self.openers, text]);
        self.openers.clear();
        (self.newlines, self.space, self.nearest_id) = (0, false, None);
    }

    /// Puts marks around the content, if there is any.
    fn wrapped(&mut self, opener: &str, closer: &str, content: impl FnOnce(&mut Self)) {
        let (written, owed) = (self.out.len(), self.openers.len());
        self.openers.push_str(opener);
        content(self);
        if self.out.len() == written {
            self.openers.truncate(owed);
        } else {
            self.out.push_str(closer);
        }
    }

    fn on_one_line(&mut self, content: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.one_line, true);
        content(self);
        self.one_line = outer;
    }

    fn styled(&mut self, element: &Element, mark: &str) {
        if self.unstyled || element.elements().any(|child| !child.is_inline() || child.is("br")) {
            return self.children(element, None);
        }
        self.unstyled = true;
        self.wrapped(mark, mark, |writer| writer.children(element, None));
        self.unstyled = false;
    }

    /// A heading, or the term of a definition.
    fn title(&mut self, element: &Element, level: usize) {
        let marks = &if level < ENTRY_LEVEL { format!("{} ", "#".repeat(level)) } else { String::new() };
        let permalink = element
            .descendants()
            .filter(|inner| inner.is_permalink())
            .find_map(|link| link.attr("href")?.strip_prefix('#'));
        let own = id_of(element).or(permalink).or_else(|| element.descendants().find_map(id_of)).map(str::to_owned);
        // A heading inside a definition, such as "Note", does not end that entry.
        let level = if level < ENTRY_LEVEL && self.definitions > 0 { ENTRY_LEVEL + 2 } else { level };
        // Inside a definition, a term that cannot be linked to is a label such as "Returns".
        if level != ENTRY_LEVEL + 1 || own.is_some() {
            self.section = Some(Section { offset: 0, anchor: own.or(self.nearest_id.take()), level });
        }
        let outer = std::mem::replace(&mut self.unstyled, true);
        self.block(2, |writer| {
            writer.on_one_line(|writer| writer.wrapped(marks, "", |writer| writer.children(element, None)))
        });
        (self.unstyled, self.section) = (outer, None);
    }

    fn link(&mut self, element: &Element) {
        if element.is_permalink() {
            return;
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
        let target = match Url::options().base_url(self.base).parse(href) {
            Ok(url) if matches!(url.scheme(), "http" | "https" | "mailto" | "kb") => url.into(),
            Err(url::ParseError::RelativeUrlWithoutBase) => text::one_line(href, MAX_LINK_BYTES),
            _ => return None,
        };
        Some(target.replace(' ', "%20").replace('(', "%28").replace(')', "%29"))
    }

    /// Only an image that is described can tell a model anything. In a sentence or a cell, it stands for its words.
    fn image(&mut self, element: &Element, in_sentence: bool) {
        let alt = text::one_line(element.attr("alt").unwrap_or_default(), 300);
        let is_words = in_sentence || self.one_line && !self.in_link || !alt.contains(char::is_alphabetic);
        if is_words {
            self.text(&alt);
        } else if let Some(target) =
            element.attr("src").filter(|_| !self.in_link && alt.contains(' ')).and_then(|src| self.target(src))
        {
            self.raw(&format!("![{}]({target})", alt.replace(['[', ']'], "")));
        }
    }

    /// Markdown has no figures, and by custom a picture's caption is its description. False if it is no such figure.
    fn captioned_image(&mut self, figure: &Element) -> bool {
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

    /// The reading follows the whole word, so that the word can still be found.
    fn ruby(&mut self, element: &Element) {
        self.children(element, None);
        let reading: String = element.elements().filter(|part| part.is("rt")).map(Element::text).collect();
        self.wrapped("(", ")", |writer| writer.text(reading.trim()));
    }

    fn raised_or_lowered(&mut self, element: &Element) {
        let (text, is_raised) = (element.text(), element.is("sup"));
        let text = text.trim();
        // An ordinal's ending, a trade mark and the 2 of H2O read right as they are.
        let is_plain = !(1..=40).contains(&text.len())
            || !text.contains(char::is_alphanumeric)
            || text.starts_with('[')
            || if is_raised { ["st", "nd", "rd", "th", "TM"].contains(&text) } else { text.parse::<u32>().is_ok() };
        if is_plain {
            self.children(element, None);
        } else if element.find("a").is_some() {
            // A footnote's number must not join the number before it.
            self.text(&format!("[{text}]"));
        } else {
            self.text(&format!("{}{}", if is_raised { '^' } else { '_' }, math::grouped(text)));
        }
    }

    fn code_span(&mut self, element: &Element) {
        let source = code::source(element);
        if source.trim().contains('\n')
            && !self.one_line
            && element.elements().any(|child| !child.is_inline() || child.is("br"))
        {
            return self.code_block(element, None);
        }
        let (opener, closer) = if source.contains('`') { ("`` ", " ``") } else { ("`", "`") };
        self.wrapped(opener, closer, |writer| writer.text(&source));
    }

    fn code_block(&mut self, element: &Element, language: Option<&str>) {
        let source = code::source(element);
        let source = source.trim_end().trim_start_matches('\n');
        if source.is_empty() {
            return;
        }
        let language = element.descendants().take(3).find_map(code::language).or(language).unwrap_or_default();
        let fence = text::fence_for(source);
        self.lines([format!("{fence}{language}").as_str()].into_iter().chain(source.lines()).chain([fence.as_str()]));
    }

    /// A block of lines that are written as they are.
    fn lines<'l>(&mut self, lines: impl Iterator<Item = &'l str>) {
        self.block(2, |writer| {
            for line in lines {
                writer.raw(line);
                writer.newlines += 1;
            }
        });
    }

    fn list(&mut self, list: &Element) {
        let mut number: i64 = list.attr("start").and_then(|start| start.parse().ok()).unwrap_or(1);
        self.block(if self.indent.is_empty() { 2 } else { 1 }, |writer| {
            for child in &list.children {
                match child {
                    Node::Element(item) if item.is("li") => {
                        writer.item(item, &if list.is("ol") { format!("{number}. ") } else { "- ".to_owned() });
                        number = number.saturating_add(1);
                    }
                    Node::Element(other) => writer.element(other, None),
                    Node::Text(text) => writer.text(text),
                }
            }
        });
    }

    fn item(&mut self, item: &Element, bullet: &str) {
        self.part(1);
        let written = self.out.len();
        self.bullet = Some(format!("{}{bullet}", self.indent));
        self.indented(&" ".repeat(bullet.len()), |writer| writer.children(item, None));
        self.bullet = None;
        if self.out.len() > written {
            self.newlines = 1;
        }
    }

    fn table(&mut self, element: &Element, language: Option<&str>) {
        let Some(rows) = data_rows(element) else {
            return self
                .block(2, |writer| element.elements().for_each(|part| writer.table_part(element, part, language)));
        };
        element.elements().filter(|child| child.is("caption")).for_each(|caption| self.element(caption, None));
        let (mut icons, start) = (Icons::default(), self.out.len());
        let mut cell = |cell: &Element| {
            let mut writer = Writer { base: self.base, one_line: true, unstyled: cell.is("th"), ..Writer::default() };
            writer.children(cell, None);
            self.anchors.extend(writer.anchors.into_iter().map(|(id, _)| (id, start)));
            let text = Some(writer.out).filter(|text| !text.is_empty()).or_else(|| icons.describe(cell));
            let span = |name| cell.attr(name).and_then(|span| span.trim().parse().ok()).unwrap_or(1);
            table::Cell { text: text.unwrap_or_default(), columns: span("colspan"), rows: span("rowspan") }
        };
        let is_cell = |child: &&Element| !child.is_inline();
        let markdown =
            table::pipe_table(rows.iter().map(|row| row.elements().filter(is_cell).map(&mut cell).collect()));
        self.anchors.extend(rows.iter().filter_map(|row| Some((id_of(row)?.to_owned(), start))));
        self.lines(markdown.lines());
    }

    /// A part of a table that is written as blocks. Under a header, each row is an entry.
    fn table_part(&mut self, table: &Element, part: &Element, language: Option<&str>) {
        if !(part.is("tbody") && table.has_table_head()) {
            return self.element(part, language);
        }
        for row in part.elements() {
            let anchor = row.descendants().take(8).find_map(id_of).map(str::to_owned);
            self.section = Some(Section { offset: 0, anchor, level: ENTRY_LEVEL });
            self.element(row, None);
            self.section = None;
        }
    }
}

/// The rows of a table that holds data. One that lays out a page has none.
fn data_rows(table: &Element) -> Option<Vec<&Element>> {
    let is_layout = |inner: &Element| {
        matches!(&*inner.name, "table" | "pre" | "blockquote" | "form") || inner.heading_level().is_some()
    };
    if table.attr("role") == Some("presentation") || table.descendants().skip(1).any(is_layout) {
        return None;
    }
    let rows: Vec<_> = table.descendants().filter(|inner| inner.is("tr")).collect();
    let has_long_cell = || rows.iter().flat_map(|row| row.elements()).any(|cell| cell.text().trim().len() > 1000);
    let has_columns = rows.iter().any(|row| row.elements().count() > 1);
    (has_columns && (table.find("th").is_some() || !has_long_cell())).then_some(rows)
}

fn id_of(element: &Element) -> Option<&str> {
    element
        .attr("id")
        .or(element.attr("name").filter(|_| element.is("a")))
        .filter(|id| (1..=MAX_ID_BYTES).contains(&id.len()))
}
