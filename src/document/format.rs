//! What kind of file some bytes are. Their content counts for more than their label.

use super::Raw;
use crate::util::text;

const SIGNATURES: &[(&[u8], &str)] = &[
    (b"\x89PNG", "image/png"),
    (b"\xff\xd8\xff", "image/jpeg"),
    (b"GIF87a", "image/gif"),
    (b"GIF89a", "image/gif"),
    (b"\x1f\x8b", "application/gzip"),
];

/// Zip, which holds today's office files, and the container of the older ones.
const OFFICE_SIGNATURES: &[&[u8]] = &[b"PK\x03\x04", b"\xd0\xcf\x11\xe0"];

#[derive(Clone, Debug, PartialEq)]
pub enum Format {
    Html,
    Markdown,
    /// Plain text, JSON or XML.
    Text,
    Notebook,
    Csv,
    Pdf,
    /// Word, PowerPoint or Excel.
    Office,
    Binary(String),
}

pub fn image_type(bytes: &[u8]) -> Option<&'static str> {
    let known = SIGNATURES.iter().find(|(signature, kind)| bytes.starts_with(signature) && kind.starts_with("image/"));
    let is_webp = bytes.starts_with(b"RIFF") && bytes.get(8..12) == Some(b"WEBP");
    known.map(|(_, kind)| *kind).or(is_webp.then_some("image/webp"))
}

impl Format {
    pub fn of(raw: &Raw) -> Self {
        let head = &raw.bytes[..raw.bytes.len().min(1024)];
        let label = raw.content_type.as_deref().unwrap_or_default().to_ascii_lowercase();
        let media_type = label.split(';').next().unwrap_or_default().trim();
        let name = raw.name.to_ascii_lowercase();
        let ends_in = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));

        let marked = encoding_rs::Encoding::for_bom(head).map(|(encoding, _)| encoding);
        let start = marked.unwrap_or(encoding_rs::UTF_8).decode(head).0.trim_start().to_ascii_lowercase();
        if start.starts_with("%pdf-")
            || (media_type == "application/pdf" || ends_in(&[".pdf"])) && start.contains("%pdf-")
        {
            return Self::Pdf;
        }
        if OFFICE_SIGNATURES.iter().any(|signature| head.starts_with(signature)) {
            return Self::Office;
        }
        if let Some((_, kind)) = SIGNATURES.iter().find(|(signature, _)| head.starts_with(signature)) {
            return Self::Binary((*kind).to_owned());
        }
        let odd_bytes = head.iter().filter(|byte| matches!(byte, 0..=8 | 14..=26 | 28..=31)).count();
        if marked.is_none() && !label.contains("utf-16") && odd_bytes > 1 + head.len() / 100 {
            return Self::Binary(if media_type.is_empty() {
                "of unknown type".into()
            } else {
                text::one_line(media_type, 80)
            });
        }

        let says_markdown = media_type.contains("markdown") || ends_in(&[".md", ".mdx", ".markdown", ".qmd", ".rmd"]);
        // Markdown can start with a tag, and show a whole page as an example.
        let opens_page = |tag: &&str| if says_markdown { start.starts_with(tag) } else { start.contains(tag) };
        let is_page = start.starts_with('<') && ["<!doctype html", "<html"].iter().any(opens_page);
        let says_html = media_type.contains("html") || media_type.is_empty() && ends_in(&[".html", ".htm", ".xhtml"]);
        let has_tags = !start.starts_with(['{', '[', '#']) && raw.bytes.contains(&b'<');
        let is_unlabelled = matches!(media_type, "" | "application/octet-stream");
        let is_xhtml = start.contains("<!doctype html") || start.contains("<html xmlns");
        let is_feed = ["<rss", "<feed", "<urlset"]
            .iter()
            .any(|root| start.starts_with(root) || start.starts_with("<?xml") && start.contains(root));
        if is_feed || start.starts_with("<?xml") && !is_xhtml && !says_html {
            Self::Text
        } else if is_page || says_html && has_tags {
            Self::Html
        } else if ends_in(&[".ipynb"]) && start.starts_with('{') {
            Self::Notebook
        } else if matches!(media_type, "text/csv" | "text/tab-separated-values") || ends_in(&[".csv", ".tsv"]) {
            Self::Csv
        } else if says_markdown || start.starts_with("# ") {
            Self::Markdown
        } else if is_unlabelled
            && ["<div", "<p>", "<h1", "<body", "<head", "<title"].iter().any(|tag| start.starts_with(tag))
        {
            Self::Html
        } else {
            Self::Text
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_wins_over_a_wrong_label() {
        let cases: [(&[u8], &str, Format); 8] = [
            (b"<?xml?><rss><![CDATA[<html>", "text/html", Format::Text),
            (b"<!-- a -->\n```\n<html>", "text/markdown", Format::Markdown),
            (b"%PDF-1.4", "text/html", Format::Pdf),
            (b"\n<!DOCTYPE html><p>Not found", "application/pdf", Format::Html),
            (br#"{"a": "<b>"}"#, "text/html", Format::Text),
            (b"# Title\n<br>", "text/html", Format::Markdown),
            (b"\xff\xfe<\0h\0t\0m\0l\0>\0", "", Format::Html),
            (b"\0\0\0\x18ftyp", "text/plain", Format::Binary("text/plain".into())),
        ];
        for (bytes, label, expected) in cases {
            assert_eq!(
                Format::of(&Raw { bytes: bytes.into(), content_type: Some(label.into()), ..Raw::default() }),
                expected
            );
        }
    }
}
