//! Writes that are on the disk before they return.
//!
//! SQLite has one writer, and each commit waits for the disk. So the writes that arrive during one commit share
//! the next. PostgreSQL does the same by itself.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::future::BoxFuture;
use sqlx::any::AnyArguments;
use sqlx::{Any, AnyConnection, AnyPool, Connection};
use tokio::sync::{mpsc, oneshot};

use super::sqlite_file::SqliteFile;
use super::{Error, Result, Store, postgres};

const MAX_GROUP: usize = 256;

pub(super) type Statement = sqlx::query::Query<'static, Any, AnyArguments>;
pub(super) type Queue = mpsc::UnboundedSender<Write>;
type Work = Box<dyn FnOnce(&mut AnyConnection) -> BoxFuture<Result<()>> + Send>;

pub(super) struct Write {
    work: Work,
    /// It is told whether the group was committed.
    outcome: oneshot::Sender<std::result::Result<(), String>>,
}

/// The task ends with the last handle of the queue.
pub(super) fn start(writer: AnyPool, file: Arc<SqliteFile>) -> Queue {
    let (queue, mut waiting) = mpsc::unbounded_channel::<Write>();
    tokio::spawn(async move {
        let mut group = Vec::new();
        while waiting.recv_many(&mut group, MAX_GROUP).await > 0 {
            let (works, callers): (Vec<_>, Vec<_>) = group.drain(..).map(|write| (write.work, write.outcome)).unzip();
            let outcome = commit(&writer, &file, works).await.map_err(|error| error.to_string());
            callers.into_iter().for_each(|caller| drop(caller.send(outcome.clone())));
        }
    });
    queue
}

/// An error such as a full disk can undo the whole transaction, so one failure is the group's.
async fn commit(writer: &AnyPool, file: &SqliteFile, works: Vec<Work>) -> Result<()> {
    let written_to = file.id();
    let mut transaction = writer.begin_with("BEGIN IMMEDIATE").await?;
    for work in works {
        work(&mut transaction).await?;
    }
    transaction.commit().await?;
    if file.is_at_path(written_to) { Ok(()) } else { Err(Error::FileIsGone) }
}

impl Store {
    /// Work that must be all or nothing begins a transaction of its own, which in a group is a savepoint.
    pub(super) async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut AnyConnection) -> BoxFuture<Result<T>> + Send + 'static,
    ) -> Result<T> {
        let outcome = self.write_once(work).await;
        if outcome.is_err() {
            self.has_failed_to_write.store(true, Ordering::Relaxed);
            Box::pin(self.reopen_if_gone()).await?;
        }
        outcome
    }

    async fn write_once<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut AnyConnection) -> BoxFuture<Result<T>> + Send + 'static,
    ) -> Result<T> {
        if self.has_transaction_pooler {
            let mut transaction = self.writer.begin_with(postgres::BEGIN_WITH_SETUP).await?;
            let made = work(&mut transaction).await?;
            return Ok(transaction.commit().await.map(|()| made)?);
        }
        let Some(queue) = &self.queue else { return work(&mut *self.writer.acquire().await?).await };
        let ((value, result), (outcome, committed)) = (oneshot::channel(), oneshot::channel());
        let work: Work =
            Box::new(|connection| Box::pin(async move { work(connection).await.map(|made| drop(value.send(made))) }));
        let _ = queue.send(Write { work, outcome });
        let stopped = |_| Error::Commit("its writer has stopped".into());
        committed.await.map_err(stopped)?.map_err(Error::Commit)?;
        result.await.map_err(stopped)
    }

    /// Work that is all or nothing, and that can be refused without failing the others of its group.
    pub(super) async fn transact<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut AnyConnection) -> BoxFuture<Result<T>> + Send + 'static,
    ) -> Result<T> {
        self.write(|connection| {
            Box::pin(async move {
                let mut transaction = connection.begin().await?;
                match work(&mut transaction).await {
                    Ok(made) => Ok(transaction.commit().await.map(|()| Ok(made))?),
                    Err(refusal @ Error::Refused(_)) => Ok(transaction.rollback().await.map(|()| Err(refusal))?),
                    Err(error) => Err(error),
                }
            })
        })
        .await?
    }

    /// Gives the number of rows that it changed.
    pub(super) async fn execute(&self, statement: Statement) -> Result<u64> {
        self.write(|connection| Box::pin(async move { Ok(statement.execute(connection).await?.rows_affected()) })).await
    }
}
