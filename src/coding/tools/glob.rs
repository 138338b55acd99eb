//! `glob_files`.

use std::path::Path;

use serde_json::json;

use super::walk::{self, Pattern};
use super::{Definition, Job, done, fitting, result};

const MAX_PATHS: usize = 100;

pub const GLOB_FILES: Definition = Definition {
    name: "glob_files",
    description: "Find files by a pattern such as src/**/*.rs. One without a slash matches names at any depth.",
    properties: || {
        json!({
            "pattern": {"type": "string", "minLength": 1, "maxLength": 4096},
            "path": {"type": "string", "description": "The folder to search"},
            "mode": {"type": "string", "enum": ["matches", "count"]},
        })
    },
    required: &["pattern"],
    only_reads: true,
    prepare: |context, arguments| {
        let (pattern, workspace) =
            (arguments["pattern"].as_str().unwrap_or_default().to_owned(), context.workspace.clone());
        let only_counts = arguments["mode"] == "count";
        Job::reading(context, "read", arguments["path"].as_str(), move |root, stop| {
            let (pattern, (sender, found)) = (Pattern::new(&pattern, &root.path)?, std::sync::mpsc::channel());
            let visit = |file: &Path| {
                if pattern.matches(&root.path, file) {
                    let _ = sender.send(workspace.shown(file));
                }
            };
            let warning = walk::files(&workspace, root, stop, || visit)?;
            let mut paths: Vec<_> = found.try_iter().collect();
            let total = paths.len();
            if only_counts {
                return done(format!("(Matching files: {total}.{warning})"));
            }
            paths.sort();
            let (shown, count) = fitting(paths.into_iter().take(MAX_PATHS));
            let cut = if count < total { format!(" Cut at {count}: narrow the pattern.") } else { String::new() };
            result(shown, format!("(Matching files: {total}.{cut}{warning})"))
        })
    },
};
