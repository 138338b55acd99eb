//! CSV in which no text can become a spreadsheet's formula.

use std::sync::LazyLock;

use regex::Regex;

use super::text;

/// Where a comma is the decimal mark, a spreadsheet also starts a new cell at each semicolon.
static FORMULA: LazyLock<Regex> = LazyLock::new(|| text::pattern(r#"(^|;)([\s"']*[-+=@＝＋－＠])"#));
static GUARDED: LazyLock<Regex> = LazyLock::new(|| text::pattern(r#"(^|;)'([\s"']*[-+=@＝＋－＠])"#));

/// One line, whatever the cells hold.
pub fn row<'c>(cells: impl IntoIterator<Item = &'c str>) -> String {
    let guard = |cell: &str| FORMULA.replace_all(&cell.replace(char::is_control, " "), "$1'$2").into_owned();
    let mut writer = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::new());
    // Writing to memory cannot fail.
    let _ = writer.write_record(cells.into_iter().map(guard));
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
}

/// A cell's text as it was given to `row`.
pub fn unguarded(cell: &str) -> String {
    GUARDED.replace_all(cell, "$1$2").into_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn no_cell_is_a_formula_and_each_reads_back(text in "[-+=@;,'\" a\n]{0,12}") {
            let line = row([text.as_str(), "end"]);
            let cells = csv::ReaderBuilder::new().has_headers(false).from_reader(line.as_bytes()).into_records().next().unwrap().unwrap();
            prop_assert!(cells[0].split(';').all(|cell| !cell.trim_start_matches([' ', '"']).starts_with(['-', '+', '=', '@'])));
            prop_assert_eq!(unguarded(&cells[0]), text.replace('\n', " "));
        }
    }
}
