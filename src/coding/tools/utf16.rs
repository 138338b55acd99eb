//! A file in UTF-16 is edited as UTF-8, and then written as it was found.

use encoding_rs::{Encoding, UTF_8, UTF_16LE};

use super::content::BOM;

/// The file with `rewrite` applied to its text. A file in any other encoding is passed as it is.
pub fn rewritten(file: &[u8], rewrite: impl FnOnce(&[u8]) -> Result<Vec<u8>, String>) -> Result<Vec<u8>, String> {
    let Some((encoding, _)) = Encoding::for_bom(file).filter(|(encoding, _)| *encoding != UTF_8) else {
        return rewrite(file);
    };
    let text = encoding.decode_without_bom_handling_and_without_replacement(file);
    let text = text.ok_or("This file is marked as UTF-16 but is not, so it was not changed.")?;
    let new = rewrite(text.as_bytes())?;
    let new = String::from_utf8_lossy(new.strip_prefix(BOM).unwrap_or(&new));
    let bytes = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
    Ok("\u{feff}".encode_utf16().chain(new.encode_utf16()).flat_map(bytes).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::coding::tools::line_ends::restyled;

    #[test]
    fn it_keeps_its_byte_order_and_its_line_ends() {
        let write = |file| rewritten(file, |old| restyled("é\n", old));
        assert_eq!(write(b"\xff\xfea\0\r\0\n\0").unwrap(), b"\xff\xfe\xe9\0\r\0\n\0");
        assert_eq!(write(b"\xfe\xff\0a").unwrap(), b"\xfe\xff\0\xe9\0\n");
        assert!(write(b"\xff\xfea").unwrap_err().contains("not changed"));
    }
}
