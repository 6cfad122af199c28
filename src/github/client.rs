//! One request at a time, with timeouts, pacing and bounded retries.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;
pub use ureq::http::Method;
use ureq::http::{HeaderMap, Request};
use ureq::tls::TlsConfig;

use super::{Access, Clock, Pace, certificates};
use crate::error::{Error, Result};
use crate::{process, text};

const TRIES: u32 = 4;
/// A limit that lasts longer is reported, not waited for.
const PATIENCE: Duration = Duration::from_secs(5 * 60);
const MAX_REPLY_BYTES: u64 = 64 << 20;

type OnWait = Box<dyn Fn(Duration) + Send + Sync>;

pub struct Client {
    pub access: Access,
    agent: ureq::Agent,
    clock: Arc<dyn Clock>,
    pace: Option<Mutex<Pace>>,
    on_wait: OnWait,
}

/// An answer, good or bad.
pub struct Reply {
    pub status: u16,
    pub body: Value,
    headers: HeaderMap,
    /// Such as `POST /repos/octo/board/issues`.
    request: String,
}

impl Client {
    /// Without a `pace`, writes follow each other at once.
    pub fn new(access: Access, clock: Arc<dyn Clock>, pace: Option<Pace>) -> Self {
        let mut config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .user_agent(concat!("pmb/", env!("CARGO_PKG_VERSION")))
            .timeout_connect(Some(Duration::from_secs(10)))
            .timeout_global(Some(Duration::from_secs(30)));
        if access.api.starts_with("https:") {
            config =
                config.tls_config(TlsConfig::builder().root_certs(certificates::trusted()).build());
        }
        let agent =
            if access.is_loopback { config.proxy(None) } else { config }.build().new_agent();
        Self { access, agent, clock, pace: pace.map(Mutex::new), on_wait: Box::new(|_| {}) }
    }

    /// Tells of each long wait for a rate limit, before it starts.
    pub fn on_wait(self, on_wait: impl Fn(Duration) + Send + Sync + 'static) -> Self {
        Self { on_wait: Box::new(on_wait), ..self }
    }

    /// Sends a request, and follows redirects within the API with the same method.
    pub fn send(&self, method: &Method, url: &str, body: Option<&Value>) -> Result<Reply> {
        let mut reply = self.send_here(method, url, body)?;
        for _ in 0..TRIES {
            let Some(location) = reply.redirect() else { break };
            reply = self.send_here(method, &self.within(location)?, body)?;
        }
        Ok(reply)
    }

    /// The text of a file that the API hands over by a redirect. Its address is signed, so the token stays behind.
    pub(super) fn download(&self, reply: Reply) -> Result<String> {
        let Some(location) = reply.redirect() else { return reply.json() };
        let is_safe = location.starts_with("https://")
            || (self.access.is_loopback && Access::new(location, "").is_ok());
        if !is_safe {
            return Err(Error::refused("github-redirect", "a download is offered without https"));
        }
        let mut response = self.agent.get(location).call().map_err(|cause| self.down(cause))?;
        if !response.status().is_success() {
            return Err(self.down(ureq::Error::StatusCode(response.status().as_u16())));
        }
        let bytes = response.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec();
        Ok(self.scrub(&String::from_utf8_lossy(&bytes.map_err(|cause| self.down(cause))?)))
    }

    /// Follows no redirect. A POST is repeated only after a rate limit, since any other failure may have been a success.
    pub(super) fn send_here(
        &self,
        method: &Method,
        url: &str,
        body: Option<&Value>,
    ) -> Result<Reply> {
        let (url, mut tries) = (self.within(url)?, 0);
        loop {
            tries += 1;
            if process::interrupted() {
                return Err(Error::interrupted());
            }
            if method != Method::GET {
                self.wait_for_turn(method == Method::POST)?;
                if let Some(pace) = &self.pace {
                    pace.lock()
                        .unwrap_or_else(PoisonError::into_inner)
                        .record(self.clock.now(), method == Method::POST);
                }
            }
            let reply = self.exchange(method, &url, body);
            match reply
                .as_ref()
                .ok()
                .and_then(|reply| reply.limit(self.clock.now().as_second(), tries))
            {
                Some(wait) if tries < TRIES && wait <= PATIENCE => self.rest(wait)?,
                Some(wait) => {
                    return Err(Error::busy("github-limit", "GitHub's rate limit is used up")
                        .hint(format!(
                            "run the same command in {}; it goes on from here",
                            text::duration(wait)
                        )));
                }
                None if reply.as_ref().is_ok_and(|reply| reply.status < 500) => return reply,
                None if method == Method::POST || tries == TRIES - 1 => return reply?.ok(),
                None => self.back_off(tries)?,
            }
        }
    }

    /// Waits until a write may go, so that what is read next is still true when it does.
    pub fn wait_for_turn(&self, creates: bool) -> Result<()> {
        let Some(pace) = &self.pace else { return Ok(()) };
        let wait =
            pace.lock().unwrap_or_else(PoisonError::into_inner).wait(self.clock.now(), creates);
        self.rest(wait)
    }

    /// Gives a server that failed time to recover, or to finish what it was asked.
    pub fn back_off(&self, tries: u32) -> Result<()> {
        self.clock.sleep(
            if self.pace.is_some() { Duration::from_secs(2) } else { Duration::from_millis(20) }
                * tries,
        )
    }

    fn rest(&self, wait: Duration) -> Result<()> {
        if wait > Duration::from_secs(5) {
            (self.on_wait)(wait);
        }
        self.clock.sleep(wait)
    }

    /// The whole URL for a path, or for a URL that the server gave, unless it leads elsewhere.
    pub(super) fn within(&self, url: &str) -> Result<String> {
        let origin = &self.access.origin;
        if url.starts_with('/') && !url.starts_with("//") {
            return Ok(format!("{origin}{url}"));
        }
        if url.strip_prefix(origin).is_some_and(|path| path.starts_with('/')) {
            return Ok(url.to_owned());
        }
        let host = text::shorten(&self.scrub(url.split('/').nth(2).unwrap_or_default()), 80);
        Err(Error::refused(
            "github-redirect",
            format!("{origin} sent pmb on to {host}, where the token may not go"),
        )
        .hint("if the API has moved, set GITHUB_API_URL to its new address"))
    }

    fn down(&self, cause: ureq::Error) -> Error {
        let message = self.scrub(&format!("cannot reach {}: {cause}", self.access.origin));
        if message.contains("invalid peer certificate") {
            return Error::input("bad-certificate", message).hint(
                "if your company signs its own certificates, add its authority to the system's store, or name that file in SSL_CERT_FILE",
            );
        }
        Error::busy("github-down", message)
            .hint("check the network, and run the same command again")
    }

    fn exchange(&self, method: &Method, url: &str, body: Option<&Value>) -> Result<Reply> {
        let down = |cause| self.down(cause);
        let request = Request::builder()
            .method(method)
            .uri(url)
            .header("Authorization", format!("Bearer {}", self.access.token))
            .header("Accept", "application/vnd.github+json")
            .header("X-GitHub-Api-Version", "2022-11-28");
        let response = match body {
            Some(body) => {
                (request.header("Content-Type", "application/json").body(body.to_string()))
                    .map(|request| self.agent.run(request))
            }
            None => request.body(()).map(|request| self.agent.run(request)),
        };
        let (head, mut content) =
            response.map_err(|cause| down(cause.into()))?.map_err(down)?.into_parts();
        let bytes = content.with_config().limit(MAX_REPLY_BYTES).read_to_vec().map_err(down)?;
        let mut body: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if !head.status.is_success() {
            let details = body["errors"].as_array().into_iter().flatten().map(|detail| {
                let parts = [detail, &detail["field"], &detail["code"], &detail["message"]];
                parts.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
            });
            let said: Vec<String> =
                body["message"].as_str().map(String::from).into_iter().chain(details).collect();
            body = text::shorten(&text::one_line(&self.scrub(&said.join(": "))), 300).into();
        }
        let path = url
            .strip_prefix(&self.access.origin)
            .and_then(|path| path.split('?').next())
            .unwrap_or_default();
        let request = self.scrub(&format!("{method} {path}"));
        Ok(Reply { status: head.status.as_u16(), body, headers: head.headers, request })
    }

    /// The text without the token, wherever that came from.
    pub fn scrub(&self, said: &str) -> String {
        // A placeholder such as `x` is no secret, and is part of too many words.
        if self.access.token.len() < 8 {
            said.to_owned()
        } else {
            said.replace(&self.access.token, "[redacted]")
        }
    }
}

impl Reply {
    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub(super) fn redirect(&self) -> Option<&str> {
        self.header("location").filter(|_| matches!(self.status, 301 | 302 | 307 | 308))
    }

    pub(super) fn next_page(&self) -> Option<String> {
        let mut links = self.header("link")?.split('<').filter_map(|link| link.split_once('>'));
        links.find(|(_, about)| about.contains("rel=\"next\"")).map(|(url, _)| url.to_owned())
    }

    /// What GitHub said of a failure.
    pub fn complaint(&self) -> &str {
        self.body.as_str().unwrap_or_default()
    }

    /// How long to wait, if this is a rate limit.
    fn limit(&self, now: i64, tries: u32) -> Option<Duration> {
        let number = |name| self.header(name)?.parse::<i64>().ok();
        let until_reset = || {
            number("x-ratelimit-remaining").filter(|left| *left == 0)?;
            Some(number("x-ratelimit-reset")?.saturating_sub(now).saturating_add(1))
        };
        // Only its words tell a secondary limit without headers from a missing permission.
        let unstated = || {
            (self.status == 429 || self.complaint().contains("rate limit")).then_some(30 << tries)
        };
        let seconds = number("retry-after").or_else(until_reset).or_else(unstated)?;
        matches!(self.status, 403 | 429).then(|| Duration::from_secs(seconds.max(1).unsigned_abs()))
    }

    /// Whether the thing asked for is not there, or not any more.
    pub fn is_missing(&self) -> bool {
        matches!(self.status, 404 | 410)
    }

    /// Turns a failure into an error that names the permission it takes.
    pub fn ok(self) -> Result<Self> {
        let said =
            format!("GitHub answered {} to {}: {}", self.status, self.request, self.complaint());
        let said = said.trim_end_matches([':', ' ']);
        let needs = format!("{said}; this takes a token with {}", self.permission());
        Err(match self.status {
            200..300 => return Ok(self),
            401 => Error::input("bad-token", needs).hint("renew GH_TOKEN or GITHUB_TOKEN, or run `gh auth login`"),
            403 if said.contains("Actions is not permitted to create") => Error::input("github-permission", said).hint(
                "turn on \"Allow GitHub Actions to create and approve pull requests\" in the repository's \
                 Settings > Actions > General, or give the workflow the secret PMB_TOKEN",
            ),
            403 => Error::input("github-permission", needs).hint("give the token that permission, or use another"),
            404 => Error::input("github-not-found", needs)
                .hint("check the repository's name; a private one that the token cannot see gives this answer too"),
            410 => Error::input("github-gone", said).hint("if the repository's issues are turned off, turn them on"),
            500.. => Error::busy("github-down", said).hint("run the same command again later"),
            _ => Error::refused("github-refused", said).hint("mend what GitHub names, and run the same command again"),
        })
    }

    fn permission(&self) -> String {
        // An owner or a repository may have a name such as `actions`.
        let route = match self.request.split_once("/repos/") {
            Some((_, path)) => path.splitn(3, '/').nth(2).unwrap_or_default(),
            None => &self.request,
        };
        let within = |part: &str| route.split('/').any(|name| name == part);
        let known = [
            ("merge", "Contents", "write"),
            ("pulls", "Pull requests", "write"),
            ("graphql", "Pull requests", "write"),
            ("actions", "Actions", "read"),
            ("check-runs", "Checks", "read"),
            ("status", "Commit statuses", "read"),
            ("collaborators", "Metadata", "read"),
        ];
        let (_, name, level) =
            known.into_iter().find(|(part, ..)| within(part)).unwrap_or(("", "Issues", "write"));
        let caveat = if name == "Checks" { ", which no fine-grained token can have" } else { "" };
        let stated =
            self.header("x-accepted-github-permissions").map(|stated| format!(" ({stated})"));
        format!("the permission \"{name}: {level}\"{}{caveat}", stated.unwrap_or_default())
    }

    pub fn json<T: DeserializeOwned>(self) -> Result<T> {
        let Self { body, request, .. } = self.ok()?;
        serde_json::from_value(body).map_err(|_| {
            Error::busy(
                "github-reply",
                format!("the answer to {request} is not what GitHub's API gives"),
            )
            .hint("check GITHUB_API_URL, and any proxy on the way")
        })
    }
}
