//! Jupyter notebooks: their prose, their code, and what the code printed.

use serde_json::Value;

use super::Unreadable;
use crate::util::text;

const MAX_OUTPUT_CHARS: usize = 4000;

pub fn to_markdown(json: &str) -> Result<String, Unreadable> {
    let notebook: Value =
        serde_json::from_str(json).map_err(|error| Unreadable(format!("the notebook is damaged ({error})")))?;
    let language = notebook["metadata"]["language_info"]["name"].as_str().unwrap_or_default();
    let cells = notebook["cells"].as_array().ok_or(Unreadable("the notebook is older than format 4".into()))?;
    let mut blocks = Vec::new();
    for cell in cells {
        let source = joined(&cell["source"]);
        blocks.push(if cell["cell_type"] == "code" { fenced(&source, &text::one_line(language, 20)) } else { source });
        for output in cell["outputs"].as_array().into_iter().flatten() {
            let printed = joined(
                output.get("text").or(output["data"].get("text/markdown")).unwrap_or(&output["data"]["text/plain"]),
            );
            let shown = text::clip(&printed, MAX_OUTPUT_CHARS);
            blocks.push(fenced(&format!("{shown}{}", if shown.len() < printed.len() { "…" } else { "" }), ""));
        }
    }
    blocks.retain(|block| !block.trim().is_empty());
    Ok(blocks.join("\n\n"))
}

/// A text is one string, or a list of its lines.
fn joined(text: &Value) -> String {
    text.as_array().into_iter().flatten().chain([text]).filter_map(Value::as_str).collect()
}

fn fenced(code: &str, language: &str) -> String {
    let fence = text::fence_for(code);
    if code.trim().is_empty() { String::new() } else { format!("{fence}{language}\n{}\n{fence}", code.trim_end()) }
}
