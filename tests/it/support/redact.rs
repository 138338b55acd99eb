//! Making what was sent the same on every run, for snapshots.

use regex::{Captures, Regex};

/// Replaces ids, times, durations, ports and sealed content, and leaves every other byte as it is.
///
/// The random part of an id is numbered in order of appearance, so a snapshot shows which ids belong together:
/// `msg_[id1]0002` is an item of `resp_[id1]`.
pub fn redact(text: &str) -> String {
    let mut ids = Vec::new();
    let numbered = Regex::new("([_-])([0-9a-f]{32})").unwrap().replace_all(text, |found: &Captures| {
        let id = found[2].to_owned();
        if !ids.contains(&id) {
            ids.push(id.clone());
        }
        format!("{}[id{}]", &found[1], ids.iter().position(|known| *known == id).unwrap() + 1)
    });
    let rules = [
        (r#"("(?:created|created_at|completed_at|last_active_at)": ?)\d{10}\b"#, "$1[seconds]"),
        (r#"("ms": ?)\d+"#, "$1[duration]"),
        (r#"("encrypted_content": ?")[^"]+"#, "$1[sealed]"),
        (r"(127\.0\.0\.1:)\d+", "$1[port]"),
        (r"(Today is )\w+, \d{4}-\d\d-\d\d", "$1[date]"),
    ];
    rules.iter().fold(numbered.into_owned(), |text, (pattern, replacement)| {
        Regex::new(pattern).unwrap().replace_all(&text, *replacement).into_owned()
    })
}
