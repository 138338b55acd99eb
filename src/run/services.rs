//! The long-lived parts that all requests share. `app` builds them.

use std::sync::Arc;

use super::attachments::Attachments;
use super::capacity::Capacity;
use super::memory::MemoryPool;
use super::models::Models;
use super::settings::Settings;
use super::storage::Storage;
use super::tools::ToolRegistry;
use super::trace::Traces;
use crate::net::Net;
use crate::uploads::Uploads;
use crate::util::isolate::Workers;
use crate::util::metrics::Metrics;

#[derive(Clone)]
pub struct Services {
    pub settings: Settings,
    pub capacity: Arc<Capacity>,
    pub memory: Arc<MemoryPool>,
    pub net: Net,
    pub models: Arc<Models>,
    pub tools: Arc<ToolRegistry>,
    pub storage: Arc<Storage>,
    pub attachments: Arc<Attachments>,
    pub uploads: Arc<Uploads>,
    pub workers: Workers,
    pub metrics: Arc<Metrics>,
    pub traces: Option<Traces>,
}
