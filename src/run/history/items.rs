//! Turns input items into records: each item as it will be listed, with the entries that the model will see for it.

use super::approvals::Approvals;
use super::recall::{recall, recall_tool_search};
use super::replayed::ReplayedRecords;
use crate::access::Caller;
use crate::agent::Approved;
use crate::run::attachments::Attachments;
use crate::run::memory::MemoryBudget;
use crate::run::public_key;
use crate::run::storage::Storage;
use crate::transcript::{self, Content, Entry, Part, Record, ToolResult};
use crate::util::failure::Failure;
use crate::util::json;
use crate::wire::{InputItem, InputPart, ItemKind, Listing};

const MAX_FILES: usize = 50;
/// An item's id holds its position in the turn. Input items count from here, so that no id is also an output item's.
const FIRST_INPUT_POSITION: usize = 0x10000;

pub struct ItemResolver<'a> {
    pub storage: &'a Storage,
    pub attachments: &'a Attachments,
    pub caller: &'a Caller,
    pub budget: &'a MemoryBudget,
    /// `None` for items that are only added to a conversation.
    pub model_name: Option<&'a str>,
    /// Whether replayed calls get back what the store has of them.
    pub searches_store: bool,
}

impl ItemResolver<'_> {
    /// Returns the records for the turn `turn_id`, and the calls that the items approve.
    pub async fn resolve(&self, items: Vec<InputItem>, turn_id: &str) -> Result<(Vec<Record>, Vec<Approved>), Failure> {
        let mut replayed =
            ReplayedRecords::load(self.storage, self.caller, self.budget, &items, self.searches_store).await?;
        let mut approvals = Approvals::new(&items);
        let (mut records, mut files) = (Vec::with_capacity(items.len()), 0);
        // The position of the latest user message.
        let mut question = None;
        for (position, item) in items.into_iter().enumerate() {
            let id = transcript::item_id(item.listing.id_prefix(), turn_id, FIRST_INPUT_POSITION + position);
            let InputItem { mut listing, id: sent_id, kind, mut tools, param } = item;
            let ours = sent_id.as_ref().and_then(|id| replayed.get(id));
            // One stored item can be named any number of times.
            self.budget.charge(ours.map_or(0, json::size)).await?;
            let entries = match kind {
                ItemKind::Entry(entry) => vec![entry],
                ItemKind::User(parts) => vec![Entry::User(self.read_parts(parts, &mut files).await?)],
                ItemKind::Output { call_id, parts } => {
                    vec![tool_result(call_id, self.read_parts(parts, &mut files).await?)]
                }
                ItemKind::Call(call) => {
                    let asked = question.and_then(|at| user_content(records.get(at)?));
                    replayed.client_call(call, question.zip(asked)).await?
                }
                ItemKind::Hosted(activity) => {
                    ours.map_or_else(|| recall(&activity, None, position), |record| record.entries.clone())
                }
                ItemKind::McpCall { activity, result, .. } => recall(&activity, result.as_deref(), position),
                ItemKind::FoundTools(names) => {
                    ours.map_or_else(|| recall_tool_search(names, position), |record| record.entries.clone())
                }
                ItemKind::Compaction(sealed) => self.open_compaction(&sealed, &param).await?,
                ItemKind::ApprovalRequest => approvals.request(ours),
                ItemKind::ApprovalAnswer { request_id, approve, reason } => {
                    approvals.answer(replayed.get(&request_id), request_id, approve, reason, &param)?
                }
                ItemKind::Reference => {
                    self.storage.store_for(self.caller, "item_reference")?;
                    let record = ours.ok_or_else(|| unknown_item(&sent_id.unwrap_or_default()).param(&param))?;
                    let item = record.item.as_ref().map_or("", |item| item.get());
                    self.budget.charge_values(item.as_bytes()).await?;
                    (listing, tools) = (serde_json::from_str(item).map_or(listing, Listing::new), record.tools.clone());
                    record.entries.clone()
                }
                ItemKind::Sealed(_) | ItemKind::Nothing => Vec::new(),
            };
            if let [Entry::User(_)] = &entries[..] {
                question = Some(position);
            }
            let item = if !entries.is_empty() || listing.is_always_listed() { listing.with_id(&id) } else { None };
            records.push(Record { id, item, entries, tools, server_identity: None });
        }
        public_key::check_input(self.caller, records.iter().flat_map(|record| &record.entries))?;
        Ok((records, approvals.granted))
    }

    /// Unlike reasoning, it cannot be passed over: the conversation would go on without its past.
    async fn open_compaction(&self, sealed: &str, param: &str) -> Result<Vec<Entry>, Failure> {
        self.budget.charge(sealed.len()).await?;
        let records = self.storage.sealer.open(&self.caller.owner, sealed).unwrap_or_default();
        let entries: Vec<_> = records.into_iter().flat_map(|record| record.entries).collect();
        if let [Entry::Compaction(_)] = entries[..] {
            return Ok(entries);
        }
        let message = "This compaction cannot be opened. It was changed, or made for another key or by another server. \
            Servers without a database share compactions, and keep them over a restart, only if they have the same FX_STATE_KEY.";
        Err(Failure::invalid(format!("{param}.encrypted_content"), message).code("invalid_encrypted_content"))
    }

    /// `files` counts those of the whole request.
    async fn read_parts(&self, parts: Vec<InputPart>, files: &mut usize) -> Result<Vec<Content>, Failure> {
        let mut content = Vec::with_capacity(parts.len());
        for part in parts {
            content.push(match part {
                InputPart::Content(content) => content,
                InputPart::Image(image) => Box::pin(self.attachments.image(self.caller, self.budget, image)).await?,
                InputPart::File(file) if *files == MAX_FILES => {
                    return Err(Failure::invalid(file.param, format!("A request can have {MAX_FILES} files.")));
                }
                InputPart::File(file) => {
                    *files += 1;
                    let text = Box::pin(self.attachments.read(self.caller, self.model_name, self.budget, file)).await?;
                    self.budget.charge(text.len()).await?;
                    Content::Text(text)
                }
            });
        }
        Ok(content)
    }
}

fn user_content(record: &Record) -> Option<&[Content]> {
    if let [Entry::User(content)] = &record.entries[..] { Some(content) } else { None }
}

fn unknown_item(id: &str) -> Failure {
    Failure::not_found(format!("Item with id '{id}' not found. It may be from a response that was not stored."))
}

fn tool_result(call_id: String, content: Vec<Content>) -> Entry {
    let mut result = ToolResult::new(call_id, Vec::new());
    for piece in content {
        match piece {
            Content::Text(text) => result.parts.push(Part::Client(text)),
            image => result.images.push(image),
        }
    }
    Entry::ToolResult(result)
}
