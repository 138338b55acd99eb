//! Bytes to text, in the encoding that they declare.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

use super::{Raw, Unreadable};

const PRESCAN_BYTES: usize = 16 << 10;

/// By the byte order mark, else the header, else the document's own declaration, else as UTF-8.
pub fn decode(raw: &Raw, is_html: bool) -> Result<Cow<'_, str>, Unreadable> {
    let head = String::from_utf8_lossy(&raw.bytes[..raw.bytes.len().min(PRESCAN_BYTES)]);
    let mut tags = head.split('<').filter(|tag| {
        tag.starts_with("?xml") || is_html && tag.get(..4).is_some_and(|name| name.eq_ignore_ascii_case("meta"))
    });
    // A document that could be read as ASCII is not UTF-16, whatever it says.
    let in_document = || tags.find_map(|tag| declared(tag.split('>').next()?)).map(Encoding::output_encoding);
    let stated = raw.content_type.as_deref().and_then(declared).or_else(in_document);
    match stated.unwrap_or(UTF_8).decode(&raw.bytes) {
        // A cut can fall within a character.
        (_, _, true) if stated.is_none() && !raw.cut => {
            Err(Unreadable("it is not UTF-8, and declares no other charset. Save it as UTF-8".into()))
        }
        (text, ..) => Ok(text),
    }
}

fn declared(text: &str) -> Option<&'static Encoding> {
    let text = text.to_ascii_lowercase();
    let (_, rest) = text.split_once("charset").or_else(|| text.split_once("encoding"))?;
    let value = rest.trim_start().strip_prefix('=')?.trim_start_matches([' ', '"', '\'']);
    Encoding::for_label_no_replacement(value.split([' ', '"', '\'', ';', '/']).next()?.as_bytes())
}

/// A file as an editor saved it: in UTF-8 or with a byte order mark, and with any line ends.
pub fn typed_text(bytes: &[u8]) -> Result<String, Unreadable> {
    match UTF_8.decode(bytes) {
        (_, _, true) => Err(Unreadable("it is not UTF-8. Save it as UTF-8".into())),
        (text, ..) => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_charset_is_declared_or_else_utf_8() {
        let read = |before: &str, content_type: &str| {
            let bytes = [before.as_bytes(), &encoding_rs::WINDOWS_1251.encode("Прилив").0].concat();
            let raw = Raw { bytes, content_type: Some(content_type.into()), ..Raw::default() };
            decode(&raw, true).map(Cow::into_owned).unwrap_or_else(|error| error.to_string())
        };
        assert_eq!(read("", "text/html; Charset=\"windows-1251\""), "Прилив");
        assert_eq!(read("<META charset=cp1251>", "text/html"), "<META charset=cp1251>Прилив");
        assert!(read("", "text/html").contains("Save it as UTF-8"));
        assert_eq!(typed_text(b"\xff\xfea\0\r\0\n\0").unwrap(), "a\n");
    }
}
