//! What an implementer and a reviewer answer. Reading forgives the form, and never guesses an outcome.

use schemars::JsonSchema;
use serde::de::{DeserializeOwned, Error, IntoDeserializer};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use super::answer::snake_case;

/// An implementer's report. It is a claim: pmb runs the checks itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(expecting = "an object with `outcome`, `summary` and `evidence`")]
pub struct Report {
    #[serde(deserialize_with = "word")]
    pub outcome: Outcome,
    /// What was done, or what stands in the way.
    #[serde(deserialize_with = "prose")]
    pub summary: String,
    /// The commands that were run, and their results.
    #[serde(deserialize_with = "lines")]
    pub evidence: Vec<String>,
    /// False if the task rests on something that is not so.
    #[serde(default = "yes", deserialize_with = "true_unless_denied")]
    pub premise_still_valid: bool,
    /// What is left after a `partial` outcome.
    #[serde(default, deserialize_with = "optional")]
    pub remaining: Option<String>,
    /// The result of a research task.
    #[serde(default, deserialize_with = "optional")]
    pub deliverable: Option<String>,
    /// Calls that the agent made itself.
    #[serde(default, deserialize_with = "lines")]
    pub decisions: Vec<String>,
    /// The test that covers each criterion.
    #[serde(default, deserialize_with = "citations")]
    pub tests: Vec<Test>,
    /// True if the task asks only for tests, so that its checks pass with no change to the code.
    #[serde(default, deserialize_with = "false_unless_affirmed")]
    pub tests_only: bool,
    /// Tests that the agent may not edit and holds to be wrong.
    #[serde(default, deserialize_with = "lines")]
    pub test_disputes: Vec<String>,
    #[serde(default, deserialize_with = "objects")]
    pub open_questions: Vec<Question>,
    /// Things noticed outside the task.
    #[serde(default, deserialize_with = "objects")]
    pub findings: Vec<Finding>,
    /// Work that the milestone turned out to need.
    #[serde(default, deserialize_with = "objects")]
    pub new_tasks: Vec<NewTask>,
    /// Paths outside the task's scope that it has to change.
    #[serde(default, deserialize_with = "lines")]
    pub more_scope: Vec<String>,
}

impl Report {
    /// What a script that exited with 0 would say.
    pub fn done(summary: String) -> Self {
        Self {
            outcome: Outcome::Done,
            summary,
            evidence: Vec::new(),
            premise_still_valid: true,
            remaining: None,
            deliverable: None,
            decisions: Vec::new(),
            tests: Vec::new(),
            tests_only: false,
            test_disputes: Vec::new(),
            open_questions: Vec::new(),
            findings: Vec::new(),
            new_tasks: Vec::new(),
            more_scope: Vec::new(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Done,
    Partial,
    Blocked,
    NeedsDecision,
}

/// The test for one criterion.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Test {
    /// Such as `AC1`.
    pub criterion: String,
    /// Such as `tests/test_upload.py::test_retries`.
    pub test: String,
}

/// A decision for a person.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Question {
    #[serde(deserialize_with = "prose")]
    pub question: String,
    /// What the reader must know in order to decide.
    #[serde(default, deserialize_with = "optional")]
    pub background: Option<String>,
    #[serde(default, deserialize_with = "objects")]
    pub options: Vec<Choice>,
    #[serde(default, deserialize_with = "optional")]
    pub recommendation: Option<String>,
}

/// One answer to a question, weighed on four axes. A string stands for its `option`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Choice {
    #[serde(deserialize_with = "prose")]
    pub option: String,
    /// Whether it meets a real need.
    #[serde(default, deserialize_with = "optional")]
    pub need: Option<String>,
    /// How sound it is in the long term. This weighs most.
    #[serde(default, deserialize_with = "optional")]
    pub soundness: Option<String>,
    /// How hard it makes mistakes.
    #[serde(default, deserialize_with = "optional")]
    pub mistakes: Option<String>,
    /// Whether it keeps to the task's scope.
    #[serde(default, deserialize_with = "optional")]
    pub scope: Option<String>,
}

/// Something noticed. A string stands for its `title`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    #[serde(deserialize_with = "prose")]
    pub title: String,
    #[serde(default, deserialize_with = "prose")]
    pub why: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NewTask {
    #[serde(deserialize_with = "prose")]
    pub title: String,
    #[serde(default, deserialize_with = "prose")]
    pub objective: String,
    /// Such as `20m`.
    #[serde(default, deserialize_with = "optional")]
    pub estimate: Option<String>,
}

/// A reviewer's answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(expecting = "an object with `verdict` and `criteria`")]
pub struct Verdict {
    #[serde(deserialize_with = "word")]
    pub verdict: Ruling,
    #[serde(default, deserialize_with = "objects")]
    pub criteria: Vec<Criterion>,
    /// Work without which the milestone is not done.
    #[serde(default, deserialize_with = "objects")]
    pub new_tasks: Vec<NewTask>,
    #[serde(default, deserialize_with = "objects")]
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    Accept,
    Rework,
    Escalate,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Criterion {
    /// Such as `AC1`.
    #[serde(deserialize_with = "prose")]
    pub id: String,
    #[serde(default, deserialize_with = "false_unless_affirmed")]
    pub met: bool,
    #[serde(default, deserialize_with = "prose")]
    pub evidence: String,
}

/// An object that may be given as just its main field.
trait Brief: DeserializeOwned {
    const MAIN: &str;
}

impl Brief for Question {
    const MAIN: &str = "question";
}

impl Brief for Choice {
    const MAIN: &str = "option";
}

impl Brief for Finding {
    const MAIN: &str = "title";
}

impl Brief for NewTask {
    const MAIN: &str = "title";
}

impl Brief for Criterion {
    const MAIN: &str = "id";
}

fn items(value: Value) -> impl Iterator<Item = Value> {
    let values = if let Value::Array(values) = value { values } else { vec![value] };
    values.into_iter().filter(|value| {
        !value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty())
    })
}

fn objects<'de, D: Deserializer<'de>, T: Brief>(deserializer: D) -> Result<Vec<T>, D::Error> {
    let read = |value: Value| {
        T::deserialize(if value.is_object() { value } else { json!({T::MAIN: value}) })
    };
    items(Value::deserialize(deserializer)?)
        .map(|value| read(value).map_err(D::Error::custom))
        .collect()
}

/// Reads a list of `{criterion, test}` or of `"AC1: test"`, or a map from criteria to tests. Agents
/// have used the key for other things, so what is none of those is passed over.
fn citations<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Test>, D::Error> {
    let mut pairs = Vec::new();
    for value in items(Value::deserialize(deserializer)?) {
        match value {
            Value::String(line) => {
                pairs.extend(line.split_once(':').map(|(id, test)| (id.to_owned(), json!(test))))
            }
            Value::Object(fields) => {
                match fields.get("criterion").or(fields.get("id")).and_then(Value::as_str) {
                    Some(id) => pairs.extend(
                        fields
                            .get("test")
                            .or(fields.get("tests"))
                            .map(|test| (id.to_owned(), test.clone())),
                    ),
                    None => pairs.extend(fields),
                }
            }
            _ => {}
        }
    }
    let mut tests = Vec::new();
    for (criterion, named) in pairs {
        let cite = |test: Value| {
            Some(Test {
                criterion: criterion.trim().to_uppercase(),
                test: test.as_str()?.trim().into(),
            })
        };
        tests.extend(items(named).filter_map(cite));
    }
    Ok(tests)
}

fn lines<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let line = |value: Value| {
        value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned())
    };
    Ok(items(Value::deserialize(deserializer)?).map(line).collect())
}

fn prose<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(lines(deserializer)?.join("\n"))
}

fn optional<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Some(prose(deserializer)?).filter(|text| !text.is_empty()))
}

fn word<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<T, D::Error> {
    T::deserialize(snake_case(&prose(deserializer)?).into_deserializer())
}

fn truth<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<bool>, D::Error> {
    match prose(deserializer)?.to_lowercase().as_str() {
        "" => Ok(None),
        "true" | "yes" => Ok(Some(true)),
        "false" | "no" => Ok(Some(false)),
        other => Err(D::Error::custom(format!("expected true or false, not `{other}`"))),
    }
}

fn true_unless_denied<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    Ok(truth(deserializer)?.unwrap_or(true))
}

fn false_unless_affirmed<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    Ok(truth(deserializer)?.unwrap_or(false))
}

fn yes() -> bool {
    true
}

#[cfg(test)]
mod tests {
    use super::super::answer;
    use super::*;

    const DONE: &str =
        r#"{"outcome":"done","summary":"use ```json\n{}\n``` here","evidence":["ok"]}"#;

    #[test]
    fn the_last_block_counts_however_it_is_fenced() {
        let clean: Report = answer(DONE).unwrap();
        assert!(clean.premise_still_valid && clean.summary.ends_with("``` here"));
        for form in [
            format!("```json\n{{\"outcome\":\"blocked\"}}\n```\nThen:\n```json\n{DONE}\n```\nBye."),
            format!("\u{feff}Done: ```JSON\r\n{DONE}\r\n```"),
            format!("  ~~~ json\n{DONE}"),
            format!("```json {DONE}```"),
            format!("```\n{DONE}\n```"),
            format!("{DONE}\nAnything else?"),
            format!("I used {{\" and {{braces}}. My report: {DONE} (é)"),
            format!("```json\n{DONE}\n```\nThe setting is now:\n```json\n{{\"retries\": 3}}\n```"),
            format!("{DONE}\nThe job printed\n```json\n{{\"outcome\": \"success\"}}\n```"),
            format!("```json\n{DONE}\n```\nNot {}", DONE.replace("done", "blocked")),
            format!("```json\n{{\"outcome\": …}}\n```\nis the form, so:\n{DONE}"),
            format!("```json\n{{\"report\": {DONE}}}\n```"),
            format!("[{DONE}]"),
            format!("So: {}", DONE.replace("\\n", "\n").replace("\"]}", "\",],\n}")),
        ] {
            assert_eq!(answer::<Report>(&form).as_ref(), Ok(&clean), "{form}");
        }
    }

    #[test]
    fn loose_forms_are_read() {
        let report: Report = answer(
            r#"{"Outcome":"Needs decision","summary":"s","evidence":"one","premiseStillValid":"false","remaining":null,
            "decisions":null,"extra":1,"findings":["slow",{"title":"t","why":"w"}],
            "open_questions":{"question":"q","options":["a",{"option":"b","soundness":"good"}]}}"#,
        )
        .unwrap();
        assert_eq!((report.outcome, report.premise_still_valid), (Outcome::NeedsDecision, false));
        assert_eq!(
            (&*report.evidence[0], &*report.findings[0].title, report.remaining),
            ("one", "slow", None)
        );
        let options = &report.open_questions[0].options;
        assert_eq!((&*options[0].option, options[1].soundness.as_deref()), ("a", Some("good")));

        let verdict: Verdict =
            answer(r#"{"verdict":"ACCEPT","criteria":[{"id":"AC1","met":true},"AC2"]}"#).unwrap();
        assert_eq!(
            (verdict.verdict, verdict.criteria[0].met, verdict.criteria[1].met),
            (Ruling::Accept, true, false)
        );
    }

    #[test]
    fn tests_are_cited_in_several_forms() {
        let wanted = [Test { criterion: "AC1".into(), test: "a.py::b".into() }];
        let read = |tests: &str| {
            answer::<Report>(&DONE.replace("{\"outcome", &format!("{{\"tests\":{tests},\"outcome")))
                .unwrap()
                .tests
        };
        for form in [
            r#"[{"criterion":"AC1","test":"a.py::b"}]"#,
            r#"{"AC1":["a.py::b"]}"#,
            r#"["AC1: a.py::b"]"#,
        ] {
            assert_eq!(read(form), wanted, "{form}");
        }
        assert_eq!(read("12"), []);
    }

    #[test]
    fn what_is_wrong_is_said() {
        for (message, complaint) in [
            ("", "is empty"),
            ("All done!", "no JSON object with `outcome`"),
            (&format!("```json\n{DONE}\n```\n```json\n{{\"outcome\":\n```"), "not valid JSON"),
            (r#"{"outcome":"done","summary":"s"}"#, "missing field `evidence`"),
            (r#"{"outcome":"done|partial","summary":"s","evidence":[]}"#, "expected one of `done`"),
        ] {
            let error = answer::<Report>(message).unwrap_err();
            assert!(error.contains(complaint), "{error}");
        }
    }

    #[test]
    fn the_schema_requires_the_first_three_fields() {
        assert_eq!(
            schemars::schema_for!(Report).get("required"),
            Some(&json!(["outcome", "summary", "evidence"]))
        );
    }
}
