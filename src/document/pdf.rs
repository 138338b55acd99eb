//! PDFs, parsed in a child process.

use serde::{Deserialize, Serialize};

use super::{Document, Raw, Unreadable};
use crate::util::isolate::{Job, Workers};
use crate::util::text;

pub const PDF_JOB: Job = Job { name: "pdf", cpu_seconds: 4 };
/// So many dense pages fit in the job's time on a slow machine.
const MAX_PAGES: u32 = 300;

#[derive(Serialize, Deserialize)]
pub struct Parsed {
    title: Option<String>,
    markdown: String,
    pages: u32,
    scanned_pages: usize,
}

pub async fn read(raw: &Raw, workers: &Workers) -> Result<Document, Unreadable> {
    if raw.cut {
        return Err(Unreadable(format!(
            "it is a PDF of over {} MiB, and a part of one cannot be read",
            raw.bytes.len() >> 20
        )));
    }
    let parsed: Result<Parsed, String> = workers.in_child(PDF_JOB, &raw.bytes).await?;
    let Parsed { title, markdown, pages, scanned_pages } =
        parsed.map_err(|cause| Unreadable(format!("the PDF is damaged or locked ({cause})")))?;
    let mut document = workers.in_thread(move || super::pages::read(&markdown, pages)).await?;
    if document.markdown.is_empty() {
        return Err(Unreadable(format!("the PDF ({pages} pages) has no text: it may be a scan")));
    }

    if let Some(title) = title.map(|title| text::one_line(&title, 200)).filter(|title| !title.is_empty()) {
        document.title = title;
    }
    if pages > MAX_PAGES {
        document.notice = Some(format!("Only the first {MAX_PAGES} of the PDF's {pages} pages were read."));
    } else if scanned_pages > 0 {
        document.notice =
            Some(format!("{scanned_pages} of the PDF's {pages} pages have little text, and may be scans."));
    }
    Ok(document)
}

/// The child's side of `read`.
pub fn read_pdf_job(bytes: &[u8]) -> Result<Parsed, String> {
    let with_page_marks = pdf_inspector::MarkdownOptions { include_page_numbers: true, ..Default::default() };
    let options = pdf_inspector::PdfOptions::new().pages(1..=MAX_PAGES).markdown(with_page_marks);
    let pdf = pdf_inspector::process_pdf_mem_with_options(bytes, options)
        .map_err(|error| text::one_line(&error.to_string(), 200))?;
    Ok(Parsed {
        title: pdf.title,
        markdown: pdf.markdown.unwrap_or_default(),
        pages: pdf.page_count,
        scanned_pages: pdf.pages_needing_ocr.len(),
    })
}
