//! Changing a file's text, and keeping its line ends and byte order mark. No I/O.

use memchr::memmem;

use super::content::BOM;

/// `new` in the style of the file that it replaces.
pub fn restyled(new: &str, old: &[u8]) -> Vec<u8> {
    let (lines, crlf) = (memchr::memchr_iter(b'\n', old).count(), memmem::find_iter(old, b"\r\n").count());
    let bom = if old.starts_with(BOM) && !new.as_bytes().starts_with(BOM) { BOM } else { b"" };
    // Whoever writes CRLF means it.
    [bom, &if 2 * crlf > lines { with_line_ends(new, true) } else { new.into() }].concat()
}

fn with_line_ends(text: &str, crlf: bool) -> Vec<u8> {
    let text = text.replace("\r\n", "\n");
    if crlf { text.replace('\n', "\r\n") } else { text }.into()
}

/// Replaces the one place that holds `old`, whatever its line ends. No byte outside that place changes.
pub fn replace_once(file: &[u8], old: &str, new: &str) -> Result<Vec<u8>, String> {
    let wanted = with_line_ends(old, false);
    if wanted == with_line_ends(new, false) {
        return Err("old_string and new_string are the same.".into());
    }
    let kept = || (0..file.len()).filter(|at| !file[*at..].starts_with(b"\r\n"));
    let plain: Vec<u8> = kept().map(|at| file[at]).collect();
    let Some(at) = memmem::find(&plain, &wanted) else {
        let squeezed =
            |bytes: &[u8]| bytes.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect::<Vec<_>>();
        let hint = if memmem::find(&squeezed(&plain), &squeezed(&wanted)).is_some() {
            ", except with other spacing"
        } else {
            ""
        };
        return Err(format!("old_string is not in the file{hint}. Read the file, and copy the text exactly."));
    };
    if memmem::find(&plain[at + 1..], &wanted).is_some() {
        // Two that overlap count as well.
        let count = memmem::find_iter(&plain, &wanted).count().max(2);
        return Err(format!(
            "old_string is ambiguous: it is in the file {count} times. Add some of the lines around it."
        ));
    }
    let after = |bytes: usize| bytes.checked_sub(1).and_then(|last| kept().nth(last)).map_or(0, |last| last + 1);
    let (start, end) = (after(at), after(at + wanted.len()));
    let line_end = memchr::memchr(b'\n', &file[start..]).map(|ahead| start + ahead).or(memchr::memrchr(b'\n', file));
    let crlf = line_end.is_some_and(|at| file[..at].ends_with(b"\r"));
    Ok([&file[..start], &with_line_ends(new, crlf), &file[end..]].concat())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_the_place_changes() {
        assert_eq!(replace_once(b"\xe9\na\r\nb\r\nc\n", "a\nb", "1\n2\n3").unwrap(), b"\xe9\n1\r\n2\r\n3\r\nc\n");
        assert_eq!(replace_once(b"a\r\nb", "\nb", "").unwrap(), b"a");
        assert_eq!(restyled("1\n2\n", b"\xef\xbb\xbfa\r\n"), b"\xef\xbb\xbf1\r\n2\r\n");
    }

    #[test]
    fn a_doubtful_edit_is_refused() {
        for (old, new, why) in
            [("aa", "b", "2 times"), ("a  b", "c", "spacing"), ("z", "y", "not in"), ("b", "b", "same")]
        {
            assert!(replace_once(b"aaa b", old, new).unwrap_err().contains(why), "{old}");
        }
    }

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn a_crlf_file_is_edited_as_its_lf_twin_is(file in "[ab\n]{0,8}\n", old in "[ab\n]{1,3}", new in "[c\n]{0,3}") {
            let twin = replace_once(file.as_bytes(), &old, &new).map(|bytes| with_line_ends(&String::from_utf8_lossy(&bytes), true));
            prop_assert_eq!(replace_once(&with_line_ends(&file, true), &old, &new), twin);
        }
    }
}
