//! What handlers can ask for with `State`. Each takes only the part that it uses.

use std::sync::Arc;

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
