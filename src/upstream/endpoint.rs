//! A URL that takes JSON and gives JSON, as the servers of embedders, rerankers and classifiers do.

use http::Method;
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::error::AttemptError;
use crate::net::{self, HttpClient, Net};
use crate::util::failure::Failure;
use crate::util::secrets::Secrets;
use crate::util::{json, text};

/// 128 vectors of 3,072 dimensions, with each number on a line of its own, take a third of this.
const MAX_REPLY_BYTES: usize = 32 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;
/// The most inputs that Text Embeddings Inference takes in one request by default. Other servers take more.
pub const USUAL_BATCH: usize = 32;

#[derive(Clone, Debug)]
pub struct EndpointSettings {
    pub url: Url,
    pub key: Option<SecretString>,
}

#[derive(Clone)]
pub struct Endpoint {
    /// The subject of its errors, such as "The reranker".
    service: &'static str,
    pub settings: EndpointSettings,
    http: HttpClient,
}

impl Endpoint {
    pub fn new(service: &'static str, settings: EndpointSettings, net: &Net) -> Self {
        Self { service, http: net.client_for(&settings.url), settings }
    }

    /// It sets no time limit.
    pub async fn post<T: DeserializeOwned>(&self, body: &Value) -> Result<T, Failure> {
        let EndpointSettings { url, key } = &self.settings;
        let key = key.as_ref().map(ExposeSecret::expose_secret);
        let unreachable = |error: &dyn std::error::Error| {
            self.failure(format_args!("cannot be reached ({})", text::root_cause(error)))
        };
        let mut request = self.http.request(Method::POST, url.clone()).map_err(|error| unreachable(&error))?.json(body);
        if let Some(key) = key {
            request = request.bearer_auth(key);
        }
        let mut response = net::send_repeatable(request).await.map_err(|error| unreachable(&error))?;
        let status = response.status;
        let body = response.body(if status.is_success() { MAX_REPLY_BYTES } else { MAX_ERROR_BYTES }).await;
        let body = body.map_err(|error| unreachable(&error))?.bytes;
        if status.is_success() {
            // The parser's own message can quote the reply, and with it a page's text.
            return json::parse(&body).map_err(|_| self.nonsense("is not the JSON of its protocol"));
        }
        let body = Secrets::new(key, url).hide_bytes(&body);
        let said = AttemptError::said(&body).map(|said| format!(" ({})", text::one_line(&said, 300)));
        let refusal = AttemptError::refusal(status, &response.headers, &body, "its URL").failure;
        Err(Failure {
            message: self.failure(format_args!("answered {status}{}", said.unwrap_or_default())).message,
            ..refusal
        })
    }

    /// `what` completes "The reply …".
    pub fn nonsense(&self, what: &str) -> Failure {
        self.failure(format_args!("gave a reply that {what}"))
    }

    /// The values of rows that name their inputs by position, in the order of those inputs.
    pub fn in_order<T>(&self, mut rows: Vec<(usize, T)>, inputs: usize) -> Result<Vec<T>, Failure> {
        rows.sort_by_key(|(index, _)| *index);
        if !rows.iter().map(|(index, _)| *index).eq(0..inputs) {
            return Err(self.nonsense("does not have one result for each input"));
        }
        Ok(rows.into_iter().map(|(_, value)| value).collect())
    }

    fn failure(&self, what: std::fmt::Arguments) -> Failure {
        Failure::bad_gateway(format!("{} at {} {what}.", self.service, net::without_secrets(&self.settings.url)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn rows_are_taken_only_if_each_input_has_one(indexes in prop::collection::vec(0..4usize, 0..5), inputs in 0..4usize) {
            let settings = EndpointSettings { url: "http://127.0.0.1/".parse().unwrap(), key: None };
            let endpoint = Endpoint::new("It", settings, &Net::new(Default::default()));
            let is_whole = indexes.len() == inputs && (0..inputs).all(|index| indexes.contains(&index));
            let ordered = endpoint.in_order(indexes.iter().map(|index| (*index, *index)).collect(), inputs);
            prop_assert_eq!(ordered.ok(), is_whole.then(|| (0..inputs).collect()));
        }
    }
}
