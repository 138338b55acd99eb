//! Tables as Markdown with no padding.

const MAX_COLUMNS: usize = 64;
/// A longer header is not repeated for each piece of its table.
pub const MAX_HEAD_BYTES: usize = 400;

pub struct Cell {
    pub text: String,
    pub columns: usize,
    pub rows: usize,
}

/// The first row is the header. A cell that spans leaves the others empty, so that columns line up.
pub fn pipe_table(rows: impl Iterator<Item = Vec<Cell>>) -> String {
    // Each row is written at once, since a span of a few bytes makes many cells.
    let (mut header, mut body, mut width) = (None, String::new(), 0);
    let mut covered = [0usize; MAX_COLUMNS];
    for cells in rows {
        let mut row = Vec::new();
        let above = covered;
        covered = covered.map(|rows| rows.saturating_sub(1));
        for cell in cells {
            while above.get(row.len()).is_some_and(|rows| *rows > 0) {
                row.push(String::new());
            }
            let start = row.len();
            row.push(cell.text.replace('|', "\\|"));
            row.resize(start.saturating_add(cell.columns).min(MAX_COLUMNS).max(row.len()), String::new());
            covered.iter_mut().take(row.len()).skip(start).for_each(|rows| *rows = cell.rows.saturating_sub(1));
        }
        row.truncate(row.iter().rposition(|text| !text.is_empty()).map_or(0, |last| last + 1));
        width = width.max(row.len());
        match header {
            _ if row.is_empty() => {}
            None => header = Some(row),
            Some(_) => body.extend(["| ", &row.join(" | "), " |\n"]),
        }
    }
    let Some(mut header) = header else { return body };
    header.resize(width, String::new());
    format!("| {} |\n|{}\n{body}", header.join(" | "), " --- |".repeat(width))
}

/// Each row of the text's tables, as a table of its own.
pub fn table_rows(markdown: &str) -> Vec<String> {
    let (mut rows, mut head, mut previous) = (Vec::new(), None, "");
    for line in markdown.lines() {
        if crate::util::text::is_table_rule(line) {
            head = Some(format!("{previous}\n{line}\n")).filter(|head| head.len() <= MAX_HEAD_BYTES);
        } else if line.starts_with('|') {
            rows.extend(head.iter().map(|head| format!("{head}{line}")));
        } else {
            head = None;
        }
        previous = line;
    }
    rows
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_row_keeps_its_tables_header() {
        let rows = super::table_rows("Sizes:\n| Type | Size |\n|---|---|\n| a | 2 |\n| b | 8 |\n\n| no header |");
        assert_eq!(rows, ["| Type | Size |\n|---|---|\n| a | 2 |", "| Type | Size |\n|---|---|\n| b | 8 |"]);
    }
}
