//! Reading, cancelling and deleting stored responses.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::{Exchanges, Reply};
use crate::access::Caller;
use crate::store::{EventBatch, Store, StoredResponse};
use crate::util::failure::Failure;
use crate::util::text;
use crate::wire::responses::{
    List, Paging, {self},
};

const CANCEL_WAIT: Duration = Duration::from_secs(25);

fn unknown(id: &str) -> Failure {
    Failure::not_found(format!("Response with id '{}' not found.", text::one_line(id, 100)))
}

impl Exchanges {
    /// A background run whose process has died is marked as failed by whoever first finds it so.
    pub(super) async fn find(&self, caller: &Caller, id: &str) -> Result<Option<StoredResponse>, Failure> {
        let store = self.store_for(caller, "response_id")?;
        match store.response(&caller.owner, id).await? {
            Some(response) if response.is_abandoned => {
                Box::pin(fail_abandoned(store, id, &response.json)).await?;
                Ok(store.response(&caller.owner, id).await?)
            }
            found => Ok(found),
        }
    }

    pub async fn response(&self, caller: &Caller, id: &str) -> Result<Vec<u8>, Failure> {
        Ok(self.find(caller, id).await?.ok_or_else(|| unknown(id))?.json)
    }

    pub async fn resume(self: &Arc<Self>, caller: &Caller, id: &str, from: u64) -> Result<Reply, Failure> {
        let response = self.response(caller, id).await?;
        if self.store_for(caller, "stream")?.events(id, 0, 1).await?.is_empty() {
            return Err(Failure::invalid(
                "stream",
                "Only a response that was created with both 'background' and 'stream' can be streamed again.",
            ));
        }
        Ok(Reply::Stream(self.follow(caller.clone(), id.to_owned(), from, response)))
    }

    /// Waits for the run to stop, so that the Response that is given is the final one.
    pub async fn cancel(&self, caller: &Caller, id: &str) -> Result<Vec<u8>, Failure> {
        let mut response = self.find(caller, id).await?.ok_or_else(|| unknown(id))?;
        if !serde_json::from_slice::<serde_json::Value>(&response.json)
            .is_ok_and(|response| response["background"] == true)
        {
            return Err(Failure::invalid(
                "response_id",
                "Only a background response can be cancelled. Any other stops when its connection is closed.",
            ));
        }
        self.store_for(caller, "response_id")?.ask_to_cancel(id).await?;
        self.local_runs.nudge(id);
        let began = Instant::now();
        while response.is_running && began.elapsed() < CANCEL_WAIT {
            self.local_runs.news(id).await;
            response = self.find(caller, id).await?.ok_or_else(|| unknown(id))?;
        }
        Ok(response.json)
    }

    pub async fn delete(&self, caller: &Caller, id: &str) -> Result<(), Failure> {
        if !self.store_for(caller, "response_id")?.delete_response(&caller.owner, id).await? {
            return Err(unknown(id));
        }
        self.local_runs.nudge(id);
        Ok(())
    }

    pub async fn input_items(&self, caller: &Caller, id: &str, paging: &Paging) -> Result<List, Failure> {
        let records = self.store_for(caller, "response_id")?.records(&caller.owner, id).await?;
        responses::list(records.ok_or_else(|| unknown(id))?.input, paging)
    }
}

async fn fail_abandoned(store: &Store, id: &str, response: &[u8]) -> Result<(), Failure> {
    let (mut sent, mut from) = (Vec::new(), 0);
    for (until, batch) in store.events(id, 0, i64::MAX).await? {
        sent.extend_from_slice(responses::frames_from(&batch, until.unsigned_abs(), from));
        from = until.unsigned_abs();
    }
    let ended = responses::give_up(
        response,
        &sent,
        &Failure::internal("The server that ran this response stopped before it was finished."),
    );
    Ok(store
        .fail_abandoned(id, ended.response, &EventBatch { frames: &ended.frames, until_number: ended.until_number })
        .await?)
}
