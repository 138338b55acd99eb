//! One Chat Completions request. Nothing of it is stored.

use futures_util::StreamExt;

use super::reader::Reader;
use super::{Exchanges, Reply, history};
use crate::access::Caller;
use crate::util::failure::Failure;
use crate::util::ids;
use crate::wire::chat::{Request, Writer};

impl Exchanges {
    pub async fn complete(&self, caller: &Caller, request: Request, request_id: &str) -> Result<Reply, Failure> {
        let (ticket, streams) = (self.runs.admit(caller, request.run).await?, request.shape.stream);
        let input = self.resolve(caller, Some(&ticket), &ids::random("resp"), request.messages, false).await?;
        let transcript =
            history::transcript(Vec::new(), &input.records).map_err(|failure| failure.param("messages"))?;
        let writer = Writer::new(&ticket.model_name, request.shape);
        let mut reader =
            Box::new(Reader::new(self.runs.start(ticket, transcript, Vec::new(), request_id).await?, writer));
        if !streams {
            reader.run_to_end().await;
            return reader.failure().map_or_else(|| Ok(Reply::Json(reader.writer.json())), Err);
        }
        reader.wait_for_upstream().await?;
        let frames =
            futures_util::stream::unfold(reader, async |mut reader| Some((reader.next_frames().await?.into(), reader)));
        Ok(Reply::Stream(frames.boxed()))
    }
}
