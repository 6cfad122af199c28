//! What an agent says and asks while it works on a prompt.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use agent_client_protocol_schema::v1::{
    ContentBlock, ContentChunk, PermissionOptionKind, RequestPermissionOutcome,
    RequestPermissionRequest, SelectedPermissionOutcome, SessionUpdate, ToolCallId, ToolCallStatus,
    ToolKind, Usage,
};
use serde::Deserialize;
use serde_json::Value;

use crate::agent::meter::Tokens;
use crate::agent::progress::Progress;
use crate::agent::transcript::{Transcript, action, mishap};
use crate::process::MAX_LINE_BYTES;

/// How long an unfinished line waits for its end before the transcript shows it.
const PAUSE: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(super) struct Turn {
    /// Each tool call's kind and title, which later messages need not repeat.
    tools: HashMap<ToolCallId, (ToolKind, String)>,
    /// Text comes a few letters at a time. Only in whole lines can it be read, and a secret in it be seen.
    unfinished_line: String,
    last_text: Option<Instant>,
}

impl Turn {
    pub fn read(&mut self, update: SessionUpdate, progress: &mut Progress, log: &mut Transcript) {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => self.read_text(chunk, progress, log),
            SessionUpdate::ToolCall(call) => {
                self.flush(log);
                log.write(&action(&call.title));
                self.tools.insert(call.tool_call_id.clone(), (call.kind, call.title));
                // The report is what follows the last tool call.
                progress.message.clear();
                progress.tool_started(&call.tool_call_id.0);
                self.read_status(&call.tool_call_id, call.status, progress, log);
            }
            SessionUpdate::ToolCallUpdate(call) => {
                let known = self.tools.entry(call.tool_call_id.clone()).or_default();
                known.0 = call.fields.kind.unwrap_or(known.0);
                if let Some(title) = call.fields.title {
                    known.1 = title;
                }
                if let Some(status) = call.fields.status {
                    self.read_status(&call.tool_call_id, status, progress, log);
                }
            }
            _ => {}
        }
    }

    fn read_text(&mut self, chunk: ContentChunk, progress: &mut Progress, log: &mut Transcript) {
        // Qwen Code counts each model call here.
        let usage = chunk.meta.as_ref().and_then(|meta| meta.get("usage"));
        if let Some(tokens) = usage.and_then(tokens) {
            progress.meter.next_call(tokens, None);
        }
        let ContentBlock::Text(content) = chunk.content else { return };
        if content.text.is_empty() {
            return;
        }
        progress.speaks();
        progress.append(&content.text);
        self.last_text = Some(Instant::now());
        for piece in content.text.split_inclusive('\n') {
            self.unfinished_line.push_str(piece);
            if piece.ends_with('\n') || self.unfinished_line.len() > MAX_LINE_BYTES {
                self.flush(log);
            }
        }
    }

    fn read_status(
        &mut self,
        id: &ToolCallId,
        status: ToolCallStatus,
        progress: &mut Progress,
        log: &mut Transcript,
    ) {
        if matches!(status, ToolCallStatus::Pending | ToolCallStatus::InProgress) {
            return progress.tool_started(&id.0);
        }
        progress.tool_ended(&id.0);
        if status == ToolCallStatus::Failed {
            let title = self.tools.get(id).map_or("", |(_, title)| title);
            log.write(&mishap(&format!("failed: {title}")).unwrap_or_default());
        }
    }

    /// Allows a tool call once, and never for good: the agent would save that in the user's settings.
    pub fn decide(
        &mut self,
        asked: RequestPermissionRequest,
        read_only: bool,
        progress: &mut Progress,
        log: &mut Transcript,
    ) -> RequestPermissionOutcome {
        let (id, told) = (asked.tool_call.tool_call_id, asked.tool_call.fields);
        let is_new = !self.tools.contains_key(&id);
        let known = self.tools.remove(&id).unwrap_or_default();
        let (kind, title) = (told.kind.unwrap_or(known.0), told.title.unwrap_or(known.1));
        self.flush(log);
        if is_new {
            log.write(&action(&title));
        }
        progress.message.clear();
        progress.tool_started(&id.0);

        let only_reads = matches!(kind, ToolKind::Read | ToolKind::Search | ToolKind::Think);
        let option = |kind| asked.options.iter().find(|option| option.kind == kind);
        let allowed = option(PermissionOptionKind::AllowOnce).filter(|_| only_reads || !read_only);
        if allowed.is_none() {
            progress.tool_ended(&id.0);
            log.write(&mishap(&format!("refused: {title}")).unwrap_or_default());
        }
        self.tools.insert(id, (kind, title));
        match allowed.or_else(|| option(PermissionOptionKind::RejectOnce)) {
            Some(option) => RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(
                option.option_id.clone(),
            )),
            None => RequestPermissionOutcome::Cancelled,
        }
    }

    pub fn flush_after_a_pause(&mut self, log: &mut Transcript) {
        if self.last_text.is_some_and(|time| time.elapsed() >= PAUSE) {
            self.flush(log);
        }
    }

    pub fn flush(&mut self, log: &mut Transcript) {
        if !self.unfinished_line.is_empty() {
            log.write(std::mem::take(&mut self.unfinished_line).trim_end());
        }
    }
}

/// Agents differ on whether `inputTokens` includes the cache, but the total does.
pub(super) fn tokens(usage: &Value) -> Option<Tokens> {
    let usage = Usage::deserialize(usage).ok()?;
    let output = usage.output_tokens.saturating_add(usage.thought_tokens.unwrap_or(0));
    Some(Tokens {
        input: usage.total_tokens.saturating_sub(output).max(usage.input_tokens),
        cached: usage.cached_read_tokens.unwrap_or(0),
        written: usage.cached_write_tokens.unwrap_or(0),
        output,
    })
}
