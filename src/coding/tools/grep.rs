//! `grep_files`.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkContextKind, SinkMatch};
use serde::Deserialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::walk::{self, Pattern};
use super::{Definition, Job, Outcome, content, done, fitting, result};
use crate::agent::parse_arguments;
use crate::coding::workspace::{ResolvedPath, Workspace};

const PAGE: usize = 100;
const MAX_COLLECTED: usize = 2000;
const MAX_LINE_BYTES: usize = 400;

pub const GREP_FILES: Definition = Definition {
    name: "grep_files",
    description: "Find lines that hold a literal text. With regex, it is a regular expression.",
    properties: || {
        json!({
            "pattern": {"type": "string", "minLength": 1, "maxLength": 4096},
            "path": {"type": "string", "description": "A folder or a file"},
            "include": {"type": "string", "maxLength": 4096, "description": "Only files that match this glob"},
            "regex": {"type": "boolean"},
            "case_insensitive": {"type": "boolean"},
            "mode": {"type": "string", "enum": ["matches", "files_with_matches", "count"]},
            "head_limit": {"type": "integer", "minimum": 1, "maximum": PAGE},
            "offset": {"type": "integer", "minimum": 0},
            "context_lines": {"type": "integer", "minimum": 0, "maximum": 5},
        })
    },
    required: &["pattern"],
    only_reads: true,
    prepare: |context, arguments| {
        let (query, workspace): (Query, _) = (parse_arguments(arguments)?, context.workspace.clone());
        Job::reading(context, "search", query.path.clone().as_deref(), move |root, stop| {
            query.run(&workspace, root, stop)
        })
    },
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Query {
    pattern: String,
    path: Option<String>,
    include: Option<String>,
    regex: bool,
    case_insensitive: bool,
    mode: Mode,
    head_limit: Option<usize>,
    offset: usize,
    context_lines: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Mode {
    #[default]
    Matches,
    FilesWithMatches,
    Count,
}

#[derive(Default)]
struct Found {
    /// Only the first by path are kept, so that pages are the same whichever thread was faster.
    results: BTreeMap<String, Vec<String>>,
    kept: usize,
    lines: usize,
    files: usize,
    unsearched: Vec<String>,
}

impl Query {
    fn run(&self, workspace: &Workspace, root: &ResolvedPath, stop: &CancellationToken) -> Outcome {
        if self.pattern.contains('\n') {
            return Err("The pattern must be within one line.".into());
        }
        let mut matcher = RegexMatcherBuilder::new();
        matcher
            .fixed_strings(!self.regex)
            .case_insensitive(self.case_insensitive)
            .multi_line(true)
            .crlf(true)
            .line_terminator(Some(b'\n'));
        let (matcher, include) = (
            matcher.build(&self.pattern)?,
            self.include.as_deref().map(|include| Pattern::new(include, &root.path)).transpose()?,
        );
        let wanted = self.offset.saturating_add(self.head_limit.unwrap_or(PAGE)).min(MAX_COLLECTED);
        let all = Mutex::new(Found::default());
        let found = || all.lock().unwrap_or_else(PoisonError::into_inner);
        let new_visitor = || {
            let mut searcher = SearcherBuilder::new();
            searcher.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(64 << 20));
            let mut searcher = searcher.before_context(self.context_lines).after_context(self.context_lines).build();
            let (matcher, include, found) = (matcher.clone(), &include, &found);
            move |path: &Path| {
                if include.as_ref().is_some_and(|include| !include.matches(&root.path, path)) {
                    return;
                }
                let room = if self.mode == Mode::Matches { wanted } else { 0 };
                let mut hits = Hits {
                    workspace,
                    matcher: &matcher,
                    path,
                    room,
                    count: 0,
                    results: Vec::new(),
                    before: String::new(),
                };
                match searcher.search_path(&matcher, path, &mut hits) {
                    Err(_) => found().unsearched.push(workspace.shown(path)),
                    Ok(()) if hits.count > 0 => found().add(hits, wanted),
                    Ok(()) => {}
                }
            }
        };
        let warning = walk::files(workspace, root, stop, new_visitor)?;
        self.report(std::mem::take(&mut found()), wanted, warning)
    }

    fn report(&self, found: Found, wanted: usize, mut warning: String) -> Outcome {
        warning += &walk::skipped("Files that are unreadable", found.unsearched);
        if found.lines == 0 && !self.regex && self.pattern.contains(['|', '*', '\\', '^', '$', '[']) {
            warning += " The pattern is taken literally, not as a regular expression. For that, set regex.";
        }
        let totals = format!("Matching lines: {}. Files: {}.", found.lines, found.files);
        if self.mode == Mode::Count {
            return done(format!("({totals}{warning})"));
        }
        let total = if self.mode == Mode::Matches { found.lines } else { found.files };
        let (shown, count) = fitting(found.results.into_values().flatten().take(wanted).skip(self.offset));
        let way_on = match self.offset.saturating_add(count) {
            next if next >= total => String::new(),
            MAX_COLLECTED.. => format!(" Cut at {MAX_COLLECTED} results: narrow the search."),
            next => format!(" Cut here: go on with offset={next}."),
        };
        result(shown, format!("({totals}{way_on}{warning})"))
    }
}

impl Found {
    fn add(&mut self, hits: Hits, wanted: usize) {
        let name = hits.workspace.shown(hits.path);
        let results = if hits.room == 0 { vec![name.clone()] } else { hits.results };
        (self.lines, self.files, self.kept) = (self.lines + hits.count, self.files + 1, self.kept + results.len());
        self.results.entry(name).or_default().extend(results);
        while let Some(last) = self.results.last_entry().filter(|last| self.kept - last.get().len() >= wanted) {
            self.kept -= last.remove().len();
        }
    }
}

/// The matches of one file, each with its context.
struct Hits<'a> {
    workspace: &'a Workspace,
    matcher: &'a RegexMatcher,
    path: &'a Path,
    room: usize,
    count: usize,
    results: Vec<String>,
    before: String,
}

impl Hits<'_> {
    fn line(&self, number: Option<u64>, mark: char, bytes: &[u8]) -> String {
        // Of a long line, as in minified code, the part that matters is shown.
        let found = if bytes.len() > MAX_LINE_BYTES { self.matcher.find(bytes).ok().flatten() } else { None };
        let found = found.filter(|found| found.end() > MAX_LINE_BYTES);
        let start = found.map_or(0, |found| found.start().saturating_sub(MAX_LINE_BYTES / 4));
        let text = String::from_utf8_lossy(&bytes[start..]);
        let text = text.trim_start_matches(|c| start > 0 && c == char::REPLACEMENT_CHARACTER);
        let text = content::shortened(text.trim_end_matches(['\r', '\n']), MAX_LINE_BYTES);
        let text = if start > 0 { format!("(from byte {start}) {text}") } else { text };
        format!("{}{mark}{}{mark}{text}", self.workspace.shown(self.path), number.unwrap_or(0))
    }
}

impl Sink for Hits<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, hit: &SinkMatch) -> io::Result<bool> {
        self.count += 1;
        if self.count <= self.room {
            let line = self.line(hit.line_number(), ':', hit.bytes());
            self.results.push(std::mem::take(&mut self.before) + &line);
        }
        Ok(true)
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext) -> io::Result<bool> {
        if self.count <= self.room {
            let line = self.line(context.line_number(), '-', context.bytes());
            match (context.kind(), self.results.last_mut()) {
                (SinkContextKind::After, Some(result)) => result.extend(["\n", &line]),
                _ => self.before.extend([&line, "\n"]),
            }
        }
        Ok(true)
    }
}
