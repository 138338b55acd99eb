//! A tree to Markdown. Nothing is escaped: the readers are models, and backslashes break quotes.

mod inline;
mod table;

use url::Url;

use super::tree::{Element, Node};
use super::{code, icons, math};
use crate::document::links::Resolver;
use crate::document::{Document, MAX_ANCHOR_BYTES, Section};
use crate::util::text;

const MAX_INDENT: usize = 24;
/// Entries stand below all six levels of headings.
const ENTRY_LEVEL: usize = 7;
/// Indents, empty cells and the names of columns can make the Markdown longer than its page.
pub const MAX_MARKDOWN_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct MarkdownWriter<'a> {
    links: Option<&'a Resolver<'a>>,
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
    let links = Resolver::new(base);
    let mut writer = MarkdownWriter { links: Some(&links), ..MarkdownWriter::default() };
    writer.element(root, None);
    Document { markdown: writer.out, sections: writer.sections, anchors: writer.anchors, ..Document::default() }
}

impl MarkdownWriter<'_> {
    fn children(&mut self, parent: &Element, language: Option<&str>) {
        let in_sentence = parent.has_own_text();
        for child in &parent.children {
            match child {
                Node::Text(text) => self.text(text),
                Node::Element(image) if image.is("img") => self.image(image, in_sentence),
                Node::Element(icon) if in_sentence && !self.in_link && icons::is_icon(icon) => self.icon(icon),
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
        if text.is_empty() || self.out.len() > MAX_MARKDOWN_BYTES {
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
            .find_map(|link| link.attr("href")?.strip_prefix('#'))
            .filter(|anchor| anchor.len() <= MAX_ANCHOR_BYTES);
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
}

fn id_of(element: &Element) -> Option<&str> {
    element
        .attr("id")
        .or(element.attr("name").filter(|_| element.is("a")))
        .filter(|id| (1..=MAX_ANCHOR_BYTES).contains(&id.len()))
}
