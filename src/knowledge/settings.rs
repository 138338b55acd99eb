//! What the operator configures.

use std::path::PathBuf;
use std::time::Duration;

use super::sources::{AemTemplate, SourceSettings};

/// The name of the base that a request gets if it names none.
pub const DEFAULT_NAME: &str = "default";

#[derive(Clone, Debug)]
pub struct Settings {
    pub named: Vec<BaseSettings>,
    pub aem_origin: AemTemplate,
    /// Where indexes are kept. Without it they live in memory.
    pub folder: Option<PathBuf>,
    pub refresh: Duration,
    pub max_pages: usize,
    /// These two bound the sites that callers bind by their headers.
    pub max_sites: usize,
    pub max_disk_bytes: u64,
    /// How many passages of those sites may be embedded in a day.
    pub site_passages_per_day: usize,
}

#[derive(Clone, Debug)]
pub struct BaseSettings {
    pub name: String,
    /// Tells the model what it holds.
    pub description: Option<String>,
    pub sources: Vec<SourceSettings>,
}
