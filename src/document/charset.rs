use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

use super::Raw;

const PRESCAN_BYTES: usize = 8 << 10;
const DETECTION_BYTES: usize = 256 << 10;

/// By the byte order mark, else the header, else the document's own declaration, else a guess.
pub fn decode(raw: &Raw, is_html: bool) -> Cow<'_, str> {
    let bytes = &raw.bytes;
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(PRESCAN_BYTES)]);
    let mut tags = head.split('<').filter(|tag| {
        tag.starts_with("?xml") || is_html && tag.get(..4).is_some_and(|name| name.eq_ignore_ascii_case("meta"))
    });
    // A document that could be read as ASCII is not UTF-16, whatever it says.
    let in_document = || tags.find_map(|tag| declared(tag.split('>').next()?)).map(Encoding::output_encoding);
    let stated = raw.content_type.as_deref().and_then(declared).or_else(in_document);
    let encoding = match (stated, std::str::from_utf8(bytes)) {
        // Servers declare Latin-1 by default, and text in it is next to never valid UTF-8.
        (Some(encoding), Ok(_)) if encoding == encoding_rs::WINDOWS_1252 => UTF_8,
        (Some(encoding), _) => encoding,
        (None, Err(error)) if error.error_len().is_some() => guess(bytes),
        (None, _) => UTF_8,
    };
    encoding.decode(bytes).0
}

fn declared(text: &str) -> Option<&'static Encoding> {
    let text = text.to_ascii_lowercase();
    let (_, rest) = text.split_once("charset").or_else(|| text.split_once("encoding"))?;
    let value = rest.trim_start().strip_prefix('=')?.trim_start_matches([' ', '"', '\'']);
    Encoding::for_label_no_replacement(value.split([' ', '"', '\'', ';', '/']).next()?.as_bytes())
}

fn guess(bytes: &[u8]) -> &'static Encoding {
    let start = bytes.iter().position(|byte| !byte.is_ascii()).unwrap_or(0).saturating_sub(64);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[start..bytes.len().min(start + DETECTION_BYTES)], false);
    detector.guess(None, Utf8Detection::Allow)
}

/// A file as an editor saved it, in any encoding and with any line ends.
pub fn typed_text(bytes: Vec<u8>) -> String {
    let text = match bytes[..] {
        // UTF-16 without its byte order mark.
        [1..0x80, 0, ..] => encoding_rs::UTF_16LE.decode(&bytes).0,
        [0, 1..0x80, ..] => encoding_rs::UTF_16BE.decode(&bytes).0,
        _ => Raw { bytes, ..Default::default() }.text().into_owned().into(),
    };
    text.replace("\r\n", "\n").replace('\r', "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_undeclared_charset_is_detected() {
        let text = "Высокая вода в порту ожидается в шесть часов утра.";
        let raw = Raw { bytes: encoding_rs::WINDOWS_1251.encode(text).0.into(), ..Raw::default() };
        assert_eq!(decode(&raw, true), text);
    }
}
