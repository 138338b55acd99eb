//! Background runs: their leases, and the events that any replica can replay.

use sqlx::Connection;

use super::commit::Statement;
use super::conversations::Advance;
use super::{LEASE, NewTurn, Result, Saved, Store, after};
use crate::util::json;

/// Stream frames that are stored together.
pub struct EventBatch<'a> {
    pub frames: &'a [u8],
    /// The sequence number that follows the last of them.
    pub until_number: u64,
}

#[derive(Debug, PartialEq)]
pub enum Renewal {
    Held,
    CancelAsked,
    /// It was deleted, or given up for dead.
    Lost,
}

impl Store {
    pub async fn renew(&self, id: &str) -> Result<Renewal> {
        let sql =
            "UPDATE fx_turns SET lease_until = $2 WHERE id = $1 AND lease_until IS NOT NULL RETURNING cancel_asked";
        let renew = sqlx::query_scalar(sql).bind(id.to_owned()).bind(after(LEASE));
        let asked: Vec<i64> =
            self.write(|connection| Box::pin(async move { Ok(renew.fetch_all(connection).await?) })).await?;
        Ok(asked.first().map_or(Renewal::Lost, |asked| if *asked == 0 { Renewal::Held } else { Renewal::CancelAsked }))
    }

    pub async fn ask_to_cancel(&self, id: &str) -> Result<()> {
        self.execute(sqlx::query("UPDATE fx_turns SET cancel_asked = 1 WHERE id = $1").bind(id)).await.map(drop)
    }

    pub async fn add_events(&self, id: &str, progress: &EventBatch<'_>) -> Result<()> {
        let Some(insert) = adding_events(id, progress) else { return Ok(()) };
        self.execute(insert).await.map(drop)
    }

    /// Stored frames with the number that follows each batch, from the batch that holds `from`.
    pub async fn events(&self, id: &str, from: u64, max_batches: i64) -> Result<Vec<(i64, Vec<u8>)>> {
        let sql = "SELECT until_number, frames FROM fx_events WHERE turn = $1 AND until_number > $2 ORDER BY until_number LIMIT $3";
        Ok(sqlx::query_as(sql)
            .bind(id)
            .bind(i64::try_from(from).unwrap_or(i64::MAX))
            .bind(max_batches)
            .fetch_all(&self.readers)
            .await?)
    }

    /// Ends a run that still holds its lease, with its last events.
    pub async fn complete(&self, turn: &NewTurn<'_>, last: &EventBatch<'_>) -> Result<Saved> {
        let sql = "UPDATE fx_turns SET lease_until = NULL, response = $2, records = $3 WHERE id = $1 AND lease_until IS NOT NULL";
        let update = sqlx::query(sql).bind(turn.id).bind(turn.response).bind(json::to_exact_vec(turn.records));
        self.end_run(adding_events(turn.id, last), update, Advance::of(turn)).await
    }

    /// Ends a run whose lease has lapsed, unless it has come back or another reader was first.
    pub async fn fail_abandoned(&self, id: &str, lease: i64, response: Vec<u8>, last: &EventBatch<'_>) -> Result<()> {
        let sql = "UPDATE fx_turns SET lease_until = NULL, response = $2 WHERE id = $1 AND lease_until = $3";
        self.end_run(adding_events(id, last), sqlx::query(sql).bind(id).bind(response).bind(lease), None)
            .await
            .map(drop)
    }

    /// Nothing is kept unless `update` finds its row.
    async fn end_run(&self, events: Option<Statement>, update: Statement, advance: Option<Advance>) -> Result<Saved> {
        self.write(|connection| {
            Box::pin(async move {
                let mut transaction = connection.begin().await?;
                if let Some(events) = events {
                    events.execute(&mut *transaction).await?;
                }
                let saved = match (update.execute(&mut *transaction).await?.rows_affected(), advance) {
                    (0, _) => Saved::ClaimWasLost,
                    (_, Some(advance)) => advance.run(&mut transaction).await?,
                    (_, None) => Saved::Yes,
                };
                saved.conclude(transaction).await
            })
        })
        .await
    }
}

/// A run that has ended gains no events, and a write that is tried again adds none twice.
fn adding_events(id: &str, progress: &EventBatch<'_>) -> Option<Statement> {
    let sql = "INSERT INTO fx_events (turn, until_number, frames)
               SELECT id, $2, $3 FROM fx_turns WHERE id = $1 AND lease_until IS NOT NULL ON CONFLICT DO NOTHING";
    let until_number = i64::try_from(progress.until_number).unwrap_or(i64::MAX);
    (!progress.frames.is_empty()).then(|| sqlx::query(sql).bind(id).bind(until_number).bind(progress.frames))
}
