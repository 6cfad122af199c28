//! Templates: built into the binary from `templates/`, and overridden file by file in `.pm/templates/`.

use minijinja::{Environment, UndefinedBehavior, syntax::SyntaxConfig, value::Serde};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::markdown::front::Front;
use crate::tree::{Tree, shown};
use crate::{markdown, text, yaml};

/// The most steps that one template may take, so that a loop in it cannot hang a command.
const MAX_STEPS: u64 = 5_000_000;

/// A template's file name and its built-in text.
#[derive(Debug, Clone, Copy)]
pub struct Template {
    pub name: &'static str,
    pub source: &'static str,
}

/// The [`Template`] in `templates/NAME`.
#[macro_export]
macro_rules! template {
    ($name:literal) => {
        $crate::template::Template {
            name: $name,
            source: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/templates/", $name)),
        }
    };
}

impl Template {
    /// Fills in the board's own version of this template, or else the built-in one.
    pub fn render(&self, board: &dyn Tree, values: impl Serialize) -> Result<String> {
        match overriding(board, self.name, &values)? {
            Some(rendered) => Ok(rendered),
            None => render(self.name, self.source, values),
        }
    }

    /// As [`Template::render`], for a file of the board. A built-in one comes out as prettier would leave it.
    pub fn render_item(&self, board: &dyn Tree, values: impl Serialize) -> Result<String> {
        if let Some(rendered) = overriding(board, self.name, &values)? {
            return Ok(rendered);
        }
        let rendered = render(self.name, self.source, values)?;
        let body = Front::parse(&rendered).ok().flatten().map_or(0, |front| front.body);
        let (front, body) = (&rendered[..body], markdown::tidy(&rendered[body..]));
        Ok(if body.is_empty() { front.to_owned() } else { markdown::append_block(front, &body) })
    }
}

/// Fills in `.pm/templates/NAME`, if the board has it.
pub fn overriding(board: &dyn Tree, name: &str, values: impl Serialize) -> Result<Option<String>> {
    own(board, name)?
        .map(|source| render(&shown(&format!("templates/{name}")), &source, values))
        .transpose()
}

/// The text of `.pm/templates/NAME`, if the board has it.
pub fn own(board: &dyn Tree, name: &str) -> Result<Option<String>> {
    Ok(board
        .text(&format!("templates/{name}"))?
        .map(|source| text::without_bom(&source).replace("\r\n", "\n")))
}

/// Fills in a template. Its filters keep values text: `yaml`, and for Markdown `line`, `code`, `block`, `bullet`, `quote`, `fence` and `verbatim`.
pub fn render(name: &str, source: &str, values: impl Serialize) -> Result<String> {
    let bad = |cause| {
        Error::input("bad-template", cause)
            .hint("correct the template; docs/format.md lists its values")
    };
    let mut environment = Environment::new();
    environment.set_fuel(Some(MAX_STEPS));
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_auto_escape_callback(|_| minijinja::AutoEscape::None);
    environment.set_syntax(
        SyntaxConfig::builder()
            .trim_blocks(true)
            .keep_trailing_newline(true)
            .build()
            .map_err(bad)?,
    );
    environment.add_filter("yaml", |value: &str| yaml::scalar(value, false));
    environment.add_filter("line", |value: &str| markdown::escape(&text::one_line(value)));
    environment.add_filter("code", |value: &str| markdown::code(value));
    environment.add_filter("block", |value: &str| markdown::contained(value));
    environment.add_filter("bullet", |value: &str| markdown::bullet(value));
    environment.add_filter("quote", |value: &str| markdown::quoted(value));
    environment.add_filter("fence", |value: &str| markdown::fenced(value));
    environment.add_filter("verbatim", |block: &str| markdown::verbatim(block));
    environment.render_named_str(name, source, Serde(values)).map_err(bad)
}
