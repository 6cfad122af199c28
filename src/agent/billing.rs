//! Who pays for an agent's runs.

use std::fmt::{self, Display};

use super::{Agent, Protocol};
use crate::config::Billing;
use crate::error::{Error, Result};
use crate::process::Environment;

/// Its text follows "paid by".
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Payer {
    Subscription,
    /// The API key in this variable.
    Key(&'static str),
    /// Whatever account the agent's own settings name.
    Unknown,
}

impl Display for Payer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Subscription => f.write_str("your subscription"),
            Self::Key(variable) => write!(f, "the API key in {variable}"),
            Self::Unknown => f.write_str("the account in its own settings"),
        }
    }
}

/// How a CLI can be paid for on this machine.
#[derive(Debug)]
pub(super) struct Account {
    pub has_subscription: bool,
    /// The variables whose key it would use before a subscription, in its own order.
    pub keys: &'static [&'static str],
}

impl Agent {
    /// Who pays. It is an error if a key would override a subscription and `billing` does not say which is meant.
    pub fn payer(&self) -> Result<Payer> {
        self.payer_in(&Environment::default())
    }

    /// [`Self::payer`] as a line for the start of a run. Nothing for a custom command, which may cost nothing.
    pub fn says_who_pays(&self) -> Result<Option<String>> {
        let line = format!("{} is paid by {}", self.name, self.payer()?);
        Ok((!matches!(self.protocol, Protocol::Command)).then_some(line))
    }

    pub(super) fn payer_in(&self, environment: &Environment) -> Result<Payer> {
        let Some(account) = self.account(environment) else { return Ok(Payer::Unknown) };
        let key = account.keys.iter().copied().find(|name| is_set(environment, name));
        let name = &self.name;
        match (self.settings.billing, account.has_subscription, key) {
            (Some(Billing::Subscription), ..) | (None, true, None) => Ok(Payer::Subscription),
            (Some(Billing::Api), _, Some(key)) | (None, false, Some(key)) => Ok(Payer::Key(key)),
            (_, false, None) => Ok(Payer::Unknown),
            (None, true, Some(key)) => Err(Error::input(
                "billing-unclear",
                format!("{name} is logged in to a subscription, but the key in {key} would be charged instead"),
            )
            .hint("set `billing: subscription` or `billing: api` in .pm/config.yaml or your own pmb/config.yaml")),
            (Some(Billing::Api), true, None) => Err(Error::input(
                "billing-unclear",
                format!("`billing` is `api`, but {name} would use its subscription"),
            )
            .hint(match account.keys.last() {
                Some(key) => format!("set {key}, or `billing: subscription`"),
                None => "choose an API key in its own settings, or set `billing: subscription`".into(),
            })),
        }
    }

    /// The variables that the agent must not get.
    pub(super) fn withheld_keys(&self, environment: &Environment) -> &'static [&'static str] {
        match (self.settings.billing, self.account(environment)) {
            (Some(Billing::Subscription), Some(account)) => account.keys,
            _ => &[],
        }
    }

    fn account(&self, environment: &Environment) -> Option<Account> {
        (self.preset()?.account)(environment)
    }
}

pub(super) fn is_set(environment: &Environment, name: &str) -> bool {
    environment.get(name).is_some_and(|value| !value.is_empty())
}
