//! GitHub's GraphQL API, for the few things that its REST API cannot do.

use serde_json::{Value, json};

use super::{Client, Method};
use crate::error::{Error, Result};
use crate::text;

impl Client {
    /// The answer's `data`, or `None` from a server that has no GraphQL. Errors come with status 200.
    /// `purpose` completes "GitHub would not …".
    pub fn graphql(&self, purpose: &str, query: &str, variables: &Value) -> Result<Option<Value>> {
        let url = format!("{}/graphql", self.access.api.trim_end_matches("/v3"));
        let request = json!({"query": query, "variables": variables});
        let reply = self.send(&Method::POST, &url, Some(&request))?;
        if reply.is_missing() {
            return Ok(None);
        }
        let mut answer: Value = reply.json()?;
        let Some(errors) = answer["errors"].as_array().filter(|errors| !errors.is_empty()) else {
            return Ok(answer.get_mut("data").map(Value::take).or(Some(Value::Null)));
        };
        let said: Vec<&str> = errors.iter().filter_map(|error| error["message"].as_str()).collect();
        let said = text::shorten(&text::one_line(&self.scrub(&said.join("; "))), 300);
        let message = format!("GitHub would not {purpose}: {said}");
        let has = |kind: &str| errors.iter().any(|error| error["type"] == kind);
        Err(if has("FORBIDDEN") || has("INSUFFICIENT_SCOPES") {
            Error::input("github-permission", message).hint(
                "give the token the permissions \"Pull requests: write\" and \"Contents: write\"",
            )
        } else if has("RATE_LIMITED") || has("RATE_LIMIT") {
            Error::busy("github-limit", message).hint("run the same command again later")
        } else {
            Error::refused("github-refused", message)
                .hint("mend what GitHub names, and run the same command again")
        })
    }
}
