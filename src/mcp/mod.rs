//! `pmb mcp`: the board's operations as tools of the Model Context Protocol, on stdin and stdout.

mod bounds;
mod tools;

use std::pin::pin;
use std::time::Duration;

use futures_util::future::{Either, select};
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock,
    Implementation, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::json;

use crate::error::{Error, Result};
use crate::process;

const INSTRUCTIONS: &str = "The project's plan, kept as Markdown in .pm/. Change it only through these tools. \
    Ids: workstream w1, milestone w1/m2, task w1/m2/t001, note w1/005. An error's hint says what to do next.";

/// Serves the board at or above the working directory, until the client closes stdin.
pub fn serve() -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
    let runtime = runtime.map_err(|cause| Error::io("start", "the server", &cause))?;
    let result = runtime.block_on(async {
        match select(pin!(session()), pin!(interruption())).await {
            Either::Left((result, _)) => result,
            Either::Right(_) => Err(Error::interrupted()),
        }
    });
    // A read of stdin cannot be cancelled, but a running check needs a moment to be ended.
    if result.is_err() {
        runtime.shutdown_timeout(Duration::from_secs(3));
    }
    result
}

async fn session() -> Result<()> {
    let broken = |cause: &dyn std::fmt::Display| {
        Error::input("usage", format!("the MCP session failed: {cause}"))
            .hint("`pmb mcp` is started by a coding agent; docs/mcp.md has the setup")
    };
    match Server.serve(rmcp::transport::stdio()).await {
        Ok(running) => running.waiting().await.map(drop).map_err(|cause| broken(&cause)),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(cause) => Err(broken(&cause)),
    }
}

/// Once a check has run, a signal only sets a flag, so that pmb can end its children first.
async fn interruption() {
    while !process::interrupted() {
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}

struct Server;

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("pmb", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = tools::ALL.iter().map(|tool| (tool.describe)()).collect();
        Ok(ListToolsResult::with_all_items(tools)
            .with_ttl_ms(0)
            .with_cache_scope(CacheScope::Public))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let unknown =
            || ErrorData::invalid_params(format!("there is no tool `{}`", request.name), None);
        let tool = tools::ALL.iter().find(|tool| tool.name == request.name).ok_or_else(unknown)?;
        let call = move || (tool.call)(request.arguments.unwrap_or_default());
        // Other calls take milliseconds, and running them here keeps them in the order in which they came.
        let result = match tool.effect {
            tools::Effect::RunsChecks => tokio::task::spawn_blocking(call)
                .await
                .map_err(|cause| ErrorData::internal_error(cause.to_string(), None))?,
            _ => call(),
        };
        let text = |value| vec![ContentBlock::text(bounds::bounded(value))];
        Ok(match result {
            Ok(value) => CallToolResult::success(text(value)),
            Err(error) => CallToolResult::error(text(json!({ "error": error }))),
        }
        .into())
    }
}
