//! Values that people write in more than one way.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::{text, typed};

/// A length of time above zero, such as `45m` or `1.5h`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Span(pub Duration);

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let duration = text::parse_duration(&source).filter(|duration| !duration.is_zero());
        duration
            .map(Self)
            .ok_or_else(|| format!("`{source}` is not a length of time, such as 30s, 45m or 2h"))
    }
}

/// A length of time, or `0` or `off` for none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "serde_json::Value")]
#[schemars(with = "String")]
pub struct Allowance(pub Duration);

impl TryFrom<serde_json::Value> for Allowance {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        let source = value.as_str().map_or_else(|| value.to_string(), str::to_lowercase);
        if ["0", "off", "false", "never"].contains(&source.as_str()) {
            return Ok(Self(Duration::ZERO));
        }
        let duration = text::parse_duration(&source).map(Self);
        duration.ok_or_else(|| {
            format!("`{source}` is not a length of time, such as 30s or 2m, or `off`")
        })
    }
}

/// A number of bytes, such as `50MB`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Size(pub u64);

impl TryFrom<String> for Size {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        text::parse_bytes(&source)
            .map(Self)
            .ok_or_else(|| format!("`{source}` is not a size, such as 500kB or 50MB"))
    }
}

/// A gate or a setup command.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Step {
    /// A shell command.
    pub run: String,
    /// Where it runs, relative to the project folder.
    pub dir: Option<String>,
    /// If not empty, it runs only when such paths changed.
    pub when: Vec<String>,
}

impl Step {
    pub fn new(run: impl Into<String>) -> Self {
        Self { run: run.into(), ..Self::default() }
    }
}

/// A command with its folder and the paths that call for it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct LongStep {
    run: String,
    dir: Option<String>,
    #[serde(default, deserialize_with = "globs")]
    when: Vec<String>,
}

impl JsonSchema for Step {
    fn schema_name() -> Cow<'static, str> {
        "Step".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [{"type": "string"}, generator.subschema_for::<LongStep>()]})
    }
}

impl<'de> Deserialize<'de> for Step {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Forms;
        impl<'de> Visitor<'de> for Forms {
            type Value = Step;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a command, or {run, dir, when}")
            }

            fn visit_str<E: de::Error>(self, run: &str) -> Result<Step, E> {
                Ok(Step::new(typed::command(run)))
            }

            // `true` and `false` are commands too.
            fn visit_bool<E: de::Error>(self, run: bool) -> Result<Step, E> {
                Ok(Step::new(run.to_string()))
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Step, A::Error> {
                let LongStep { run, dir, when } =
                    LongStep::deserialize(MapAccessDeserializer::new(map))?;
                Ok(Step { run: typed::command(&run), dir, when })
            }
        }
        deserializer.deserialize_any(Forms)
    }
}

/// Reads a list of globs, of which one value may hold several.
pub fn globs<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let values: Vec<String> = one_or_many(deserializer)?;
    Ok(values.iter().flat_map(|value| typed::globs(value)).collect())
}

/// Reads a list of shell commands.
pub fn commands<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let values: Vec<String> = one_or_many(deserializer)?;
    Ok(values.iter().map(|value| typed::command(value)).collect())
}

/// Reads a list, and takes a lone value as a list of one.
pub fn one_or_many<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    struct Forms<T>(PhantomData<T>);
    impl<'de, T: Deserialize<'de>> Visitor<'de> for Forms<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a list")
        }

        fn visit_unit<E: de::Error>(self) -> Result<Vec<T>, E> {
            Ok(Vec::new())
        }

        fn visit_str<E: de::Error>(self, value: &str) -> Result<Vec<T>, E> {
            Ok(vec![T::deserialize(value.into_deserializer())?])
        }

        fn visit_bool<E: de::Error>(self, value: bool) -> Result<Vec<T>, E> {
            self.visit_str(&value.to_string())
        }

        fn visit_u64<E: de::Error>(self, value: u64) -> Result<Vec<T>, E> {
            self.visit_str(&value.to_string())
        }

        fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Vec<T>, A::Error> {
            Ok(vec![T::deserialize(MapAccessDeserializer::new(map))?])
        }

        fn visit_seq<A: SeqAccess<'de>>(self, values: A) -> Result<Vec<T>, A::Error> {
            Vec::deserialize(SeqAccessDeserializer::new(values))
        }
    }
    deserializer.deserialize_any(Forms(PhantomData))
}
