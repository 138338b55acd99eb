//! `/v1/conversations`.

use serde_json::{Value, json};

use super::Exchanges;
use super::turn::Past;
use crate::access::Caller;
use crate::store::{
    Conversation, Record, {self},
};
use crate::util::failure::Failure;
use crate::util::{ids, text};
use crate::wire::responses::{
    Field, InputItem, List, Paging, {self},
};

fn unknown(kind: &str, id: &str) -> Failure {
    Failure::not_found(format!("{kind} with id '{}' not found.", text::one_line(id, 100)))
}

impl Exchanges {
    pub(super) async fn conversation(&self, caller: &Caller, id: &str) -> Result<Conversation, Failure> {
        self.store_for(caller, "conversation")?
            .conversation(&caller.owner, id)
            .await?
            .ok_or_else(|| unknown("Conversation", id).param("conversation"))
    }

    pub async fn describe_conversation(&self, caller: &Caller, id: &str) -> Result<Value, Failure> {
        let found = self.conversation(caller, id).await?;
        let metadata: Value = serde_json::from_slice(&found.metadata).map_err(store::Error::from)?;
        Ok(json!({"id": id, "object": "conversation", "created_at": found.created_at, "metadata": metadata}))
    }

    pub async fn create_conversation(&self, caller: &Caller, body: &Value) -> Result<Value, Failure> {
        let (store, body) = (self.store_for(caller, "conversation")?, Field::root(body));
        let (metadata, items) = (responses::metadata(&body)?, InputItem::all(&body, "items")?);
        caller.require_trusted("Making a conversation, which never asks the upstream,")?;
        self.runs.verify(caller, None).await?;
        let (id, turn) = (ids::random("conv"), ids::random("resp"));
        let records = self.resolve(caller, None, &turn, items, true).await?.records;
        store.create_conversation(&caller.owner, &id, metadata.to_string().into(), self.retention_for(caller)).await?;
        self.append(caller, &id, turn, records).await?;
        self.describe_conversation(caller, &id).await
    }

    pub async fn update_conversation(&self, caller: &Caller, id: &str, body: &Value) -> Result<Value, Failure> {
        let body = Field::root(body);
        body.value.get("metadata").ok_or_else(|| body.missing("metadata"))?;
        let metadata = responses::metadata(&body)?;
        self.store_for(caller, "conversation")?.set_metadata(&caller.owner, id, metadata.to_string().into()).await?;
        self.describe_conversation(caller, id).await
    }

    pub async fn delete_conversation(&self, caller: &Caller, id: &str) -> Result<(), Failure> {
        let deleted = self.store_for(caller, "conversation")?.delete_conversation(&caller.owner, id).await?;
        if deleted { Ok(()) } else { Err(unknown("Conversation", id)) }
    }

    pub async fn add_items(&self, caller: &Caller, id: &str, body: &Value) -> Result<List, Failure> {
        let (items, turn) = (InputItem::all(&Field::root(body), "items")?, ids::random("resp"));
        self.conversation(caller, id).await?;
        let records = self.resolve(caller, None, &turn, items, true).await?.records;
        self.append(caller, id, turn, records.clone()).await?;
        responses::list(records, &Paging { after: None, limit: usize::MAX, newest_first: false })
    }

    async fn append(&self, caller: &Caller, id: &str, turn: String, records: Vec<Record>) -> Result<(), Failure> {
        if records.is_empty() {
            return Ok(());
        }
        let (claim, parent) = self.claim(caller, id, &turn).await?;
        self.turn(caller, turn, Past { parent, turns: Vec::new(), claim: Some(claim) }, records, false)?
            .save(&[], false)
            .await
    }

    async fn records(&self, caller: &Caller, head: Option<String>) -> Result<Vec<Record>, Failure> {
        let Some(head) = head else { return Ok(Vec::new()) };
        Ok(self
            .store_for(caller, "conversation")?
            .chain(&head, true)
            .await?
            .into_iter()
            .flat_map(|turn| turn.records.all())
            .collect())
    }

    pub async fn items(&self, caller: &Caller, id: &str, paging: &Paging) -> Result<List, Failure> {
        responses::list(self.records(caller, self.conversation(caller, id).await?.head).await?, paging)
    }

    pub async fn item(
        &self,
        caller: &Caller,
        id: &str,
        item_id: &str,
    ) -> Result<Box<serde_json::value::RawValue>, Failure> {
        let records = self.records(caller, self.conversation(caller, id).await?.head).await?;
        records
            .into_iter()
            .find(|record| record.id == item_id)
            .and_then(|record| record.item)
            .ok_or_else(|| unknown("Item", item_id))
    }

    pub async fn delete_item(&self, caller: &Caller, id: &str, item_id: &str) -> Result<Value, Failure> {
        self.item(caller, id, item_id).await?;
        let turn = store::turn_of(item_id).ok_or_else(|| unknown("Item", item_id))?;
        let (claim, _) = self.claim(caller, id, &ids::random("edit")).await?;
        self.store_for(caller, "conversation")?.remove_item(&turn, item_id).await?;
        claim.release().await;
        self.describe_conversation(caller, id).await
    }
}
