//! The owner's questions, from a CSV file, and what makes an answer to each right.

use std::path::Path;

use percent_encoding::percent_decode_str;
use unicode_normalization::UnicodeNormalization;

use crate::util::sheet;

#[derive(Debug, PartialEq)]
pub struct Case {
    pub question: String,
    /// Any one of them has the answer.
    pub pages: Vec<String>,
    /// A right answer has them all.
    pub words: Vec<String>,
}

pub fn read(path: &Path) -> Result<Vec<Case>, String> {
    let bytes = std::fs::read(path).map_err(|error| error.to_string())?;
    parse(&crate::document::typed_text(&bytes).map_err(|error| error.to_string())?)
}

fn parse(text: &str) -> Result<Vec<Case>, String> {
    let text = text.trim_start();
    // Spreadsheets write any of these, by their country and their menu.
    let delimiter = text.lines().next().and_then(|header| header.bytes().find(|byte| b",;\t".contains(byte)));
    let mut reader = csv::ReaderBuilder::new();
    // With one column, a comma is part of the question.
    let mut reader =
        reader.delimiter(delimiter.unwrap_or(b'\t')).flexible(true).trim(csv::Trim::All).from_reader(text.as_bytes());
    let header = reader.headers().map_err(|error| error.to_string())?.clone();
    let column =
        |name: &str| header.iter().position(|title| title.to_lowercase().trim_end_matches('s').ends_with(name));
    let (pages, words) = (column("page"), column("word"));
    let question = column("question").ok_or("its first line must name the columns, as in: question,pages,words")?;
    let (mut cases, mut seen) = (Vec::new(), std::collections::HashSet::new());
    for row in reader.records() {
        let row = row.map_err(|error| error.to_string())?;
        let cell = |at: Option<usize>| sheet::unguarded(at.and_then(|at| row.get(at)).unwrap_or_default());
        let list = |at| {
            cell(at).split(['|', '\n']).map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()
        };
        let case = Case { question: cell(Some(question)), pages: list(pages), words: list(words) };
        let line = row.position().map_or(0, csv::Position::line);
        if row.iter().skip(header.len()).any(|cell| !cell.is_empty()) {
            return Err(format!("line {line} has more cells than the first. Put a text with a comma in double quotes"));
        } else if case.question.is_empty() && row.iter().any(|cell| !cell.is_empty()) {
            return Err(format!("line {line} has no question"));
        } else if !case.question.is_empty() && seen.insert(format!("{case:?}")) {
            cases.push(case);
        }
    }
    if cases.is_empty() { Err("it has no questions".into()) } else { Ok(cases) }
}

impl Case {
    /// A page is given by its URL, or by the end of that. It needs a section only if one is given.
    pub fn wants_page(&self, url: &str) -> bool {
        let (path, section) = address(url);
        self.pages.iter().map(|page| address(page)).any(|(end, wanted_section)| {
            let is_page = path == end || !end.is_empty() && path.ends_with(&format!("/{end}"));
            is_page && (wanted_section.is_empty() || wanted_section == section)
        })
    }

    pub fn missing_words(&self, answer: &str) -> Vec<&str> {
        let answer = folded(answer);
        self.words.iter().map(String::as_str).filter(|words| !has_whole(&answer, &folded(words))).collect()
    }
}

/// Its host and path without what a site may leave out, and its section.
fn address(url: &str) -> (String, String) {
    let url = percent_decode_str(url).decode_utf8_lossy().to_lowercase().replace('\\', "/");
    let (page, section) = url.split_once('#').unwrap_or((&url, ""));
    let page = match page.split_once("://") {
        // A folder's pages have the name of their base for a host, and the same folder can have another.
        Some(("kb", rest)) => rest.split_once('/').unwrap_or_default().1,
        Some((_, rest)) => rest,
        None => page,
    };
    let page = [".html", ".htm", ".md", ".mdx"].iter().find_map(|ending| page.strip_suffix(ending)).unwrap_or(page);
    (page.strip_suffix("/index").unwrap_or(page).trim_start_matches("./").trim_matches('/').into(), section.into())
}

fn folded(text: &str) -> String {
    let plain: String = text.nfkc().filter(|letter| !"*`".contains(*letter)).flat_map(char::to_lowercase).collect();
    Vec::from_iter(plain.split_whitespace()).join(" ")
}

/// So that `4MB` is not found in `64MB` or `0.4MB`. Scripts without letter case often have no spaces either, and match anywhere.
fn has_whole(text: &str, words: &str) -> bool {
    let joins = |a: Option<char>, b: Option<char>| {
        a.zip(b).is_some_and(|(a, b)| a.is_lowercase() && b.is_lowercase() || a.is_numeric() && b.is_numeric())
    };
    let (first, last) = (words.chars().next(), words.chars().next_back());
    text.match_indices(words).any(|(at, _)| {
        let (before, after) = (&text[..at], &text[at + words.len()..]);
        let is_negative = before.strip_suffix(['-', '−']).is_some_and(|rest| !rest.ends_with(char::is_alphanumeric));
        let goes_before =
            is_negative || before.strip_suffix(['.', ',']).is_some_and(|rest| rest.ends_with(char::is_numeric));
        let goes_on = after.strip_prefix(['.', ',']).is_some_and(|rest| rest.starts_with(char::is_numeric));
        let is_part_of_number =
            first.is_some_and(char::is_numeric) && goes_before || last.is_some_and(char::is_numeric) && goes_on;
        !is_part_of_number && !joins(before.chars().next_back(), first) && !joins(last, after.chars().next())
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn case(pages: &[&str], words: &[&str]) -> Case {
        let [pages, words] = [pages, words].map(|list| list.iter().map(|item| item.to_string()).collect());
        Case { question: "When, then?".into(), pages, words }
    }

    #[test]
    fn a_file_reads_the_same_from_any_spreadsheet() {
        for text in [
            "question,pages,words\n\"When, then?\",a | b,six\n",
            "\r\n Words ;Expected PAGE;Question\r\nsix;a|b;When, then?\r\n;;\r\n",
            "question\tpages\twords\tnote\nWhen, then?\ta|b\tsix\nWhen, then?\ta|b\tsix\tagain",
        ] {
            assert_eq!(parse(text).unwrap(), [case(&["a", "b"], &["six"])]);
        }
        assert_eq!(parse("question\nWhen, then?").unwrap(), [case(&[], &[])]);
        assert!(parse("question,pages\nWhen, then?,a").unwrap_err().starts_with("line 2"));
    }

    #[test]
    fn a_page_matches_by_whole_parts_of_its_address() {
        for (page, is_wanted) in [
            ("https://a.test/guide/café/", true),
            ("/Guide/café.md", true),
            ("café#tea", true),
            ("café#coffee", false),
            ("fé", false),
            ("guide", false),
        ] {
            assert_eq!(
                case(&[page], &[]).wants_page("https://a.test/guide/caf%C3%A9/index.html#tea"),
                is_wanted,
                "{page}"
            );
        }
    }

    #[test]
    fn words_match_whole() {
        let case = case(&[], &["4MB", "off", "Work Mem", "64", "默认"]);
        assert_eq!(case.missing_words("The **work**\n`mem` offers 64MB, 它的默认值"), ["4MB", "off"]);
        let numbers = super::tests::case(&[], &["4MB", "4", "120", "1", "7", "9"]);
        assert_eq!(numbers.missing_words("0.4MB, 4.5, 1,120 or -1. Then 6-7, or 9."), ["4MB", "4", "120", "1"]);
        assert!(super::tests::case(&["kb://one/a.md"], &[]).wants_page("kb://other/a.md#b"));
    }

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn an_exported_question_reads_back(question in "[-=a\"][-=;,'\" aé]{0,12}a") {
            let file = sheet::row(["question", "pages"]) + &sheet::row([question.as_str(), ""]);
            prop_assert_eq!(&parse(&file).unwrap()[0].question, &question);
        }
    }
}
