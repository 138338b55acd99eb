//! The part of a file that an edit which did not match most likely meant.

use super::content;

const CANDIDATES: usize = 8;
const MAX_LINES: usize = 40;
const MAX_LINE_BYTES: usize = 400;
const MIN_LIKENESS: f64 = 0.4;

/// It looks around the lines that are most like the longest line of `wanted`. `None` if nothing is near.
pub fn describe(file: &str, wanted: &str) -> Option<String> {
    let (lines, wanted) =
        (Vec::from_iter(file.lines()), Vec::from_iter(wanted.trim_matches('\n').lines().take(MAX_LINES)));
    let short =
        |lines: &[&str]| Vec::from_iter(lines.iter().map(|line| content::shortened(line, MAX_LINE_BYTES))).join("\n");
    let (offset, longest) = wanted.iter().enumerate().max_by_key(|(_, line)| line.trim().len())?;
    let (longest, whole) = (short(&[longest]), short(&wanted));
    let mut ranked =
        Vec::from_iter(lines.iter().map(|line| strsim::sorensen_dice(&short(&[line]), &longest)).zip(0usize..));
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let window = |(_, at): &(f64, usize)| {
        let start = at.saturating_sub(offset);
        let text = short(&lines[start..lines.len().min(start + wanted.len())]);
        (strsim::sorensen_dice(&text, &whole), start, text)
    };
    let (_, start, text) = ranked
        .iter()
        .take(CANDIDATES)
        .map(window)
        .filter(|found| found.0 >= MIN_LIKENESS)
        .max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(format!("The nearest text starts at line {}. Copy it exactly, with its spacing:\n{text}", start + 1))
}

#[cfg(test)]
mod tests {
    use super::describe;

    #[test]
    fn the_text_that_was_meant_is_shown_as_it_is() {
        let file = "def area(w):\n\treturn w * h\n\ndef volume(w):\n\treturn w * h\n";
        assert!(
            describe(file, "def volume(x):\n    return w * h")
                .unwrap()
                .ends_with("4. Copy it exactly, with its spacing:\ndef volume(w):\n\treturn w * h")
        );
        assert_eq!(describe(file, "something else"), None);
    }
}
