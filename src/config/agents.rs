//! The settings of one agent.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Confine, one_or_many};

/// An agent: a `preset`, a `command`, or a program that speaks `acp`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AgentConfig {
    /// A program and its arguments. With `preset`, it replaces the preset's program.
    #[serde(deserialize_with = "one_or_many")]
    pub command: Vec<String>,
    /// claude, codex, gemini or opencode.
    pub preset: Option<String>,
    /// A program that speaks the Agent Client Protocol, and its arguments.
    #[serde(deserialize_with = "one_or_many")]
    pub acp: Vec<String>,
    pub model: Option<String>,
    /// Further arguments, after pmb's own.
    #[serde(deserialize_with = "one_or_many")]
    pub args: Vec<String>,
    /// Commands that the agent may run besides the task's checks, where it has no sandbox.
    #[serde(deserialize_with = "one_or_many")]
    pub allow: Vec<String>,
    pub access: Access,
    /// `on`, `off`, or what this agent may touch besides. Default: on, but for a custom command.
    pub confine: Option<Confine>,
    /// US dollars for a million tokens, where the agent reports no cost: `{input, output, cached}`, or one number.
    #[schemars(with = "Option<PriceForms>")]
    pub price: Option<Price>,
    /// Who pays for this agent. Default: the top-level `billing`.
    pub billing: Option<Billing>,
}

/// How much of the machine an agent may touch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// The vendor's safest mode that can edit and test.
    #[default]
    Safe,
    /// No list of commands, and none of the vendor's sandbox.
    Full,
}

/// Who pays when a CLI has both a subscription and an API key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Billing {
    /// The key is kept from the agent.
    #[serde(alias = "Subscription")]
    Subscription,
    /// The key in the environment.
    #[serde(alias = "API", alias = "key", alias = "api_key", alias = "api-key")]
    Api,
}

/// US dollars for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// For input that is read from the service's cache.
    pub cached: f64,
}

impl Default for Price {
    /// Chosen to be too high rather than too low.
    fn default() -> Self {
        Self { input: 10.0, output: 50.0, cached: 1.0 }
    }
}

/// How a price is written.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
enum PriceForms {
    Each { input: Dollars, output: Dollars, cached: Option<Dollars> },
    Flat(Dollars),
}

/// An amount, such as 2.5 or `$2.50`.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Dollars {
    Number(f64),
    Text(String),
}

impl Dollars {
    fn amount(&self) -> Option<f64> {
        let amount = match self {
            Self::Number(amount) => *amount,
            Self::Text(text) => text.trim().trim_start_matches('$').parse().ok()?,
        };
        (amount.is_finite() && amount >= 0.0).then_some(amount)
    }
}

impl PriceForms {
    fn price(&self) -> Option<Price> {
        let (input, output, cached) = match self {
            Self::Each { input, output, cached } => {
                (input, output, cached.as_ref().unwrap_or(input))
            }
            Self::Flat(all) => (all, all, all),
        };
        Some(Price { input: input.amount()?, output: output.amount()?, cached: cached.amount()? })
    }
}

impl TryFrom<Value> for Price {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let price = PriceForms::deserialize(value).ok().and_then(|forms| forms.price());
        price.ok_or("`price` must be dollars for a million tokens, such as {input: 3, output: 15, cached: 0.3}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    #[test]
    fn a_price_is_read_or_refused() {
        let read = |price: &str| {
            let config = Config::parse(&format!("agents:\n  a:\n    price: {price}"));
            config.map(|config| config.agents["a"].price.unwrap())
        };
        let price = |input, output, cached| Ok(Price { input, output, cached });
        assert_eq!(read("{input: 3, output: $15, cached: '0.3'}"), price(3.0, 15.0, 0.3));
        assert_eq!(read("{input: 3, output: 15}"), price(3.0, 15.0, 3.0));
        assert_eq!(read("0"), price(0.0, 0.0, 0.0));
        for slip in ["{input: 3}", "{input: 3, output: 1, cache: 1}", "-1", "NaN", "cheap"] {
            let error = read(slip).unwrap_err();
            assert!(error.code == "bad-config" && error.message.contains("million"), "{error}");
        }
    }
}
