//! Telling failures apart by a service's status code or its words.

use super::Failure;

const USAGE_LIMIT: [&str; 3] = ["usage limit", "daily quota", "exhausted your"];

const NO_CREDIT: [&str; 7] = [
    "quota exceeded. check your plan",
    "insufficient_quota",
    "credit balance",
    "out of credits",
    "status 402",
    "spend cap",
    "upgrade to plus",
];

const LOGIN: [&str; 7] = [
    "401 unauthorized",
    "api key not valid",
    "api key expired",
    "invalid x-api-key",
    "unauthenticated",
    "not logged in",
    "sign in again",
];

const RATE_LIMIT: [&str; 10] = [
    "too many requests",
    "rate limit",
    "has been exhausted",
    "resource_exhausted",
    "exceeded your current quota",
    "overloaded",
    "at capacity",
    "high demand",
    "service unavailable",
    "bad gateway",
];

const NO_NETWORK: [&str; 12] = [
    "waiting for network",
    "stream disconnected",
    "error sending request",
    "fetch failed",
    "connection error",
    "connection refused",
    "unable to connect",
    "cannot connect to api",
    "econnrefused",
    "econnreset",
    "enotfound",
    "eai_again",
];

/// For an HTTP status.
pub(super) fn by_status(status: Option<i64>) -> Option<Failure> {
    match status? {
        401 => Some(Failure::Login),
        402 => Some(Failure::NoCredit),
        429 | 500 | 502..=504 | 529 => Some(Failure::RateLimit),
        _ => None,
    }
}

/// For the message of an error event. Some CLIs give nothing else.
pub(super) fn by_wording(message: &str) -> Option<Failure> {
    let lower = message.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    if says(&USAGE_LIMIT) {
        Some(Failure::UsageLimit { resets_at: None })
    } else if says(&NO_CREDIT) {
        Some(Failure::NoCredit)
    } else if says(&LOGIN) {
        Some(Failure::Login)
    } else if says(&RATE_LIMIT) {
        Some(Failure::RateLimit)
    } else if says(&NO_NETWORK) {
        Some(Failure::unreachable(message))
    } else {
        None
    }
}

pub(super) fn failure_in(message: &str) -> Failure {
    by_wording(message).unwrap_or_else(|| Failure::crashed(message))
}
