//! A client for version 1 of the Agent Client Protocol.
//!
//! It offers the agent no files and no terminal, so the agent uses its own tools.

mod rpc;
mod turn;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    AGENT_METHOD_NAMES as AGENT, CLIENT_METHOD_NAMES as CLIENT, CancelNotification, Error,
    ErrorCode, Implementation, InitializeRequest, InitializeResponse, LoadSessionRequest,
    LoadSessionResponse, NewSessionRequest, NewSessionResponse, PromptRequest, PromptResponse,
    RequestPermissionOutcome, RequestPermissionRequest, RequestPermissionResponse,
    ResumeSessionRequest, SessionConfigOptionCategory, SessionConfigValueId, SessionId,
    SessionNotification, SessionUpdate, SetSessionConfigOptionRequest, SetSessionModeRequest,
    StopReason,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::rpc::{Connection, Incoming};
use self::turn::Turn;
use super::driver::Dialect;
use super::progress::Progress;
use super::transcript::{Transcript, mishap};
use super::wording::{by_status, by_wording};
use super::{Agent, Failure, Request};
use crate::process::Flow;
use crate::text;

/// The modes in which an agent changes nothing or asks first, the best first. A `plan` mode may end in any other.
const CAREFUL_MODES: [&str; 2] = ["read-only", "default"];

/// How long an agent gets to save its session. Some exit at the end of their input with writes still pending.
const TIME_TO_SAVE: Duration = Duration::from_millis(500);

/// An agent's conversation, which a rework can take up again.
#[derive(Debug, Clone, PartialEq)]
pub struct Session {
    id: SessionId,
    /// No other agent knows the id.
    agent: String,
    /// A resumed agent may go back to this folder, whichever it is told.
    dir: PathBuf,
    /// In US dollars. An agent reports the sum of all its turns.
    cost: f64,
}

/// The request whose response the client waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    Initialize,
    Resume,
    /// The older way to resume, which replays the conversation.
    Load,
    Create,
    Configure,
    Prompt,
    /// The prompt, which pmb has cancelled.
    Cancelled,
    Done,
}

pub(super) struct Client<'a> {
    agent: &'a Agent,
    request: Request<'a>,
    dir: PathBuf,
    connection: Connection,
    stage: Stage,
    session: Option<Session>,
    can_load: bool,
    /// What the session had cost before this prompt.
    earlier_cost: f64,
    /// The requests that set the mode and the model, and are yet to be sent.
    settings: VecDeque<(&'static str, Value)>,
    turn: Turn,
    /// When its turn ended well.
    succeeded: Option<Instant>,
}

impl<'a> Client<'a> {
    pub fn new(agent: &'a Agent, request: Request<'a>) -> Self {
        let dir = &request.launcher.dir;
        let dir = std::path::absolute(dir).unwrap_or_else(|_| dir.clone());
        let earlier = request.resume.filter(|it| it.agent == agent.name && it.dir == dir);
        let mut connection = Connection::default();
        let pmb = Implementation::new("pmb", env!("CARGO_PKG_VERSION"));
        connection.request(
            AGENT.initialize,
            InitializeRequest::new(ProtocolVersion::V1).client_info(pmb),
        );
        Self {
            agent,
            request,
            dir,
            connection,
            stage: Stage::Initialize,
            session: earlier.cloned(),
            can_load: false,
            earlier_cost: 0.0,
            settings: VecDeque::new(),
            turn: Turn::default(),
            succeeded: None,
        }
    }

    /// Takes the response to the open request, and sends the next one.
    fn advance(
        &mut self,
        response: Result<Value, Value>,
        progress: &mut Progress,
        log: &mut Transcript,
    ) -> Result<(), Failure> {
        match (self.stage, response) {
            (Stage::Done, _) => {}
            (Stage::Cancelled, response) => {
                count_tokens(&response.unwrap_or_default(), progress);
                self.stage = Stage::Done;
            }
            // Qwen Code offers to resume, and then does not know the method.
            (Stage::Resume, Err(_)) => self.load_session(),
            (Stage::Load, Err(_)) => {
                log.write("pmb: the agent cannot resume its session, so it starts a new one");
                self.create_session();
            }
            (_, Err(error)) => return Err(failure_in(&error, progress)),
            (Stage::Initialize, Ok(result)) => self.open_session(&parse(&result)?)?,
            (Stage::Create, Ok(result)) => {
                let id = parse::<NewSessionResponse>(&result)?.session_id;
                let (agent, dir) = (self.agent.name.clone(), self.dir.clone());
                self.session = Some(Session { id, agent, dir, cost: 0.0 });
                self.configure(&result, log);
            }
            (Stage::Resume | Stage::Load, Ok(result)) => self.configure(&result, log),
            (Stage::Configure, Ok(_)) => self.send_next(),
            (Stage::Prompt, Ok(result)) => {
                count_tokens(&result, progress);
                end_turn(parse::<PromptResponse>(&result)?.stop_reason, progress)?;
                (self.stage, self.succeeded) = (Stage::Done, Some(Instant::now()));
            }
        }
        Ok(())
    }

    fn open_session(&mut self, agent: &InitializeResponse) -> Result<(), Failure> {
        if agent.protocol_version != ProtocolVersion::V1 {
            let version = json!(agent.protocol_version);
            return Err(Failure::unusable(&format!(
                "it speaks version {version} of ACP, and pmb speaks version 1"
            )));
        }
        let can = &agent.agent_capabilities;
        self.can_load = can.load_session;
        match self.session_id().filter(|_| can.session_capabilities.resume.is_some()) {
            Some(id) => {
                self.stage = Stage::Resume;
                let resume = ResumeSessionRequest::new(id, self.dir.clone());
                self.connection.request(AGENT.session_resume, resume);
            }
            None => self.load_session(),
        }
        Ok(())
    }

    fn load_session(&mut self) {
        let Some(id) = self.session_id().filter(|_| self.can_load) else {
            return self.create_session();
        };
        self.stage = Stage::Load;
        self.connection.request(AGENT.session_load, LoadSessionRequest::new(id, self.dir.clone()));
    }

    fn create_session(&mut self) {
        (self.stage, self.session) = (Stage::Create, None);
        self.connection.request(AGENT.session_new, NewSessionRequest::new(self.dir.clone()));
    }

    /// Chooses among what the response that opened the session offers.
    fn configure(&mut self, opened: &Value, log: &mut Transcript) {
        let Some(id) = self.session_id() else { return };
        let offers: LoadSessionResponse = parse(opened).unwrap_or_default();
        if let Some(modes) = offers.modes.filter(|_| self.request.read_only) {
            let is_offered =
                |name: &&str| modes.available_modes.iter().any(|it| *it.id.0 == **name);
            let careful = CAREFUL_MODES.into_iter().find(is_offered);
            if let Some(mode) = careful.filter(|mode| **mode != *modes.current_mode_id.0) {
                let set = SetSessionModeRequest::new(id.clone(), mode);
                self.settings.push_back((AGENT.session_set_mode, json!(set)));
            }
        }
        if let Some(model) = self.agent.model() {
            let mut options = offers.config_options.into_iter().flatten();
            let option = options.find(|it| it.category == Some(SessionConfigOptionCategory::Model));
            if let Some(option) = option {
                let model = SessionConfigValueId::new(model);
                let set = SetSessionConfigOptionRequest::new(id, option.id, model);
                self.settings.push_back((AGENT.session_set_config_option, json!(set)));
            } else if opened["models"].is_object() {
                // Gemini CLI has only this method, which the protocol has since dropped.
                let set = json!({"sessionId": id, "modelId": model});
                self.settings.push_back(("session/set_model", set));
            } else {
                log.write(&format!("pmb: the agent offers no way to choose the model {model}"));
            }
        }
        self.send_next();
    }

    /// Sends the next setting, or else the brief.
    fn send_next(&mut self) {
        if let Some((method, params)) = self.settings.pop_front() {
            self.stage = Stage::Configure;
            self.connection.request(method, params);
        } else if let Some(session) = &self.session {
            (self.stage, self.earlier_cost) = (Stage::Prompt, session.cost);
            let prompt = PromptRequest::new(session.id.clone(), vec![self.request.brief.into()]);
            self.connection.request(AGENT.session_prompt, prompt);
        }
    }

    fn read_update(&mut self, params: &Value, progress: &mut Progress, log: &mut Transcript) {
        let Ok(SessionNotification { session_id, update, .. }) = parse(params) else { return };
        let Some(session) = self.session.as_mut().filter(|it| it.id == session_id) else { return };
        // Before the prompt, a loaded session replays its past.
        let is_past = !matches!(self.stage, Stage::Prompt | Stage::Cancelled | Stage::Done);
        match update {
            SessionUpdate::UsageUpdate(usage) => {
                let dollars = usage.cost.filter(|cost| cost.currency.eq_ignore_ascii_case("USD"));
                let Some(dollars) = dollars else { return };
                session.cost = dollars.amount;
                if is_past {
                    return;
                }
                // An agent may count from 0 in each process.
                if session.cost < self.earlier_cost {
                    self.earlier_cost = 0.0;
                }
                progress.meter.total_cost(Some(session.cost - self.earlier_cost));
            }
            _ if is_past || self.stage == Stage::Done => {}
            update => self.turn.read(update, progress, log),
        }
    }

    fn answer(
        &mut self,
        method: &str,
        params: &Value,
        progress: &mut Progress,
        log: &mut Transcript,
    ) -> Result<RequestPermissionResponse, Error> {
        if method != CLIENT.session_request_permission {
            return Err(Error::method_not_found());
        }
        let asked: RequestPermissionRequest = parse(params).map_err(|_| Error::invalid_params())?;
        Ok(RequestPermissionResponse::new(match self.stage {
            Stage::Prompt => self.turn.decide(asked, self.request.read_only, progress, log),
            _ => RequestPermissionOutcome::Cancelled,
        }))
    }

    fn session_id(&self) -> Option<SessionId> {
        self.session.as_ref().map(|session| session.id.clone())
    }
}

impl Dialect for Client<'_> {
    fn read_line(&mut self, line: &str, progress: &mut Progress, log: &mut Transcript) -> Flow {
        match self.connection.read(text::without_bom(line)) {
            None => log.write(line),
            Some(Incoming::Notification { method, params }) if method == CLIENT.session_update => {
                self.read_update(&params, progress, log);
            }
            Some(Incoming::Notification { .. }) => {}
            Some(Incoming::Request { id, method, params }) => {
                let result = self.answer(&method, &params, progress, log);
                self.connection.respond(id, result);
            }
            Some(Incoming::Response(response)) => {
                self.turn.flush(log);
                if let Err(failure) = self.advance(response, progress, log) {
                    log.write(&mishap(&failure.to_string()).unwrap_or_default());
                    (self.stage, progress.result) = (Stage::Done, Some(Err(failure)));
                }
            }
        }
        if self.stage == Stage::Done { Flow::ResultIn } else { Flow::Continue }
    }

    fn tick(&mut self, _: &mut Progress, log: &mut Transcript) {
        self.turn.flush_after_a_pause(log);
    }

    /// The end of its input tells the agent to exit.
    fn say(&mut self) -> Option<Vec<u8>> {
        let unsent = self.connection.take_unsent();
        let may_be_saving = self.succeeded.is_some_and(|time| time.elapsed() < TIME_TO_SAVE);
        (self.stage != Stage::Done || may_be_saving || !unsent.is_empty()).then_some(unsent)
    }

    fn ask_to_stop(&mut self) -> bool {
        let Some(id) = self.session_id().filter(|_| self.stage == Stage::Prompt) else {
            return false;
        };
        self.connection.notify(AGENT.session_cancel, CancelNotification::new(id));
        self.stage = Stage::Cancelled;
        true
    }

    fn finish(&mut self, _: &mut Progress, log: &mut Transcript) -> Option<Session> {
        self.turn.flush(log);
        // What broke off may have broken the session, as a context that is too long does.
        self.session.take().filter(|_| self.succeeded.is_some())
    }
}

fn parse<T: DeserializeOwned>(value: &Value) -> Result<T, Failure> {
    T::deserialize(value)
        .map_err(|cause| Failure::crashed(&format!("its response is not valid ACP: {cause}")))
}

fn count_tokens(response: &Value, progress: &mut Progress) {
    if let Some(tokens) = turn::tokens(&response["usage"]) {
        progress.meter.total_tokens(tokens);
    }
}

fn end_turn(reason: StopReason, progress: &mut Progress) -> Result<(), Failure> {
    match reason {
        StopReason::EndTurn if !progress.answered => Err(Failure::crashed("its turn was empty")),
        StopReason::EndTurn => {
            progress.result = Some(Ok(()));
            Ok(())
        }
        StopReason::MaxTokens | StopReason::MaxTurnRequests => {
            progress.works();
            Err(Failure::MaxTurns)
        }
        StopReason::Refusal => {
            progress.works();
            Err(Failure::crashed("the model refused the task"))
        }
        _ => Err(Failure::crashed("it cancelled its own turn")),
    }
}

/// Reads an error response. The protocol has a code only for a missing login.
fn failure_in(error: &Value, progress: &mut Progress) -> Failure {
    let message = error["message"].as_str().unwrap_or_default();
    let said = match &error["data"] {
        Value::Null => message.to_owned(),
        data => format!("{message} {data}"),
    };
    // Some agents pass an error on as the model's text first.
    let text = progress.message.trim();
    if progress.tool_calls == 0 && !text.is_empty() && said.contains(text) {
        progress.answered = false;
    }
    let by_kind = match error["data"]["errorKind"].as_str() {
        Some("authentication_failed") => Some(Failure::Login),
        Some("billing_error") => Some(Failure::NoCredit),
        Some("rate_limit" | "overloaded" | "server_error") => Some(Failure::RateLimit),
        _ => None,
    };
    let code = error["code"].as_i64();
    let needs_login = code == Some(i32::from(ErrorCode::AuthRequired).into());
    by_wording(&said)
        .or(by_kind)
        .or(needs_login.then_some(Failure::Login))
        .or_else(|| by_status(code))
        .unwrap_or_else(|| Failure::crashed(&said))
}
