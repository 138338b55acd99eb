//! What a protocol provides to the driver: a request's bytes, and the meaning of a reply's bytes.

use reqwest::RequestBuilder;

use super::dialect::Dialect;
use super::error::AttemptError;
use super::model::{DeltaSink, ModelInput, ModelReply, ToolDeclaration};

pub trait Protocol: Send + Sync {
    /// Where requests are posted, below the upstream's base URL.
    fn path(&self) -> &'static str;

    /// Adds the key to any request to the upstream, with whatever other headers the protocol needs.
    fn authorize(&self, request: RequestBuilder, key: Option<&str>) -> RequestBuilder;

    /// The JSON body of a streamed request.
    fn encode(&self, target: &Target, input: &ModelInput) -> serde_json::Result<Vec<u8>>;

    /// A decoder for one reply, which may call these tools.
    fn decoder<'a>(&self, tools: &'a [&'a ToolDeclaration]) -> Box<dyn Decoder + 'a>;

    /// The field of `body` that an error message blames, if the request can do without it.
    fn blamed_field(&self, message: &str, body: &[u8]) -> Option<RefusedField>;
}

pub struct RefusedField {
    pub name: &'static str,
    /// The upstream takes no such field at all. Otherwise it may only have disliked this one request.
    pub is_unknown: bool,
}

/// Reads one reply, in whatever pieces the network delivers it.
pub trait Decoder: Send {
    /// Returns whether the bytes completed an event. A comment is no event: routers send them while a model hangs.
    fn push(&mut self, bytes: &[u8], sink: &mut DeltaSink) -> Result<bool, AttemptError>;

    /// Whether the reply has ended, so that no more bytes are needed.
    fn is_over(&self) -> bool;

    /// `transfer` says whether all of the bytes arrived.
    fn finish(
        self: Box<Self>,
        transfer: Result<(), AttemptError>,
        sink: &mut DeltaSink,
    ) -> Result<ModelReply, AttemptError>;
}

/// The model that a request is written for.
pub struct Target<'a> {
    pub model: &'a str,
    pub dialect: Dialect,
    /// The fields that this model has refused, as `Protocol::blamed_field` named them.
    pub refused_fields: &'a [&'static str],
}

impl Target<'_> {
    pub fn accepts(&self, field: &str) -> bool {
        !self.refused_fields.contains(&field)
    }
}
