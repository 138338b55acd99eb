//! The forms in which models write `[S1]`.

pub const OPENERS: [char; 3] = ['[', '【', '［'];
pub const CLOSERS: [char; 3] = [']', '】', '］'];
const BRACKETS: &[(&str, &[&str])] =
    &[("[[", &["]]"]), ("[", &["]", "】"]), ("【", &["】", "]"]), ("［", &["］", "]"]), ("(", &[")"]), ("（", &["）"])];
const LABELS: &[&str] = &["^", "sources:", "source:", "sources", "source", "see", "ref:", "cite:"];
const MAX_BYTES: usize = 200;
const MAX_RANGE: u32 = 20;

#[derive(Debug, PartialEq)]
pub enum Scan {
    Marker(Marker),
    /// More text could still make it one.
    Maybe,
    No,
}

#[derive(Debug, PartialEq)]
pub struct Marker {
    pub numbers: Vec<u32>,
    pub length: usize,
    pub form: Form,
}

/// Ordinary text can have any form but the first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Plain,
    LowerCase,
    /// `[S1: Tides]`
    Titled,
    Parentheses,
}

/// Reads the marker that `text` starts with.
pub fn scan(text: &str) -> Scan {
    let Some((opener, closers)) = BRACKETS.iter().find(|(opener, _)| text.starts_with(opener)) else { return Scan::No };
    let start = &text[..text.floor_char_boundary(MAX_BYTES)];
    let mut inside = Cursor(&start[opener.len()..]);
    match inside.marker(opener, closers) {
        Some(Some((numbers, form))) => Scan::Marker(Marker { numbers, length: start.len() - inside.0.len(), form }),
        None if start.len() == text.len() => Scan::Maybe,
        _ => Scan::No,
    }
}

/// Each method gives `None` if the text ends before it can tell.
struct Cursor<'t>(&'t str);

impl Cursor<'_> {
    fn marker(&mut self, opener: &str, closers: &[&str]) -> Option<Option<(Vec<u32>, Form)>> {
        let has_label = self.skip(LABELS)?;
        let form = match (opener, self.0.trim_start_matches(' ').chars().next()?) {
            ("(" | "（", 'S') => Form::Parentheses,
            ("[" | "[[", 's') if !has_label => Form::LowerCase,
            (_, 'S') | ("[" | "[[" | "【" | "［", 's') => Form::Plain,
            _ => return Some(None),
        };
        let (mut numbers, mut in_range) = (Vec::<u32>::new(), false);
        loop {
            self.skip(&["s"])?;
            let Some(last) = self.number()? else { return Some(None) };
            let first = numbers.last().filter(|_| in_range).map_or(last, |first| first.saturating_add(1));
            numbers.extend(if first <= last && last - first < MAX_RANGE { first..=last } else { last..=last });
            if self.skip(closers)? {
                return Some(Some((numbers, form)));
            }
            let is_titled = self.0.starts_with(':');
            if form != Form::Parentheses && self.skip(&["†", ":"])? {
                self.0 = &self.0[self.0.find(|c| c == '\n' || OPENERS.contains(&c) || CLOSERS.contains(&c))?..];
                let form = if is_titled && form == Form::Plain { Form::Titled } else { form };
                return Some(self.skip(closers)?.then_some((numbers, form)));
            }
            in_range = self.skip(&["-", "–"])?;
            let is_listed = self.skip(&[",", ";", "，", "、"])? | self.skip(&["and", "&"])?;
            self.0 = self.0.trim_start_matches(' ');
            if !in_range && !is_listed && !matches!(self.0.chars().next()?, 'S' | 's') {
                return Some(None);
            }
        }
    }

    /// Skips spaces, and then the first of `words` that is there in any letter case.
    fn skip(&mut self, words: &[&str]) -> Option<bool> {
        self.0 = self.0.trim_start_matches(' ');
        for word in words {
            let shared = word.len().min(self.0.len());
            if self.0.as_bytes()[..shared].eq_ignore_ascii_case(&word.as_bytes()[..shared]) {
                self.0 = self.0.get(word.len()..)?;
                return Some(true);
            }
        }
        Some(false)
    }

    fn number(&mut self) -> Option<Option<u32>> {
        let (digits, rest) = self.0.split_at(self.0.find(|c: char| !c.is_ascii_digit())?);
        self.0 = rest;
        Some(digits.parse().ok())
    }
}

/// Whether brackets after this text would index it, as in `dvc[s3]` or `rows[i][s1]`.
pub fn is_glued(before: &str) -> bool {
    before.ends_with(|c: char| c.is_ascii_alphanumeric() || "_])".contains(c))
}

/// `[s3]` on a line of its own starts a section of a settings file.
pub fn is_alone(before: &str, after: &str) -> bool {
    (before.is_empty() || before.ends_with('\n')) && (after.is_empty() || after.starts_with(['\n', '\r']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_forms_that_models_write_are_read() {
        let forms: [(&str, &[u32], Form); 12] = [
            ("[s1]", &[1], Form::LowerCase),
            ("【s12†notes】", &[12], Form::Plain),
            ("[S1, S2;3]", &[1, 2, 3], Form::Plain),
            ("[S2–S4]", &[2, 3, 4], Form::Plain),
            ("[S1-S999]", &[1, 999], Form::Plain),
            ("[^S1]", &[1], Form::Plain),
            ("［ S1 S2 ］", &[1, 2], Form::Plain),
            ("[[S1]]", &[1], Form::Plain),
            ("[Sources: S1, S2, and S3]", &[1, 2, 3], Form::Plain),
            ("[S1: Tides (2024)]", &[1], Form::Titled),
            ("(S1 and S2)", &[1, 2], Form::Parentheses),
            ("(source: S1)", &[1], Form::Parentheses),
        ];
        for (text, numbers, form) in forms {
            assert_eq!(scan(text), Scan::Marker(Marker { numbers: numbers.to_vec(), length: text.len(), form }));
            assert!(text.char_indices().skip(1).all(|(at, _)| scan(&text[..at]) == Scan::Maybe), "{text}");
        }
        for text in ["[1]", "[S]", "[Sec", "[S1a]", "[S1,]", "[S 1]", "[S3 bucket]", "[S3, EC2]", "(s1)"] {
            assert_eq!(scan(text), Scan::No, "{text}");
        }
    }
}
