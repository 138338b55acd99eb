//! Jupyter notebooks: their prose, their code, and what the code printed.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Unreadable;
use crate::util::{json, text};

const MAX_OUTPUT_CHARS: usize = 4000;

/// Only the text is parsed, as the data of a chart can be millions of numbers.
#[derive(Deserialize)]
struct Notebook<'j> {
    #[serde(borrow)]
    metadata: Option<&'j RawValue>,
    cells: Option<Vec<&'j RawValue>>,
}

#[derive(Deserialize)]
struct Cell<'j> {
    cell_type: Option<String>,
    #[serde(borrow)]
    source: Option<&'j RawValue>,
    outputs: Option<Vec<&'j RawValue>>,
}

#[derive(Deserialize)]
struct Output<'j> {
    #[serde(borrow)]
    text: Option<&'j RawValue>,
    data: Option<Forms<'j>>,
}

#[derive(Deserialize)]
struct Forms<'j> {
    #[serde(borrow, rename = "text/markdown")]
    markdown: Option<&'j RawValue>,
    #[serde(rename = "text/plain")]
    plain: Option<&'j RawValue>,
}

pub fn to_markdown(json: &str) -> Result<String, Unreadable> {
    let damaged = |error| Unreadable(format!("the notebook is damaged ({error})"));
    let notebook: Notebook = serde_json::from_str(json).map_err(damaged)?;
    let metadata: Value = notebook.metadata.and_then(|raw| json::parse(raw.get()).ok()).unwrap_or_default();
    let language = text::one_line(metadata["language_info"]["name"].as_str().unwrap_or_default(), 20);
    let mut blocks = Vec::new();
    let mut add = |block: String| blocks.extend(Some(block).filter(|block| !block.trim().is_empty()));
    for cell in notebook.cells.ok_or(Unreadable("the notebook is older than format 4".into()))? {
        let cell: Cell = serde_json::from_str(cell.get()).map_err(damaged)?;
        let source = joined(cell.source).map_err(damaged)?;
        add(if cell.cell_type.as_deref() == Some("code") { fenced(&source, &language) } else { source });
        for output in cell.outputs.into_iter().flatten() {
            let Output { text, data } = serde_json::from_str(output.get()).map_err(damaged)?;
            let printed = joined(text.or(data.and_then(|forms| forms.markdown.or(forms.plain)))).unwrap_or_default();
            let shown = text::clip(&printed, MAX_OUTPUT_CHARS);
            add(fenced(&format!("{shown}{}", if shown.len() < printed.len() { "…" } else { "" }), ""));
        }
    }
    Ok(blocks.join("\n\n"))
}

/// A text is one string, or a list of its lines.
fn joined(text: Option<&RawValue>) -> serde_json::Result<String> {
    let text: Value = json::parse(text.map_or("null", RawValue::get))?;
    Ok(text.as_array().into_iter().flatten().chain([&text]).filter_map(Value::as_str).collect())
}

fn fenced(code: &str, language: &str) -> String {
    let fence = text::fence_for(code);
    if code.trim().is_empty() { String::new() } else { format!("{fence}{language}\n{}\n{fence}", code.trim_end()) }
}
