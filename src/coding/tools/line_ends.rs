//! Changing a file's text, and keeping its line ends and byte order mark. No I/O.

use std::time::{Duration, Instant};

use memchr::memmem;
use similar::{Algorithm, capture_diff_slices_deadline};

use super::content::BOM;

const OTHER_ENCODING: &str = "This file is not UTF-8, so that edit would leave it in two encodings. It was not made. \
    Keep old_string and new_string to ASCII.";
const WOULD_CONVERT: &str = "This file is not UTF-8, and writing that text would change its encoding. It was not written. \
    Use edit_file, and keep to ASCII.";
const MAX_LISTED_LINES: usize = 10;

/// `new` in the style of the file that it replaces.
pub fn restyled(new: &str, old: &[u8]) -> Result<Vec<u8>, String> {
    if !new.is_ascii() && std::str::from_utf8(old).is_err() && !old.contains(&0) {
        return Err(WOULD_CONVERT.into());
    }
    let (lines, crlf) = count_line_ends(old);
    let bom = if old.starts_with(BOM) && !new.as_bytes().starts_with(BOM) { BOM } else { b"" };
    // Whoever writes CRLF means it.
    let is_meant = new.contains("\r\n") && 2 * crlf <= lines;
    Ok([bom, &if is_meant { new.into() } else { with_line_ends_of(old, new, 2 * crlf > lines) }].concat())
}

/// All of them, and those that are CRLF.
fn count_line_ends(text: &[u8]) -> (usize, usize) {
    (memchr::memchr_iter(b'\n', text).count(), memmem::find_iter(text, b"\r\n").count())
}

/// Each line of `new` ends as the line of `old` that it keeps or replaces. `crlf` is for the others.
fn with_line_ends_of(old: &[u8], new: &str, crlf: bool) -> Vec<u8> {
    let (all, with_cr) = count_line_ends(old);
    if with_cr == if crlf { all } else { 0 } {
        return with_line_ends(new, crlf);
    }
    let ([old, mut new], deadline) = ([old, new.as_bytes()].map(lines), Instant::now() + Duration::from_secs(1));
    let [old_texts, new_texts] = [&old, &new].map(|lines| Vec::from_iter(lines.iter().map(|(text, _)| *text)));
    new.iter_mut().for_each(|(_, is_crlf)| *is_crlf = is_crlf.and(Some(crlf)));
    for change in capture_diff_slices_deadline(Algorithm::Myers, &old_texts, &new_texts, Some(deadline)) {
        for (from, to) in change.old_range().zip(change.new_range()) {
            new[to].1 = new[to].1.map(|usual| old[from].1.unwrap_or(usual));
        }
    }
    let end = |is_crlf: Option<bool>| is_crlf.map_or("", |is_crlf| if is_crlf { "\r\n" } else { "\n" });
    new.into_iter().flat_map(|(text, is_crlf)| [text, end(is_crlf).as_bytes()]).flatten().copied().collect()
}

/// Each line, and whether it ends in CRLF. The last may have no end.
fn lines(text: &[u8]) -> Vec<(&[u8], Option<bool>)> {
    let lines = text.split_inclusive(|byte| *byte == b'\n').map(|line| match line {
        [text @ .., b'\r', b'\n'] => (text, Some(true)),
        [text @ .., b'\n'] => (text, Some(false)),
        text => (text, None),
    });
    lines.collect()
}

fn with_line_ends(text: &str, crlf: bool) -> Vec<u8> {
    let text = text.replace("\r\n", "\n");
    if crlf { text.replace('\n', "\r\n") } else { text }.into()
}

/// Replaces the one place that holds `old`, or else all of them, whatever its line ends. No other byte changes.
/// `None` if there is no such place.
pub fn replace(file: &[u8], old: &str, new: &str, all: bool) -> Result<Option<Vec<u8>>, String> {
    let wanted = with_line_ends(old, false);
    if wanted == with_line_ends(new, false) {
        return Err("old_string and new_string are the same.".into());
    }
    let is_utf8 = std::str::from_utf8(file).is_ok();
    if !(is_utf8 || old.is_ascii() && new.is_ascii()) {
        return Err(OTHER_ENCODING.into());
    }
    let kept = Vec::from_iter((0..file.len()).filter(|at| !file[*at..].starts_with(b"\r\n")));
    let plain = Vec::from_iter(kept.iter().map(|at| file[*at]));
    let places = Vec::from_iter(memmem::find_iter(&plain, &wanted));
    let Some(first) = places.first() else { return Ok(None) };
    // Two that overlap count as well.
    if !all && let Some(second) = memmem::find(&plain[first + 1..], &wanted) {
        let places = if places.len() > 1 { &places[..] } else { &[*first, first + 1 + second] };
        let line = |at: &usize| (memchr::memchr_iter(b'\n', &plain[..*at]).count() + 1).to_string();
        let (count, lines) = (places.len(), Vec::from_iter(places.iter().take(MAX_LISTED_LINES).map(line)).join(", "));
        return Err(format!(
            "old_string is ambiguous: it is in the file {count} times, first in the lines {lines}. \
            Add some of the lines around it, or set replace_all."
        ));
    }
    let after = |bytes: usize| bytes.checked_sub(1).map_or(0, |last| kept[last] + 1);
    let line_ends = Vec::from_iter(memchr::memchr_iter(b'\n', file));
    let (mut edited, mut copied) = (Vec::new(), 0);
    for (start, end) in places.into_iter().map(|at| (after(at), after(at + wanted.len()))) {
        // In Shift JIS and its like, the second byte of a character can look like ASCII.
        if !is_utf8 && file[start] >= b'0' && file[..start].last().is_some_and(|before| !before.is_ascii()) {
            return Err("This file is not UTF-8, and old_string may start amid a character. Start it elsewhere.".into());
        }
        let line_end = line_ends.get(line_ends.partition_point(|at| *at < start)).or(line_ends.last());
        edited.extend(&file[copied..start]);
        edited.extend(with_line_ends_of(
            &file[start..end],
            new,
            line_end.is_some_and(|at| file[..*at].ends_with(b"\r")),
        ));
        copied = end;
    }
    edited.extend(&file[copied..]);
    Ok(Some(edited))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn replace_once(file: &[u8], old: &str, new: &str) -> Result<Vec<u8>, String> {
        replace(file, old, new, false)?.ok_or("not in the file".into())
    }

    #[test]
    fn every_place_keeps_its_own_line_ends() {
        assert_eq!(replace(b"a\r\na\n", "a", "1\n2", true).unwrap().unwrap(), b"1\r\n2\r\n1\n2\n");
    }

    #[test]
    fn another_encoding_is_never_mixed_or_cut() {
        for (file, old, new) in [(&b"\xe9 a"[..], "a", "é"), (b"\x83\\n", "\\n", "x")] {
            assert!(replace_once(file, old, new).unwrap_err().contains("not UTF-8"));
        }
        assert!(restyled("café", b"caf\xe9").unwrap_err().contains("not UTF-8"));
    }

    #[test]
    fn only_the_place_changes() {
        assert_eq!(replace_once(b"\xe9\na\r\nb\r\nc\n", "a\nb", "1\n2\n3").unwrap(), b"\xe9\n1\r\n2\r\n3\r\nc\n");
        assert_eq!(replace_once(b"a\r\nb", "\nb", "").unwrap(), b"a");
        assert_eq!(restyled("1\n2\n", b"\xef\xbb\xbfa\r\n").unwrap(), b"\xef\xbb\xbf1\r\n2\r\n");
    }

    #[test]
    fn mixed_line_ends_stay_as_they_were() {
        let file = b"a\r\nx = old\nb\r\nc\nd\r\n";
        assert_eq!(replace_once(file, "a\nx = old\nb\nc", "a\nx = new\nb\nc").unwrap(), b"a\r\nx = new\nb\r\nc\nd\r\n");
        assert_eq!(restyled("0\na\nx = old\nb\nc\nd", file).unwrap(), b"0\r\na\r\nx = old\nb\r\nc\nd");
    }

    #[test]
    fn a_doubtful_edit_is_refused() {
        for (old, new, why) in
            [("aa", "b", "2 times, first in the lines 1, 1"), ("z", "y", "not in"), ("b", "b", "same")]
        {
            assert!(replace_once(b"aaa b", old, new).unwrap_err().contains(why), "{old}");
        }
    }

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn a_file_that_is_written_back_is_unchanged(file in "([ab]{0,2}\r?\n){0,6}a?") {
            prop_assert_eq!(restyled(&file.replace("\r\n", "\n"), file.as_bytes()), Ok(file.into_bytes()));
        }

        #[test]
        fn a_crlf_file_is_edited_as_its_lf_twin_is(file in "[ab\n]{0,8}\n", old in "[ab\n]{1,3}", new in "[c\n]{0,3}") {
            let twin = replace_once(file.as_bytes(), &old, &new).map(|bytes| with_line_ends(&String::from_utf8_lossy(&bytes), true));
            prop_assert_eq!(replace_once(&with_line_ends(&file, true), &old, &new), twin);
        }
    }
}
