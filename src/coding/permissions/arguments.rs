//! Whether a command's words are among those that the allow-list has for it.

use std::sync::LazyLock;

use super::allow_list::{Allowed, CHECKS, Operands, QUALIFIERS};
use crate::util::text;

/// Whether a script's name says that it tests, builds, lints or formats, and does nothing else.
fn is_check(name: &str) -> bool {
    let is_in = |list: &str, word: &str| list.split_whitespace().any(|listed| listed.eq_ignore_ascii_case(word));
    let mut words = name.split([':', '-', '_']);
    words.clone().any(|word| is_in(CHECKS, word)) && words.all(|word| is_in(CHECKS, word) || is_in(QUALIFIERS, word))
}

/// Brackets are left out, as they change where sed takes a pattern to end.
fn is_harmless_sed(script: &str) -> bool {
    static SCRIPT: LazyLock<regex::Regex> = LazyLock::new(|| {
        let script = r"(?x) ^ (?: (?:
            (?: (?: \+?\d+ | \$ | / (?: [^/\\\[\n] | \\[^\nc\[] )* / ) ,? ){1,2} p    # Prints a range of lines.
            | s (?: / (?: [^/\\\[\n] | \\[^\nc\[] )* ){2} / [gp]?                     # Substitutes.
        ) (?: ;\ ? | $ ) )+ $";
        text::pattern(script)
    });
    SCRIPT.is_match(script)
}

fn is_harmless_jq(filter: &str) -> bool {
    static FILTER: LazyLock<regex::Regex> =
        LazyLock::new(|| text::pattern(r"^(?:\.\w*(?:\[\d*\])?)+(?: ?\| ?(?:keys|length))?$"));
    FILTER.is_match(filter)
}

impl Allowed {
    /// The words after the command's name, if it is this one.
    pub fn arguments<'a, 'w>(&self, words: &'a [&'w str]) -> Option<&'a [&'w str]> {
        self.commands.split(", ").find_map(|form| words.strip_prefix(&Vec::from_iter(form.split(' '))[..]))
    }

    /// Gives its paths and revisions. `is_local` tells whether a path is in the workspace and not protected.
    pub fn admits<'w>(&self, words: &[&'w str], is_local: &dyn Fn(&str) -> bool) -> Option<Vec<&'w str>> {
        let rest = self.arguments(words)?;
        // A colon makes a URL, a refspec or git's own kind of path. pytest reads arguments from an `@file`.
        let is_operand =
            |word: &str| !word.starts_with(['-', '@', '+']) && !word.replace("::", "").contains(':') && is_local(word);
        // `--` must stay the end of the flags, and git's `%G` runs a program.
        let is_value =
            |word: &str| if self.has_text_values { word != "--" && !word.contains("%G") } else { is_operand(word) };
        let script = rest.iter().position(|word| !self.is_switch(word)).filter(|_| self.operands == Operands::Script);
        if script.map_or(self.operands == Operands::Script, |at| !is_check(rest[at])) {
            return None;
        }
        let (mut rest, mut operands) = (rest[script.map_or(0, |at| at + 1)..].iter().copied(), Vec::new());
        let mut has_pattern = false;
        while let Some(word) = rest.next() {
            match self.value_of(word) {
                _ if self.is_switch(word) => has_pattern |= word == "--files",
                // What follows is no flag, however it looks.
                _ if word == "--" && self.risk < super::Risk::Steerable => operands.extend(rest.by_ref()),
                Some(value) => {
                    // `--format` alone takes no value, unlike `--format=`.
                    let value = if value.is_empty() {
                        rest.next().filter(|_| !["--format", "--pretty", "-U", "--unified"].contains(&word))?
                    } else {
                        value
                    };
                    is_value(value).then_some(())?;
                    has_pattern |= word.starts_with("-e") || word.starts_with("--regexp");
                }
                None if word.starts_with('-') && word != "--" && self.operands != Operands::Text => return None,
                None => operands.push(word),
            }
        }
        let own = usize::from(
            matches!(self.operands, Operands::Sed | Operands::Jq) || self.operands == Operands::Search && !has_pattern,
        );
        let (own, operands) = operands.split_at_checked(own)?;
        let is_fine = |word: &&str| match self.operands {
            Operands::None => false,
            // `printf -v` sets a variable, and so does `%n`.
            Operands::Text => {
                (!word.starts_with('-') || word.starts_with("---")) && !word.replace("%s", "").contains('%')
            }
            Operands::Steps => is_check(word),
            Operands::Objects => word.split_once(':').map_or(is_operand(word), |(revision, _)| {
                !revision.is_empty() && is_operand(revision) && !revision.contains('{')
            }),
            Operands::GoPackages => word.starts_with('.') && is_operand(word),
            _ => *word == "--" || is_operand(word) && !(words[0] == "git" && word.contains(':')),
        };
        let is_harmless = |script: &&str| match self.operands {
            Operands::Sed => is_harmless_sed(script),
            Operands::Jq => is_harmless_jq(script),
            _ => true,
        };
        let is_admitted = operands.iter().all(is_fine) && own.iter().all(is_harmless);
        is_admitted.then(|| if self.operands == Operands::Text { Vec::new() } else { operands.to_vec() })
    }

    fn is_switch(&self, word: &str) -> bool {
        let is_listed = |word: &str| self.switches.split_whitespace().any(|switch| switch == word);
        let Some(letters) = word.strip_prefix('-').filter(|letters| !letters.is_empty()) else { return false };
        if letters.bytes().all(|byte| byte.is_ascii_digit()) {
            return is_listed("-NUMBER");
        }
        is_listed(word) || letters.chars().all(|letter| is_listed(&format!("-{letter}")))
    }

    /// The value that is joined to an option. It is empty if the next word holds it.
    fn value_of<'w>(&self, word: &'w str) -> Option<&'w str> {
        self.options.split_whitespace().find_map(|option| match word.strip_prefix(option)? {
            "" => Some(""),
            joined if joined.starts_with('=') => Some(&joined[1..]).filter(|value| !value.is_empty()),
            // Go's long flags have one dash, so `-pkgdir` is not `-p kgdir`.
            joined => Some(joined).filter(|_| option.len() == 2 && self.operands != Operands::GoPackages),
        })
    }
}
