//! `fx-proxy mcp`.

use rmcp::ServiceExt;

use super::{Overrides, kb};
use crate::access::Caller;
use crate::app;
use crate::app::command::CommandResult;
use crate::tools::mcp;

pub async fn run(base: kb::Choice, overrides: &Overrides) -> CommandResult {
    let (config, base_choice) = base.load(overrides)?;
    let tools = app::command_services(&config).await.tools;
    let tools = tools.for_mcp_client(&Caller::operator(&config.access), base_choice).await?;
    mcp::McpServer { tools }.serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}
