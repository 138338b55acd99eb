//! What a wire provides, so that one function can answer a request of any API.

use serde::Serialize;

use crate::agent;
use crate::transcript::Record;
use crate::util::failure::Failure;

/// What the server has decided about a response before its run starts.
pub struct ResponseHead<'a> {
    pub id: &'a str,
    pub model: &'a str,
    pub is_stored: bool,
    pub is_background: bool,
    pub seal: Seal,
}

/// Encrypts records for the caller to carry. No other caller can have them opened.
pub type Seal = Box<dyn Fn(&[Record]) -> String + Send + Sync>;

/// Turns a run's events into one API's answer. After the run's last event come `close_and_record`, the commit, and `end`.
///
/// The defaults suit a writer that neither streams nor stores.
pub trait WireWriter: Send + Sync + 'static {
    /// What the writer needs to know of its request.
    type Options: Send;
    type Event: StreamEvent;

    fn new(head: ResponseHead, options: Self::Options) -> Self;

    fn push(&mut self, event: agent::Event);

    /// Adds an event that changes nothing, to keep a silent stream from timing out.
    fn heartbeat(&mut self) {}

    /// The events since the last call. There are none unless the request asked for a stream.
    fn take_events(&mut self) -> Vec<Self::Event> {
        Vec::new()
    }

    /// Completes the output and returns it as history to store.
    ///
    /// Unless the turn `is_kept`, the client is given what it would otherwise lose when it replays the items.
    fn close_and_record(&mut self, _is_kept: bool) -> Vec<Record> {
        Vec::new()
    }

    /// Marks a finished run as not stored, and as failed unless it had failed already.
    fn fail_to_store(&mut self, _failure: Failure) {}

    /// The whole answer as it stands.
    fn json(&self) -> Vec<u8>;

    /// Adds the terminal event.
    fn end(&mut self) {}
}

/// An event of a stream. It serialises to its JSON, and knows nothing of how a transport frames that.
pub trait StreamEvent: Serialize + Send + 'static {
    /// Whether server-sent events end with `[DONE]`, however the run went.
    const ENDS_WITH_DONE: bool = false;

    /// Its type, if the API wants that beside the JSON too.
    fn name(&self) -> Option<&'static str> {
        None
    }

    /// The plain text to send in place of JSON, such as `[DONE]`.
    fn sentinel(&self) -> Option<&'static str> {
        None
    }
}
