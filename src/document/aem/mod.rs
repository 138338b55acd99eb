//! The Markdown of an AEM page, made compact: blocks flattened, metadata lifted, images dropped.

mod grid;
mod inline;

use std::collections::{HashMap, HashSet};

use self::grid::Cell;
use super::{Document, markdown, table};
use crate::util::text::{self, Code};

pub const SITE_HOSTS: &[&str] = &[".aem.live", ".aem.page", ".hlx.live", ".hlx.page", ".hlx3.page"];
const MAX_NESTING: usize = 6;
/// A grid of small cells takes many times its size to parse.
const MAX_SOURCE_BYTES: usize = 4 << 20;

/// AEM drops a heading's leading number: `1. Goals` is `goals`.
fn anchor(heading: &str) -> String {
    let slug = markdown::slug(heading);
    let rest = slug.trim_start_matches(|c: char| c.is_ascii_digit());
    rest.strip_prefix('-').filter(|_| rest.len() < slug.len()).unwrap_or(&slug).to_owned()
}

#[derive(Default)]
pub struct Page {
    markdown: String,
    metadata: HashMap<String, String>,
    /// The links of its Fragment blocks, which can lead anywhere in the site.
    block_links: HashSet<String>,
    is_cut: bool,
}

impl Page {
    pub fn parse(source: &str) -> Self {
        let mut page = Self { is_cut: source.len() > MAX_SOURCE_BYTES, ..Self::default() };
        page.markdown = page.flatten(&markdown::clean(&source[..source.floor_char_boundary(MAX_SOURCE_BYTES)]), 0);
        page
    }

    /// The links that a browser replaces with the page that they lead to, as they are written.
    pub fn fragments(&self) -> Vec<String> {
        let links = self.lines().flat_map(|(line, in_code)| inline::links(line).filter(move |_| !in_code));
        links
            .filter(|link| link.contains("/fragments/") || self.block_links.contains(*link))
            .map(str::to_owned)
            .collect()
    }

    /// Puts a fragment in the place of the first link to it, or after that link's sentence.
    pub fn include(&mut self, link: &str, fragment: Self) {
        let (mut whole, mut text) = (String::new(), Some(fragment.markdown));
        for (line, in_code) in self.lines() {
            match text.take_if(|_| !in_code && inline::links(line).any(|found| found == link)) {
                Some(text) if inline::is_one_link(line) => whole.extend([&text, "\n"]),
                Some(text) => whole.extend([line, "\n\n", &text, "\n"]),
                None => whole.extend([line, "\n"]),
            }
        }
        self.markdown = whole.trim_end().to_owned();
        self.block_links.extend(fragment.block_links);
    }

    pub fn into_document(mut self) -> Document {
        if let Some(description) = self.metadata.get("description").filter(|text| !self.markdown.contains(*text)) {
            self.markdown.extend(["\n\n", description]);
        }
        let mut document = markdown::outline(self.markdown, None, anchor);
        if let Some(title) = self.metadata.get("title").filter(|title| !title.is_empty()) {
            document.title = text::one_line(title, 200);
        }
        document.notice = self.is_cut.then(|| "The page is too large, so only its start was read.".into());
        document.noindex = self.metadata.get("robots").is_some_and(|rules| rules.to_lowercase().contains("noindex"));
        document
    }

    /// Each with whether it is code.
    fn lines(&self) -> impl Iterator<Item = (&str, bool)> {
        let mut code = Code::default();
        self.markdown.lines().map(move |line| {
            let in_code = code.in_fence();
            code.read(line);
            code.read("\n");
            (line, in_code)
        })
    }

    fn flatten(&mut self, source: &str, depth: usize) -> String {
        let lines: Vec<&str> = source.lines().collect();
        let (mut out, mut code, mut at) = (String::new(), Code::default(), 0);
        while let Some(&line) = lines.get(at) {
            let table = if code.in_fence() || depth > MAX_NESTING { 0 } else { table_length(&lines[at..]) };
            if table > 0 {
                let block = self.block(&lines[at..at + table], depth);
                push_line(&mut out, "");
                out.extend([block.as_str(), if block.is_empty() { "" } else { "\n\n" }]);
                at += table;
                continue;
            }
            let is_divider = line == "---" && (at == 0 || lines[at - 1].is_empty());
            if code.in_fence() {
                out.extend([&if depth > 0 { inline::unescape_edges(line) } else { line.to_owned() }, "\n"]);
            } else if !is_divider && !inline::is_image_definition(line) {
                push_line(&mut out, &inline::tidy(line));
            }
            code.read(line);
            code.read("\n");
            at += 1;
        }
        out.trim_end().to_owned()
    }

    fn block(&mut self, lines: &[&str], depth: usize) -> String {
        let Some(cells) = grid::cells(lines) else { return unruled(lines) };
        let mut rows: Vec<&[Cell]> = cells.chunk_by(|a, b| a.top == b.top).collect();
        // Only a page's own tables are blocks, with a name in their first row.
        let name = rows.first().and_then(|row| block_name(row)).filter(|_| depth == 0);
        if name.is_some() {
            rows.remove(0);
        }
        match name.as_deref() {
            Some("metadata") => {
                for row in rows {
                    if let [key, value] = row {
                        let plain = |cell: &Cell| inline::tidy(&cell.text.replace('\n', " ")).replace("**", "");
                        self.metadata.insert(plain(key).to_lowercase(), plain(value));
                    }
                }
                String::new()
            }
            Some(name) if name.ends_with(" metadata") => String::new(),
            name => {
                let rows: Vec<Vec<_>> =
                    rows.iter().map(|row| row.iter().map(|cell| self.cell(cell, depth)).collect()).collect();
                if name == Some("fragment") {
                    let lines = rows.iter().flatten().flat_map(|cell| cell.text.lines());
                    self.block_links.extend(lines.flat_map(inline::links).map(str::to_owned));
                }
                let is_plain = |cell: &table::Cell| {
                    !cell.text.contains("```") && !cell.text.lines().any(|line| line.starts_with(['#', '|']))
                };
                if name.is_none_or(|name| name == "table")
                    && rows.iter().any(|row| row.len() > 1)
                    && rows.iter().flatten().all(is_plain)
                {
                    let on_one_line = |cell: table::Cell| table::Cell {
                        text: cell.text.split_whitespace().collect::<Vec<_>>().join(" "),
                        ..cell
                    };
                    return table::pipe_table(rows.into_iter().map(|row| row.into_iter().map(on_one_line).collect()))
                        .trim_end()
                        .to_owned();
                }
                rows.iter().map(|row| join_row(row)).filter(|row| !row.is_empty()).collect::<Vec<_>>().join("\n\n")
            }
        }
    }

    fn cell(&mut self, cell: &Cell, depth: usize) -> table::Cell {
        table::Cell { text: self.flatten(&unwrap_lines(&cell.text), depth + 1), columns: cell.columns, rows: cell.rows }
    }
}

/// How many of these lines are a grid table.
fn table_length(lines: &[&str]) -> usize {
    if !lines.first().is_some_and(|line| grid::is_rule(line)) {
        return 0;
    }
    lines.iter().take_while(|line| line.starts_with(['+', '|'])).count()
}

/// `**Hero (dark)**` is `hero`. A first row that looks like content is no name.
fn block_name(row: &[Cell]) -> Option<String> {
    let (first, others) = row.split_first()?;
    let name = first.text.split('(').next()?.replace(['*', '\\'], "").replace(['-', '_'], " ").trim().to_lowercase();
    let is_name = (1..=40).contains(&name.len()) && name.chars().all(|c| c.is_alphanumeric() || c == ' ');
    (is_name && others.iter().all(|cell| cell.text.is_empty())).then_some(name)
}

/// Joins the lines that were wrapped to fit a cell, so that links and sentences are whole again.
fn unwrap_lines(cell: &str) -> String {
    let (mut out, mut code, mut may_continue) = (String::new(), Code::default(), false);
    for line in cell.lines() {
        let text = line.trim_start();
        let after_number = text.trim_start_matches(|c: char| c.is_ascii_digit());
        let is_item = ["- ", "* ", "+ "].iter().any(|mark| text.starts_with(mark))
            || after_number.len() < text.len() && after_number.starts_with(". ");
        let stands_alone = code.in_fence()
            || text.is_empty()
            || text.starts_with(['#', '|', '>'])
            || text.starts_with("```")
            || text.starts_with("+-")
            || grid::is_rule(text);
        if may_continue && !stands_alone && !is_item {
            out.extend([" ", text]);
        } else {
            out.extend([if out.is_empty() { "" } else { "\n" }, line]);
        }
        may_continue = !stands_alone && !line.ends_with('\\');
        code.read(line);
        code.read("\n");
    }
    out
}

/// Short cells share a line, so that a name stays beside its value.
fn join_row(row: &[table::Cell]) -> String {
    let texts: Vec<_> = row.iter().map(|cell| cell.text.as_str()).filter(|text| !text.is_empty()).collect();
    let is_short = |text: &&str| !text.contains('\n') && !text.starts_with('#');
    texts.join(if texts.iter().all(is_short) { " | " } else { "\n\n" })
}

/// A table that will not parse keeps its words, less its rules and padding.
fn unruled(lines: &[&str]) -> String {
    let words = |line: &&str| {
        inline::tidy(
            &line
                .trim_matches(['|', ' '])
                .split_whitespace()
                .filter(|word| !grid::is_rule(word))
                .collect::<Vec<_>>()
                .join(" "),
        )
    };
    lines
        .iter()
        .filter(|line| !grid::is_rule(line))
        .map(words)
        .filter(|line| !line.is_empty())
        .collect::<Vec<_>>()
        .join("\n")
}

/// Blank lines never come first or in twos.
fn push_line(out: &mut String, line: &str) {
    if !line.trim().is_empty() {
        out.extend([line, "\n"]);
    } else if !out.is_empty() && !out.ends_with("\n\n") {
        out.push('\n');
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PAGE: &str = r"
+-------------------------------------------------+
| **Hero (dark)**                                 |
+-------------+-----------------------------------+
| ![][image0] | # 1. Open 😀                      |
|             |                                   |
|             | :play: Nine \| ten at 10:30:45,   |
|             | [see](https://m--s--o.hlx.page/a) |
+-------------+-----------------------------------+

---

+-------------+
| Table       |
+======+======+
| Plan | Cost |
+------+------+
| a|b  | 7    |
|      +------+
|      | 8    |
+------+------+

```
+---+
| x |
+---+
```

+-----------------+
| Metadata        |
+-------+---------+
| Title | The     |
|       | harbour |
+-------+---------+

[image0]: https://m--s--o.hlx.page/media_1.png#width=5
";

    #[test]
    fn blocks_become_plain_markdown() {
        let page = Page::parse(PAGE).into_document();
        let expected = "# 1. Open 😀\n\nNine | ten at 10:30:45, [see](/a)\n\n| Plan | Cost |\n| --- | --- |\n| a\\|b | 7 |\n|  | 8 |\n\n```\n+---+\n| x |\n+---+\n```";
        assert_eq!(page.markdown, expected);
        assert_eq!((page.title.as_str(), page.sections[0].anchor.as_deref()), ("The harbour", Some("open-")));
    }

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn a_damaged_table_loses_no_word(rows in prop::collection::vec(r"[+|]([-=]{3}|§ §| § |😀§|   )[+|-]([-=]{3}| § )[+|]?", 0..8)) {
            let source = format!("+---+---+\n{}\n+---+---+", rows.join("\n"));
            prop_assert_eq!(Page::parse(&source).markdown.matches('§').count(), source.matches('§').count());
        }
    }
}
