//! Word, PowerPoint, Excel and CSV files, parsed in a child process.

use anydoc::Format;

use super::{Document, Raw, Unreadable, markdown};
use crate::isolate::Workers;
use crate::text;

pub const OFFICE_JOB: &str = "office";
pub const CSV_JOB: &str = "csv";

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

async fn convert(job: &str, bytes: &[u8], workers: &Workers) -> Result<Document, Unreadable> {
    let converted: Result<String, String> = workers.in_child(job, bytes).await?;
    let converted = converted.map_err(Unreadable)?;
    Ok(workers.in_thread(move || markdown::of_converted(&converted)).await?)
}

/// The child's side of `read`.
pub fn read_office_job(bytes: &[u8]) -> Result<String, String> {
    let format = Format::from_bytes(bytes)
        .ok_or("it is a binary file: an archive, or an office file that is damaged or locked")?;
    to_markdown(bytes, format)
}

/// The child's side of `read_csv`.
pub fn read_csv_job(bytes: &[u8]) -> Result<String, String> {
    to_markdown(bytes, Format::Csv)
}

fn to_markdown(bytes: &[u8], format: Format) -> Result<String, String> {
    anydoc::to_markdown_bytes(bytes, format)
        .map_err(|error| format!("it is damaged, locked or too large ({})", text::one_line(&error.to_string(), 200)))
}
