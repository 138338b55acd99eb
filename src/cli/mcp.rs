//! `fx-proxy mcp`.

use rmcp::ServiceExt;

use super::{Outcome, Overrides, kb};
use crate::access::Caller;
use crate::{app, mcp};

pub async fn run(base: kb::Choice, overrides: &Overrides) -> Outcome {
    let (config, binding) = base.load(overrides)?;
    let runs = app::runs(&config, None).await;
    let (tools, _) = runs.lend_tools(&Caller::operator(&config.access), binding)?;
    mcp::Service { tools }.serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}
