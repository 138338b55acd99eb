//! `src/ARCHITECTURE.md` is true to the code.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::Regex;
use walkdir::WalkDir;

const MAP: &str = include_str!("../../src/ARCHITECTURE.md");

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Each room with the number of its row in the table, counted from the top.
fn rooms() -> BTreeMap<&'static str, usize> {
    let section = MAP.split("\n## ").find(|section| section.starts_with("Rooms")).unwrap();
    let first_cells = section.lines().filter_map(|line| line.strip_prefix("| `")?.split("` |").next());
    first_cells.enumerate().flat_map(|(row, cell)| cell.split("`, `").map(move |room| (room, row))).collect()
}

/// The top-level modules that a source file names, as in `crate::net::Net` or `use crate::{agent, document}`.
fn imports(source: &str) -> Vec<&str> {
    let paths = Regex::new(r"crate::(?:(\w+)|\{([^}]*)\})").unwrap();
    let lists = paths.captures_iter(source).map(|found| found.get(1).or(found.get(2)).unwrap().as_str());
    lists.flat_map(|list| list.split(',')).filter_map(|path| path.trim().split("::").next()).collect()
}

#[test]
fn the_table_lists_every_room() {
    let entries = std::fs::read_dir(in_repository("src")).unwrap().map(|entry| entry.unwrap());
    let folders = entries.filter(|entry| entry.path().join("mod.rs").exists());
    let found: BTreeSet<_> = folders.map(|folder| folder.file_name().into_string().unwrap()).collect();
    assert_eq!(found, rooms().into_keys().map(str::to_owned).collect());
}

#[test]
fn a_room_imports_only_from_the_rows_below_it() {
    let rooms = rooms();
    for (room, row) in &rooms {
        let files = WalkDir::new(in_repository("src").join(room)).into_iter().map(|entry| entry.unwrap().into_path());
        for file in files.filter(|file| file.extension().is_some_and(|ending| ending == "rs")) {
            let source = std::fs::read_to_string(&file).unwrap();
            for used in imports(&source).into_iter().filter(|used| used != room) {
                assert!(rooms.get(used).is_some_and(|other| other > row), "{} imports {used}", file.display());
            }
        }
    }
}

#[test]
fn every_file_that_it_names_exists() {
    let named: Vec<_> = MAP.split('`').filter(|code| code.ends_with(".rs")).collect();
    assert!(!named.is_empty());
    for path in named {
        assert!(in_repository("src").join(path).exists() || in_repository(path).exists(), "there is no {path}");
    }
}
