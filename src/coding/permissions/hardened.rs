//! A command as it is really run, with flags that keep it from what it must not show or start.

use super::Risk;
use crate::util::text;

pub struct Hardened {
    pub words: Vec<String>,
    pub risk: Risk,
    /// What it then leaves out, for the model, which would otherwise take its output for the whole truth.
    pub caveat: Option<String>,
}

impl Hardened {
    pub fn as_it_is(words: &[&str], risk: Risk) -> Self {
        Self { words: words.iter().map(|word| (*word).to_owned()).collect(), risk, caveat: None }
    }
}

/// Everyone expects a search to pass over `.git`, so that is not mentioned.
pub fn passed_over<'n>(names: impl Iterator<Item = &'n str>) -> Option<String> {
    let names = Vec::from_iter(names.filter(|name| *name != ".git")).join(", ");
    (!names.is_empty()).then(|| format!("It passed over these protected names: {}.", text::one_line(&names, 200)))
}
