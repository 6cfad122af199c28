//! What confined commands may touch besides the usual.

use std::borrow::Cow;
use std::fmt;
use std::path::{Path, PathBuf};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::one_or_many;
use crate::error::{IoContext, Result};
use crate::process::confine::Policy;

/// `off`, `on`, or the further places to allow.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Confine {
    Off,
    On(Places),
}

/// Paths that are absolute, start with `~/`, or lead from the project folder.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Places {
    /// Files and folders to write to, and to read. One that is missing is made as a folder.
    #[serde(deserialize_with = "one_or_many")]
    pub write: Vec<String>,
    /// Hidden files and folders to read.
    #[serde(deserialize_with = "one_or_many")]
    pub read: Vec<String>,
    /// Hidden sockets to connect to, such as /var/run/docker.sock.
    #[serde(deserialize_with = "one_or_many")]
    pub sockets: Vec<String>,
}

impl Places {
    /// Relative paths lead from `project`.
    pub fn add_to(&self, policy: &mut Policy, project: &Path) -> Result<()> {
        let located = |path: &String| located(path, project);
        for place in self.write.iter().map(located) {
            // No rule can name what is not there.
            if place.symlink_metadata().is_err() {
                let made = std::fs::create_dir_all(&place).or_cannot("create", &place);
                made.map_err(|error| error.hint("`confine.write` names it"))?;
            }
            policy.write.push(place);
        }
        policy.read.extend(self.read.iter().chain(&self.sockets).map(located));
        Ok(())
    }
}

fn located(path: &str, project: &Path) -> PathBuf {
    let path = Path::new(path.trim());
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(within), Some(home)) => home.join(within),
        _ => project.join(path),
    }
}

impl Confine {
    /// What it allows beyond the default, such as `write ~/.tool`.
    pub fn exceptions(&self) -> Vec<String> {
        let Self::On(places) = self else { return vec!["off".into()] };
        let lists = [("write", &places.write), ("read", &places.read), ("reach", &places.sockets)];
        let mut exceptions = Vec::new();
        for (verb, paths) in lists {
            exceptions.extend(paths.iter().map(|path| format!("{verb} {path}")));
        }
        exceptions
    }
}

impl Default for Confine {
    fn default() -> Self {
        Self::On(Places::default())
    }
}

impl JsonSchema for Confine {
    fn schema_name() -> Cow<'static, str> {
        "Confine".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [{"enum": ["on", "off", true, false]}, generator.subschema_for::<Places>()]})
    }
}

impl<'de> Deserialize<'de> for Confine {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Forms;
        impl<'de> Visitor<'de> for Forms {
            type Value = Confine;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("on, off, or {write, read, sockets}")
            }

            fn visit_bool<E: de::Error>(self, is_on: bool) -> Result<Confine, E> {
                Ok(if is_on { Confine::default() } else { Confine::Off })
            }

            fn visit_str<E: de::Error>(self, word: &str) -> Result<Confine, E> {
                match word.trim().to_lowercase().as_str() {
                    "on" | "yes" | "true" => self.visit_bool(true),
                    "off" | "no" | "false" => self.visit_bool(false),
                    _ => Err(E::invalid_value(de::Unexpected::Str(word), &self)),
                }
            }

            fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<Confine, A::Error> {
                let places = Places::deserialize(de::value::MapAccessDeserializer::new(keys))?;
                let mut paths = places.write.iter().chain(&places.read).chain(&places.sockets);
                match paths.find(|path| path.trim().is_empty() || path.contains(['*', '$'])) {
                    Some(path) => Err(de::Error::custom(format!(
                        "`confine` takes plain paths such as ~/.cache/tool, with no glob or variable, and not `{path}`"
                    ))),
                    None => Ok(Confine::On(places)),
                }
            }
        }
        deserializer.deserialize_any(Forms)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    #[test]
    fn it_is_read_or_refused() {
        let read = |value: &str| Config::parse(&format!("confine: {value}")).map(|it| it.confine);
        for off in ["off", "Off", "false", "'no'"] {
            assert_eq!(read(off), Ok(Confine::Off), "{off}");
        }
        for on in ["", "on", "true", "{}"] {
            assert_eq!(read(on), Ok(Confine::default()), "{on}");
        }
        let places = Places { write: vec!["~/a".into()], ..Places::default() };
        assert_eq!(read("{write: ~/a}"), Ok(Confine::On(places)));
        for slip in ["of", "[~/a]", "{writes: [a]}", "{read: [$HOME/a]}", "{write: ['']}"] {
            assert_eq!(read(slip).unwrap_err().code, "bad-config", "{slip}");
        }
    }
}
