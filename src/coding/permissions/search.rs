//! Running `grep` and `rg` so that they pass over protected files.

use std::collections::BTreeSet;
use std::path::Path;

use walkdir::WalkDir;

use super::Risk;
use super::hardened::{Hardened, passed_over};
use crate::coding::workspace::{Workspace, resolve};

const MAX_ENTRIES: usize = 500_000;
const MAX_NAMES: usize = 500;

/// The command with flags that leave out every protected name below `paths`. `None` if there is too much to look through.
pub fn hardened(words: &[&str], paths: &[&str], folder: &Path, workspace: &Workspace) -> Option<Hardened> {
    let is_ripgrep = words.first() == Some(&"rg");
    let is_recursive =
        |word: &&str| *word == "--recursive" || word.starts_with('-') && !word.starts_with("--") && word.contains('r');
    let roots: &[&str] = if !paths.is_empty() {
        paths
    } else if is_ripgrep || words.iter().any(is_recursive) {
        &["."]
    } else {
        &[]
    };
    let mut names = BTreeSet::new();
    let mut seen = 0..MAX_ENTRIES;
    for root in roots {
        let mut entries = WalkDir::new(resolve(&folder.join(root)).ok()?).into_iter();
        while let Some(entry) = entries.next() {
            seen.next()?;
            let Some(entry) = entry.ok().filter(|entry| workspace.is_protected(entry.path())) else { continue };
            names.insert((entry.file_type().is_dir(), entry.file_name().to_str()?.to_owned()));
            if entry.file_type().is_dir() {
                entries.skip_current_dir();
            }
        }
    }
    let flag = |(is_folder, name): &(bool, String)| match (is_ripgrep, is_folder) {
        // These count after every other glob.
        (true, _) => format!("--iglob=!{}", literal_glob(name)),
        (false, true) => format!("--exclude-dir={}", literal_glob(name)),
        (false, false) => format!("--exclude={}", literal_glob(name)),
    };
    let names = Some(names).filter(|names| names.len() <= MAX_NAMES)?;
    // A settings file could name a program to run. The last flag that matches a file wins.
    let added = is_ripgrep.then(|| "--no-config".into()).into_iter().chain(names.iter().map(flag));
    let end_of_flags = words.iter().position(|word| *word == "--").unwrap_or(words.len());
    let mut hardened = Hardened::as_it_is(words, Risk::Low);
    hardened.words.splice(end_of_flags..end_of_flags, added);
    Some(Hardened { caveat: passed_over(names.iter().map(|(_, name)| name.as_str())), ..hardened })
}

fn literal_glob(name: &str) -> String {
    name.chars().flat_map(|c| "*?[]{}\\! ".contains(c).then_some('\\').into_iter().chain([c])).collect()
}
