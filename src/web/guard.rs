//! Who may ask, and what a browser may do with the answer.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};
use sha2::{Digest, Sha256};

use super::site::Site;
use crate::template;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    // With `no-referrer`, a browser would send our own forms with `Origin: null`.
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub async fn guard(request: Request, next: Next) -> Response {
    let mut response = match refusal(request.headers()) {
        Some(why) => (StatusCode::FORBIDDEN, why).into_response(),
        None => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// A site can point its own name at 127.0.0.1, so the name must be ours. The port is free, for SSH tunnels.
fn refusal(headers: &HeaderMap) -> Option<&'static str> {
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let name = host
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(host, |(name, _)| name);
    if !["127.0.0.1", "localhost", "[::1]"].iter().any(|ours| name.eq_ignore_ascii_case(ours)) {
        return Some("pmb serves only 127.0.0.1 and localhost.\n");
    }
    let is_ours = |origin: &HeaderValue| {
        origin.as_bytes().eq_ignore_ascii_case(format!("http://{host}").as_bytes())
    };
    (!headers.get_all(header::ORIGIN).iter().all(is_ours))
        .then_some("pmb takes no requests from other sites.\n")
}

/// Whether a request has `Authorization: Bearer TOKEN`.
///
/// No cookie stands in for that, since a browser would send it to every other port of this machine too.
pub fn has_token(headers: &HeaderMap, token: &str) -> bool {
    let given = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    given.and_then(|given| given.split_once(' ')).is_some_and(|(scheme, given)| {
        scheme.eq_ignore_ascii_case("bearer") && is_token(given, token)
    })
}

/// Lets a request through if it has the token. Any other gets a page whose script asks again, with the token.
pub async fn require_token(
    State(site): State<Arc<Site>>,
    request: Request,
    next: Next,
) -> Response {
    if has_token(request.headers(), &site.token) {
        return next.run(request).await;
    }
    let page = Html(template!("web/locked.html").source);
    // A browser cannot add the header when it opens a page, so for it this is the first step and no refusal.
    if request.headers().get("sec-fetch-mode").is_some_and(|mode| mode == "navigate") {
        return page.into_response();
    }
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], page).into_response()
}

/// Hashes are compared, so that the time taken says nothing of the token.
pub fn is_token(given: &str, token: &str) -> bool {
    Sha256::digest(given.trim()) == Sha256::digest(token)
}
