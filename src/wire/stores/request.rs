//! Bodies and queries that make, change and list stores.

use std::collections::HashMap;

use serde_json::Value;

use crate::document::Chunking;
use crate::knowledge::Attributes;
use crate::store::uploads::{Cursor, Details, NewMember, State};
use crate::util::failure::Failure;
use crate::wire::responses::metadata;
use crate::wire::{Field, Paging};

const MAX_FILES: usize = 2000;
const MAX_TEXT_CHARS: usize = 512;

type Query = HashMap<String, String>;

/// `number_of` gives the place in the list of the item with an id.
pub fn cursor(query: &Query, paging: &Paging, number_of: impl Fn(&str) -> Option<i64>) -> Result<Cursor, Failure> {
    let place = |name: &str| {
        let unknown = || Failure::invalid(name, format!("'{name}' names no item of the list."));
        query
            .get(name)
            .map(|id| id.trim())
            .filter(|id| !id.is_empty())
            .map(|id| number_of(id).ok_or_else(unknown))
            .transpose()
    };
    Ok(Cursor {
        after: place("after")?,
        before: place("before")?,
        limit: paging.limit,
        newest_first: paging.newest_first,
    })
}

pub fn state_filter(query: &Query) -> Result<Option<State>, Failure> {
    let read = |word: &String| {
        let state = State::ALL.into_iter().find(|state| word.trim().eq_ignore_ascii_case(state.name()));
        state.ok_or_else(|| Failure::invalid("filter", "'filter' must be in_progress, completed, failed or cancelled."))
    };
    query.get("filter").map(read).transpose()
}

pub fn new_store(body: &Field) -> Result<(Details, Vec<NewMember>), Failure> {
    let mut details = Details { metadata: metadata(body)?, ..Details::default() };
    store_edit(body)?(&mut details);
    Ok((details, members_by_id(body)?))
}

/// A field that is absent stays as it is, and `null` clears it.
pub fn store_edit(body: &Field) -> Result<impl FnOnce(&mut Details) + Send + use<>, Failure> {
    let is_sent = |name| body.value.get(name).is_some();
    let name = is_sent("name").then_some(short_text(body, "name")?.unwrap_or_default());
    let description = is_sent("description").then_some(short_text(body, "description")?);
    let metadata = is_sent("metadata").then_some(metadata(body)?);
    let idle_days = is_sent("expires_after").then_some(idle_days(body)?);
    Ok(move |details: &mut Details| {
        name.into_iter().for_each(|name| details.name = name);
        description.into_iter().for_each(|description| details.description = description);
        metadata.into_iter().for_each(|metadata| details.metadata = metadata);
        details.idle_days = idle_days.unwrap_or(details.idle_days);
    })
}

fn short_text(body: &Field, name: &str) -> Result<Option<String>, Failure> {
    let Some(field) = body.get(name) else { return Ok(None) };
    let text = Some(field.as_text()?).filter(|text| text.chars().count() <= MAX_TEXT_CHARS);
    text.map(|text| Some(text.to_owned()))
        .ok_or_else(|| field.refuse(format_args!("can have {MAX_TEXT_CHARS} characters")))
}

fn idle_days(body: &Field) -> Result<Option<u64>, Failure> {
    let Some(policy) = body.object("expires_after")? else { return Ok(None) };
    policy.word("anchor", &["last_active_at"])?;
    policy.count("days", 1..=36_500)?.map(Some).ok_or_else(|| policy.missing("days"))
}

pub fn batch_files(body: &Field) -> Result<Vec<NewMember>, Failure> {
    let (by_id, listed) = (members_by_id(body)?, body.list("files", MAX_FILES)?);
    match (by_id.is_empty(), listed.is_empty()) {
        (true, true) => Err(body.missing("file_ids")),
        (false, false) => Err(Failure::invalid("files", "'files' and 'file_ids' cannot be used together.")),
        (false, true) => Ok(by_id),
        (true, false) => listed.iter().map(new_member).collect(),
    }
}

fn members_by_id(body: &Field) -> Result<Vec<NewMember>, Failure> {
    let (attributes, chunking) = (attributes(body)?, chunking(body)?);
    let member = |id: &Field| {
        let file = Some(id.as_text()?.trim()).filter(|text| !text.contains(char::is_control));
        let file = file.ok_or_else(|| id.refuse("must be a file's id"))?.to_owned();
        Ok(NewMember { file, attributes: attributes.clone(), chunking, param: id.path.clone() })
    };
    body.list("file_ids", MAX_FILES)?.iter().map(member).collect()
}

pub fn new_member(body: &Field) -> Result<NewMember, Failure> {
    let (file, field) = body.name("file_id")?.zip(body.get("file_id")).ok_or_else(|| body.missing("file_id"))?;
    Ok(NewMember { file: file.to_owned(), attributes: attributes(body)?, chunking: chunking(body)?, param: field.path })
}

pub fn attributes(body: &Field) -> Result<Option<Attributes>, Failure> {
    let Some(field) = body.object("attributes")? else { return Ok(None) };
    let pairs = || field.value.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let fits = |(key, value): (&String, &Value)| {
        let is_short_text = value.as_str().is_some_and(|text| text.chars().count() <= MAX_TEXT_CHARS);
        key.chars().count() <= 64 && (is_short_text || value.is_number() || value.is_boolean())
    };
    if pairs().count() > 16 || !pairs().all(fits) {
        return Err(field.refuse(
            "takes at most 16 keys of up to 64 characters, each with a number, a boolean or a string of up to 512",
        ));
    }
    Ok(Some(pairs().map(|(key, value)| (key.clone(), value.clone())).collect()))
}

fn chunking(body: &Field) -> Result<Option<Chunking>, Failure> {
    let Some(strategy) = body.object("chunking_strategy")? else { return Ok(None) };
    if strategy.word("type", &["auto", "static"])?.ok_or_else(|| strategy.missing("type"))? == "auto" {
        return Ok(None);
    }
    let sizes = strategy.object("static")?.ok_or_else(|| strategy.missing("static"))?;
    let tokens = |name, range| sizes.count(name, range)?.ok_or_else(|| sizes.missing(name));
    let max_tokens = tokens("max_chunk_size_tokens", 100..=4096)?;
    let overlap_tokens = tokens("chunk_overlap_tokens", 0..=max_tokens as u32 / 2)?;
    Ok(Some(Chunking { max_tokens: max_tokens as usize, overlap_tokens: overlap_tokens as usize }))
}
