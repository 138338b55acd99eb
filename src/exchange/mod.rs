//! One request from its history to its commit. It joins the wire, the runs and the store.

mod approvals;
mod background;
mod completions;
mod conversations;
mod follower;
mod history;
mod known;
mod live;
mod reader;
mod sealer;
mod stored;
mod turn;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
pub use sealer::Sealer;

use self::live::Live;
use crate::access::Caller;
use crate::runs::Runs;
use crate::store::Store;
use crate::util::failure::Failure;
use crate::util::ids;
use crate::wire::responses::{Request, Writer};

pub struct Exchanges {
    pub runs: Arc<Runs>,
    sealer: Arc<Sealer>,
    retention: Option<Duration>,
    local_runs: background::LocalRuns,
    followers: tokio_util::task::TaskTracker,
}

pub enum Reply {
    Json(Vec<u8>),
    Stream(BoxStream<'static, Bytes>),
}

impl Exchanges {
    pub fn new(runs: Arc<Runs>, sealer: Sealer, retention: Option<Duration>) -> Self {
        Self {
            runs,
            sealer: Arc::new(sealer),
            retention,
            local_runs: Default::default(),
            followers: Default::default(),
        }
    }

    pub async fn create(
        self: &Arc<Self>,
        caller: &Caller,
        request: Request,
        request_id: &str,
    ) -> Result<Reply, Failure> {
        let (streams, background) = (request.shape.stream, request.background);
        let mut live = Box::pin(self.start(caller, request, request_id)).await?;
        if background {
            return Box::pin(self.detach(caller, live, streams)).await;
        }
        if !streams {
            return live.into_json().await.map(Reply::Json);
        }
        if let Err(failure) = live.reader.wait_for_upstream().await {
            return live.refuse(failure).await;
        }
        Ok(Reply::Stream(live.into_frames().boxed()))
    }

    async fn start(&self, caller: &Caller, request: Request, request_id: &str) -> Result<Box<Live>, Failure> {
        let Request { run, input, previous_response_id, conversation, store, background, shape } = request;
        let mut ticket = self.runs.admit(caller, run).await?;
        let stores = match store {
            Some(true) => self.store_for(caller, "store").map(|_| true)?,
            Some(false) => false,
            None => self.store_for(caller, "store").is_ok(),
        };
        if background {
            caller.reject_public_key("background")?;
            self.store_for(caller, "background")?;
            if !stores {
                return Err(Failure::invalid("store", "A background run must be stored, so 'store' cannot be false."));
            }
            self.runs.verify(caller, Some(&ticket.model_name)).await?;
            self.runs.check_quota(caller).await?;
        }
        if conversation.is_some() {
            caller.reject_public_key("conversation")?;
        }

        let id = ids::random("resp");
        let past = self.past(caller, &id, previous_response_id, conversation).await?;
        if past.has_deleted_turn() {
            ticket.note_deleted_turn();
        }
        let input = self.resolve(caller, Some(&ticket), &id, input, stores).await?;
        let transcript = history::transcript(past.entries(), &input.records)?;
        history::check_approved(&transcript, &input.approved)?;
        let writer = Writer::new(&id, &ticket.model_name, shape, stores, background);
        let spends_approvals = stores && !input.approved.is_empty();
        let run = self.runs.start(ticket, transcript, input.approved, request_id).await?;
        let turn =
            (stores || past.claim.is_some()).then(|| self.turn(caller, id, past, input.records, stores)).transpose()?;
        Ok(Box::new(Live {
            reader: reader::Reader::new(run, writer),
            turn,
            sealer: self.sealer.clone(),
            owner: caller.owner.clone(),
            spends_approvals,
        }))
    }

    /// The store, for a request that cannot do without it because of `param`.
    fn store_for(&self, caller: &Caller, param: &str) -> Result<&Store, Failure> {
        let refuse = |why: &str| {
            Failure::invalid(param, format!("'{param}' needs stored responses, but {why}.")).code("store_disabled")
        };
        if caller.key_settings().is_some_and(|key| key.stores_nothing) {
            return Err(refuse("this key has store = false"));
        }
        self.runs
            .services
            .store
            .as_ref()
            .ok_or_else(|| refuse("this server stores nothing. Its operator can set FX_DATABASE_URL"))
    }

    fn retention_for(&self, caller: &Caller) -> Option<Duration> {
        caller.key_settings().and_then(|key| key.retention).or(self.retention)
    }
}
