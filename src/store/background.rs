//! Background runs: their leases, and the events that any replica can replay.

use sqlx::AnyConnection;

use super::{LEASE, NewTurn, Result, Saved, Store, after, now};

/// Stream frames that are stored together.
pub struct Progress<'a> {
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
        let asked: Vec<i64> = sqlx::query_scalar(sql).bind(id).bind(after(LEASE)).fetch_all(&self.writer).await?;
        Ok(asked.first().map_or(Renewal::Lost, |asked| if *asked == 0 { Renewal::Held } else { Renewal::CancelAsked }))
    }

    pub async fn ask_to_cancel(&self, id: &str) -> Result<()> {
        sqlx::query("UPDATE fx_turns SET cancel_asked = 1 WHERE id = $1").bind(id).execute(&self.writer).await?;
        Ok(())
    }

    pub async fn add_events(&self, id: &str, progress: &Progress<'_>) -> Result<()> {
        add_events(&mut *self.writer.acquire().await?, id, progress).await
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
    pub async fn complete(&self, turn: &NewTurn<'_>, last: &Progress<'_>) -> Result<Saved> {
        let mut transaction = self.begin().await?;
        add_events(&mut transaction, turn.id, last).await?;
        let sql = "UPDATE fx_turns SET lease_until = NULL, response = $2, records = $3 WHERE id = $1 AND lease_until IS NOT NULL";
        let update = sqlx::query(sql)
            .bind(turn.id)
            .bind(turn.response.map(<[u8]>::to_vec))
            .bind(serde_json::to_vec(turn.records)?);
        let saved = match (update.execute(&mut *transaction).await?.rows_affected(), turn.conversation) {
            (0, _) => Saved::ClaimWasLost,
            (_, Some(conversation)) => super::conversations::advance(&mut transaction, conversation, turn).await?,
            (_, None) => Saved::Yes,
        };
        if saved == Saved::Yes {
            transaction.commit().await?;
        }
        Ok(saved)
    }

    /// Ends a run whose lease has lapsed, unless it has come back or another reader was first.
    pub async fn bury(&self, id: &str, response: Vec<u8>, last: &Progress<'_>) -> Result<()> {
        let mut transaction = self.begin().await?;
        add_events(&mut transaction, id, last).await?;
        let sql = "UPDATE fx_turns SET lease_until = NULL, response = $2 WHERE id = $1 AND lease_until < $3";
        if sqlx::query(sql).bind(id).bind(response).bind(now()).execute(&mut *transaction).await?.rows_affected() > 0 {
            transaction.commit().await?;
        }
        Ok(())
    }
}

/// A run that has ended gains no events, and a write that is tried again adds none twice.
async fn add_events(connection: &mut AnyConnection, id: &str, progress: &Progress<'_>) -> Result<()> {
    if !progress.frames.is_empty() {
        let sql = "INSERT INTO fx_events (turn, until_number, frames)
            SELECT id, $2, $3 FROM fx_turns WHERE id = $1 AND lease_until IS NOT NULL ON CONFLICT DO NOTHING";
        sqlx::query(sql)
            .bind(id)
            .bind(i64::try_from(progress.until_number).unwrap_or(i64::MAX))
            .bind(progress.frames.to_vec())
            .execute(connection)
            .await?;
    }
    Ok(())
}
