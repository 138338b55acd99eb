//! What handlers can ask for with `State`. Each takes only the part that it uses.

use std::sync::{Arc, OnceLock};

use axum::extract::FromRef;

use crate::access::Access;
use crate::run::{Attachments, Capacity, Models, Services, Storage, ToolRegistry};
use crate::uploads::Uploads;
use crate::util::metrics::Metrics;

#[derive(Clone)]
pub struct AppState {
    pub access: Arc<Access>,
    pub services: Arc<Services>,
    pub max_body_bytes: usize,
    /// Set once the settings have been reloaded.
    pub successor: Arc<OnceLock<AppState>>,
}

impl AppState {
    /// For a connection that outlives its request.
    pub fn latest(&self) -> &Self {
        std::iter::successors(Some(self), |state| state.successor.get()).last().unwrap_or(self)
    }
}

impl FromRef<AppState> for Arc<Services> {
    fn from_ref(state: &AppState) -> Self {
        state.services.clone()
    }
}

macro_rules! extract_from_services {
    ($($field:ident: $part:ty),*) => {$(
        impl FromRef<AppState> for Arc<$part> {
            fn from_ref(AppState { services, .. }: &AppState) -> Self {
                services.$field.clone()
            }
        }
    )*};
}

extract_from_services!(
    attachments: Attachments, capacity: Capacity, metrics: Metrics, models: Models, storage: Storage, tools: ToolRegistry,
    uploads: Uploads
);
