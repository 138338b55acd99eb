//! A command line as bash would read it, if it is only plain commands in a row.

use std::path::Path;
use std::sync::LazyLock;

use tree_sitter::{Node, Parser};
use wildmatch::WildMatch;

use crate::util::text;

const MAX_BYTES: usize = 8 << 10;
const MAX_MATCHES: usize = 1000;
const HARMLESS_REDIRECTS: &[&str] = &["2>&1", "2>/dev/null", ">/dev/null", "1>/dev/null", "&>/dev/null"];

#[derive(Debug, Default, PartialEq)]
pub struct Command {
    pub words: Vec<Word>,
    /// Set for `echo $?` and its like, which is the one expansion that is understood. It has no `words`.
    pub status_echo: Option<String>,
    pub redirects: Vec<&'static str>,
    /// What joins it to the next: `&&`, `||`, `|` or `;`.
    pub then: &'static str,
}

#[derive(Debug, PartialEq)]
pub struct Word {
    pub text: String,
    is_glob: bool,
}

/// `None` for a line with any other syntax, such as an expansion, a redirection to a file or a subshell.
pub fn parse(line: &str) -> Option<Vec<Command>> {
    // The grammar and bash disagree on where some of these end a word.
    let is_odd = |c: char| (c.is_control() || c.is_whitespace()) && !" \t\n".contains(c);
    if line.len() > MAX_BYTES
        || line.contains(is_odd)
        || ["\\\n", "\\ ", "\\\t"].iter().any(|escaped| line.contains(escaped))
    {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let (tree, mut commands) = (parser.parse(line, None)?, Vec::<Command>::new());
    let mut unread = vec![Some(tree.root_node()).filter(|root| !root.has_error())?];
    while let Some(node) = unread.pop() {
        match node.kind() {
            "program" | "list" | "pipeline" | "redirected_statement" => unread.extend(children(node).into_iter().rev()),
            "command" if is_status_echo(&line[node.byte_range()]) => commands.push(Command {
                status_echo: Some(line[node.byte_range()].into()),
                then: ";",
                ..Command::default()
            }),
            "command" => commands.push(Command { words: words(node, line)?, then: ";", ..Command::default() }),
            "file_redirect" => {
                let written = line[node.byte_range()].replace("> /", ">/");
                commands.last_mut()?.redirects.push(HARMLESS_REDIRECTS.iter().find(|known| **known == written)?);
            }
            other => commands.last_mut()?.then = ["&&", "||", "|", ";"].into_iter().find(|known| *known == other)?,
        }
    }
    commands.last_mut()?.then = "";
    Some(commands)
}

fn is_status_echo(command: &str) -> bool {
    static ECHO: LazyLock<regex::Regex> =
        LazyLock::new(|| text::pattern(r#"^echo (?:"[\w :=-]*\$\?"|[\w :=-]*\$\?)$"#));
    ECHO.is_match(command)
}

fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

fn words(command: Node, line: &str) -> Option<Vec<Word>> {
    let nodes = children(command);
    // Bash's own splitting must agree, which also takes off the quotes.
    let texts = shlex::split(&line[command.byte_range()]).filter(|texts| texts.len() == nodes.len())?;
    let word = |(node, text): (Node, String)| {
        let (written, is_glob) = (&line[node.byte_range()], has_glob(node, line)?);
        // A glob among quotes is left to the shell. One in a flag, as in `--include=*.py`, matches no file.
        let is_flag = text.starts_with("--");
        (!is_glob || is_flag || written == text).then_some(Word { is_glob: is_glob && !is_flag, text })
    };
    nodes.into_iter().zip(texts).map(word).collect()
}

/// `None` if the shell would expand it in any other way.
fn has_glob(node: Node, line: &str) -> Option<bool> {
    let text = &line[node.byte_range()];
    match node.kind() {
        "command_name" | "concatenation" => {
            children(node).into_iter().try_fold(false, |any, part| Some(any | has_glob(part, line)?))
        }
        "variable_assignment" => {
            text.chars().all(|c| c.is_ascii_alphanumeric() || "_=./:,-".contains(c)).then_some(false)
        }
        "raw_string" => Some(false),
        "string" => (!text.contains('`') && !text.trim_end_matches("$\"").contains('$')).then_some(false),
        "word" | "number" => {
            let is_home = text.starts_with('~') || text.contains("=~") || text.contains(":~");
            (!is_home && !text.contains(['$', '`', '{', '}', '[', ']', '!', '#', '\n']))
                .then(|| text.contains(['*', '?']))
        }
        _ => None,
    }
}

impl Command {
    /// Its words, with each glob in the place of the files that it matches. `None` if those are too many.
    pub fn expanded(&self, folder: &Path) -> Option<Vec<String>> {
        let mut words = Vec::new();
        for Word { text, is_glob } in &self.words {
            let found = if *is_glob { matches(text, folder)? } else { Vec::new() };
            words.extend(if found.is_empty() { vec![text.clone()] } else { found });
        }
        Some(words)
    }
}

fn matches(glob: &str, folder: &Path) -> Option<Vec<String>> {
    let mut paths = vec![String::new()];
    for piece in glob.split_inclusive('/') {
        let (part, slash) = piece.strip_suffix('/').map_or((piece, ""), |part| (part, "/"));
        let (pattern, mut longer) = (WildMatch::new(part), Vec::new());
        for path in paths {
            if !part.contains(['*', '?']) {
                longer.push(path + piece);
                continue;
            }
            let names = std::fs::read_dir(folder.join(&path))
                .into_iter()
                .flatten()
                .flatten()
                .filter_map(|entry| entry.file_name().into_string().ok());
            let names = names.filter(|name| pattern.matches(name) && (part.starts_with('.') || !name.starts_with('.')));
            longer.extend(names.map(|name| format!("{path}{name}{slash}")));
        }
        paths = Some(longer).filter(|longer| longer.len() <= MAX_MATCHES)?;
    }
    paths.retain(|path| folder.join(path).symlink_metadata().is_ok());
    paths.sort();
    Some(paths)
}
