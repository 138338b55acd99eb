//! `shell`, `local_shell` and `apply_patch`. OpenAI's models know them by heart, and any other gets them as functions.
//!
//! The client runs them. A function's arguments are the `action` or `operation` of the item that the client gets.

use serde_json::{Map, Value, json};

use crate::transcript::{ClientTool, ClientToolKind};
use crate::util::failure::Failure;
use crate::util::json;
use crate::wire::field::Field;

const PATCH_FORMAT: &str = "For create_file, every line of the new file, each after a '+'. For update_file, hunks that each begin with \
a line '@@', and have unchanged lines after a space, removed lines after a '-' and added lines after a '+'. No file headers or line numbers";

/// `tool` is its declaration in the request.
pub fn declare(kind: ClientToolKind, tool: &Field) -> Result<ClientTool, Failure> {
    let (text, texts) = (
        |about: &str| json!({"type": "string", "description": about}),
        json!({"type": "array", "items": {"type": "string"}, "minItems": 1}),
    );
    let count = json!({"type": "integer", "minimum": 0});
    let (description, properties, required) = match kind {
        ClientToolKind::Shell => (
            format!(
                "Runs shell command lines on the user's machine, one after another, and gives their output.{}",
                skills(tool)?
            ),
            json!({"commands": texts, "timeout_ms": count, "max_output_length": count}),
            json!(["commands"]),
        ),
        ClientToolKind::LocalShell => (
            r#"Runs a program on the user's machine, and gives its output. For a shell, use ["bash", "-lc", "…"]."#
                .into(),
            json!({"command": texts, "working_directory": {"type": "string"}, "timeout_ms": count}),
            json!(["command"]),
        ),
        _ => (
            "Creates, updates or deletes one file on the user's machine.".into(),
            json!({"type": {"type": "string", "enum": ["create_file", "update_file", "delete_file"]},
                "path": text("Relative to the workspace"), "diff": text(&format!("{PATCH_FORMAT}. For delete_file, empty"))}),
            json!(["type", "path", "diff"]),
        ),
    };
    let parameters = json!({"type": "object", "properties": properties, "required": required});
    // Clients act on these without checking them.
    Ok(ClientTool { is_strict: true, ..ClientTool::new(kind, None, name(kind), description, parameters) })
}

pub fn name(kind: ClientToolKind) -> &'static str {
    match kind {
        ClientToolKind::Shell => "shell",
        ClientToolKind::LocalShell => "local_shell",
        _ => "apply_patch",
    }
}

/// Refuses a shell that we would have to run.
fn skills(tool: &Field) -> Result<String, Failure> {
    let Some(environment) = tool.object("environment")? else { return Ok(String::new()) };
    if environment.required_text("type")? != "local" {
        return Err(environment.unsupported("a hosted container (use the type 'local')"));
    }
    let line = |skill: &Field| {
        let [name, description, path] = ["name", "description", "path"].map(|field| skill.required_text(field));
        Ok(format!("\nThe skill '{}' has its instructions in {}: {}", name?, path?, description?))
    };
    environment.list("skills", 200)?.iter().map(line).collect()
}

/// The `action` or `operation` for a call's arguments, which fit their schema.
pub fn action(kind: ClientToolKind, arguments: &str) -> Value {
    let given: Value = json::parse(arguments).unwrap_or_default();
    // A whole number can be written as 5.0, which clients refuse.
    let count = |field: &str| given[field].as_f64().map(|number| number as u64);
    match kind {
        ClientToolKind::Shell => {
            json!({"commands": given["commands"], "timeout_ms": count("timeout_ms"), "max_output_length": count("max_output_length")})
        }
        ClientToolKind::LocalShell => json!({"type": "exec", "command": given["command"], "env": {},
            "working_directory": given["working_directory"], "timeout_ms": count("timeout_ms")}),
        _ if given["type"] == "delete_file" => json!({"type": given["type"], "path": given["path"]}),
        _ => json!({"type": given["type"], "path": given["path"], "diff": given["diff"]}),
    }
}

/// The way back, for a call that a client replays.
pub fn arguments(kind: ClientToolKind, action: &Value) -> String {
    let is_argument = |(name, value): &(&String, &Value)| {
        !value.is_null() && (kind != ClientToolKind::LocalShell || *name != "type" && **value != json!({}))
    };
    let given = action.as_object().into_iter().flatten().filter(is_argument);
    let mut arguments: Map<_, _> = given.map(|(name, value)| (name.clone(), value.clone())).collect();
    if kind == ClientToolKind::ApplyPatch {
        arguments.entry("diff").or_insert("".into());
    }
    Value::from(arguments).to_string()
}

/// The text of a `shell_call_output`.
pub fn shell_output(item: &Field) -> Result<String, Failure> {
    let report = |command: &Field| {
        let ending = match command.value["outcome"]["exit_code"].as_i64() {
            Some(code) => format!("Exit code {code}"),
            None => "It timed out".into(),
        };
        let [output, errors] = [command.text("stdout")?, command.text("stderr")?].map(Option::unwrap_or_default);
        Ok(format!("{ending}.\n{output}{}{errors}", if errors.is_empty() { "" } else { "\nStandard error:\n" }))
    };
    item.get("output").ok_or_else(|| item.missing("output"))?;
    Ok(item.list("output", 2000)?.iter().map(report).collect::<Result<Vec<_>, Failure>>()?.join("\n\n"))
}

/// The text of an `apply_patch_call_output`.
pub fn patch_output(item: &Field) -> Result<String, Failure> {
    let status = item.word("status", &["completed", "failed"])?.ok_or_else(|| item.missing("status"))?;
    let verdict = if status == "completed" { "The change was made." } else { "The change failed." };
    Ok(format!("{verdict} {}", item.text("output")?.unwrap_or_default()).trim_end().to_owned())
}
