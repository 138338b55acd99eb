//! Reads a message's content: text, images and files.

use base64::Engine;
use serde_json::Value;

use super::field::Field;
use super::input::{File, FileSource, InputPart, UploadedImage};
use crate::net::parse_web_url;
use crate::transcript::Content;
use crate::util::failure::Failure;

const MAX_PARTS: usize = 2000;

/// Content as a string or as parts. The parts of Chat Completions are understood as well.
pub fn parts(holder: &Field, name: &str) -> Result<Vec<InputPart>, Failure> {
    let text = |text: &str| InputPart::Content(Content::Text(text.to_owned()));
    let content = holder.get(name).ok_or_else(|| holder.missing(name))?;
    match content.value {
        Value::String(whole) => return Ok(vec![text(whole)]),
        Value::Array(_) => {}
        _ => return Err(content.refuse("must be a string or a list of parts")),
    }
    let piece = |part: &Field| match part.required_text("type")? {
        "input_text" | "output_text" | "text" => part.required_text("text").map(text),
        "refusal" => part.required_text("refusal").map(text),
        "input_image" | "image_url" => image(part),
        "input_file" => file(part).map(InputPart::File),
        "file" => file(&part.object("file")?.ok_or_else(|| part.missing("file"))?).map(InputPart::File),
        kind => Err(part.unsupported(&format!("the content type '{kind}'"))),
    };
    holder.list(name, MAX_PARTS)?.iter().map(piece).collect()
}

pub fn only_text(message: &Field, parts: Vec<InputPart>) -> Result<String, Failure> {
    let texts = parts.into_iter().map(|piece| match piece {
        InputPart::Content(Content::Text(text)) => Ok(text),
        _ => Err(message.refuse("holds an image or a file, which only a user message can")),
    });
    Ok(texts.collect::<Result<Vec<_>, _>>()?.join("\n\n"))
}

fn image(part: &Field) -> Result<InputPart, Failure> {
    let detail = |holder: &Field| {
        holder.text("detail").map(|detail| detail.filter(|detail| matches!(*detail, "low" | "high")).map(str::to_owned))
    };
    if let Some(id) = part.name("file_id")? {
        return Ok(InputPart::Image(UploadedImage {
            id: id.to_owned(),
            detail: detail(part)?,
            param: part.path.clone(),
        }));
    }
    let nested = part.get("image_url").filter(|image| image.value.is_object());
    let (holder, name) = nested.as_ref().map_or((part, "image_url"), |nested| (nested, "url"));
    let url = holder.required_text(name)?.trim();
    // Local servers would open a `file:` URL.
    if !["data:", "https://", "http://"]
        .iter()
        .any(|scheme| url.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme)))
    {
        return Err(holder.get(name).unwrap_or(holder.clone()).refuse("must be a data, http or https URL"));
    }
    Ok(InputPart::Content(Content::Image { url: url.to_owned(), detail: detail(holder)? }))
}

fn file(part: &Field) -> Result<File, Failure> {
    if let Some(id) = part.name("file_id")? {
        return Ok(File { name: String::new(), source: FileSource::Upload(id.to_owned()), param: part.path.clone() });
    }
    let (source, name) = match (part.get("file_data"), part.get("file_url")) {
        (Some(data), _) => {
            (decode(data.as_text()?).ok_or_else(|| data.refuse("must be base64, or a data URL"))?, "file".to_owned())
        }
        (None, Some(field)) => {
            let url = parse_web_url(field.as_text()?)
                .map_err(|fault| field.refuse(format_args!("cannot be fetched: {fault}")))?;
            let name = url.path().rsplit('/').next().unwrap_or_default().to_owned();
            (FileSource::Url(url), name)
        }
        (None, None) => return Err(part.missing("file_data")),
    };
    Ok(File { name: part.name("filename")?.map_or(name, str::to_owned), source, param: part.path.clone() })
}

fn decode(data: &str) -> Option<FileSource> {
    let (label, encoded) =
        data.trim().strip_prefix("data:").map_or(Some((";base64", data)), |rest| rest.split_once(','))?;
    let (media_type, bytes) = match label.strip_suffix(";base64") {
        Some(media_type) => {
            let plain = encoded.replace(['\r', '\n', ' ', '='], "").replace('-', "+").replace('_', "/");
            (media_type, base64::engine::general_purpose::STANDARD_NO_PAD.decode(plain).ok()?)
        }
        None => (label, percent_encoding::percent_decode_str(encoded).collect()),
    };
    Some(FileSource::Data { bytes, media_type: Some(media_type.to_owned()).filter(|label| !label.is_empty()) })
}
