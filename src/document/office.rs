//! Word, PowerPoint, Excel and CSV files, parsed in a child process.

use std::io::Cursor;

use office_oxide::DocumentFormat;

use super::{Document, Raw, Unreadable, markdown, table};
use crate::util::isolate::{Job, Workers};
use crate::util::text;

pub const OFFICE_JOB: Job = Job { name: "office", cpu_seconds: 4 };
pub const CSV_JOB: Job = Job { name: "csv", cpu_seconds: 4 };

const MAX_TITLE_ROWS: usize = 8;

pub async fn read(raw: &Raw, workers: &Workers) -> Result<Document, Unreadable> {
    if raw.cut {
        let size = raw.bytes.len() >> 20;
        return Err(Unreadable(format!(
            "it is an office file or an archive of over {size} MiB, and a part cannot be read"
        )));
    }
    convert(OFFICE_JOB, &raw.bytes, workers).await
}

pub async fn read_csv(raw: &Raw, workers: &Workers) -> Result<Document, Unreadable> {
    convert(CSV_JOB, raw.text()?.as_bytes(), workers).await
}

async fn convert(job: Job, bytes: &[u8], workers: &Workers) -> Result<Document, Unreadable> {
    let converted: Result<String, String> = workers.in_child(job, bytes).await?;
    let converted = converted.map_err(Unreadable)?;
    Ok(workers.in_thread(move || markdown::of_converted(&converted)).await?)
}

/// The child's side of `read`. A file's label is not trusted, so each format of its container is tried.
pub fn read_office_job(bytes: &[u8]) -> Result<String, String> {
    use DocumentFormat::{Doc, Docx, Ppt, Pptx, Xls, Xlsx};
    let formats = if bytes.starts_with(b"PK") { [Docx, Pptx, Xlsx] } else { [Doc, Ppt, Xls] };
    let open = |format| office_oxide::Document::from_reader(Cursor::new(bytes.to_vec()), format).ok();
    let file = formats.into_iter().find_map(open);
    let mut content =
        file.ok_or("it is a binary file: an archive, or an office file that is damaged or locked")?.to_ir();
    content.sections.retain(|sheet_or_slide| !sheet_or_slide.hidden);
    Ok(with_headers(&content.to_markdown()))
}

/// The child's side of `read_csv`.
pub fn read_csv_job(bytes: &[u8]) -> Result<String, String> {
    let records = |delimiter| {
        csv::ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(bytes)
            .into_records()
    };
    // Where a comma is the decimal point, spreadsheets write semicolons.
    let fields = |delimiter: &u8| records(*delimiter).take(20).flatten().map(|record| record.len()).sum::<usize>();
    let delimiter = b",;\t".iter().copied().max_by_key(fields).unwrap_or(b',');
    let cell = |text: &str| table::Cell { text: text::one_line(text, usize::MAX), columns: 1, rows: 1 };
    let rows: Result<Vec<_>, _> =
        records(delimiter).map(|record| record.map(|record| record.iter().map(cell).collect())).collect();
    Ok(with_headers(&table::pipe_table(rows.map_err(|error| format!("it is not valid CSV ({error})"))?.into_iter())))
}

/// A row that is found alone needs the names of its columns, and a sheet often has a title in their place.
/// So the first full row becomes the header, and the rows above it become lines of text.
fn with_headers(markdown: &str) -> String {
    let filled = |row: &str| row.split('|').filter(|cell| !cell.trim().is_empty()).count();
    let (mut lines, mut out) = (markdown.lines().collect::<Vec<_>>(), String::with_capacity(markdown.len()));
    let mut at = 0;
    while at < lines.len() {
        if let Some(&rule) =
            lines.get(at + 1).filter(|rule| text::is_table_rule(rule) && filled(lines[at]) * 2 <= filled(rule))
        {
            let mut rows = lines[at + 2..].iter().take(MAX_TITLE_ROWS).take_while(|row| row.starts_with('|'));
            // An empty corner above the names of the rows is no title.
            let is_title = !lines[at].starts_with("|  |") || filled(lines[at]) == 0;
            if let Some(titles) = rows.position(|row| filled(row) >= filled(rule)).filter(|_| is_title) {
                for title in [&lines[at]].into_iter().chain(&lines[at + 2..][..titles]).filter(|row| filled(row) > 0) {
                    out.extend([title.trim_matches(['|', ' ']), "\n\n"]);
                }
                at += 2 + titles;
                out.extend([std::mem::replace(&mut lines[at], rule), "\n"]);
            }
        }
        out.extend([lines[at], "\n"]);
        at += 1;
    }
    out
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_table_under_its_title_has_its_header() {
        let markdown = super::read_csv_job(b"Fares;\n;\nport;fare\nOban;1,5\n").unwrap();
        assert_eq!(markdown, "Fares\n\n| port | fare |\n| --- | --- |\n| Oban | 1,5 |\n");
    }
}
