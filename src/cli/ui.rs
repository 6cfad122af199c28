//! All that the command line prints. Results go to stdout and progress to stderr; a closed pipe ends quietly.

use std::fmt::{Display, Write as _};
use std::io::Write;
use std::path::Path;

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::board::Status;
use crate::error::{Error, Exit, Result};
use crate::project::Project;
use crate::text::printable;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
/// For ids and commands.
pub const NAME: Style = AnsiColor::Cyan.on_default();

pub fn style_of(status: Status) -> Style {
    match status {
        Status::Todo => PLAIN,
        Status::InProgress => WARN,
        Status::Blocked | Status::Broken => BAD,
        Status::Done => GOOD,
        Status::Dropped => DIM,
    }
}

/// Text for a terminal. Whatever goes in loses its control characters, so only pmb's own styles reach the screen.
#[derive(Default)]
pub struct Text(String);

impl Text {
    pub fn styled(&mut self, style: Style, value: impl Display) -> &mut Self {
        let _ = write!(self.0, "{style}{}{style:#}", printable(&value.to_string()));
        self
    }

    pub fn plain(&mut self, value: impl Display) -> &mut Self {
        self.styled(PLAIN, value)
    }

    /// A column `width` cells wide, and the gap after it.
    pub fn cell(&mut self, style: Style, value: impl Display, width: usize) -> &mut Self {
        let value = value.to_string();
        self.styled(style, &value).plain(" ".repeat(width.saturating_sub(value.width()) + 2))
    }

    /// Adds a last piece and ends the line.
    pub fn line(&mut self, value: impl Display) -> &mut Self {
        self.plain(value).end()
    }

    pub fn end(&mut self) -> &mut Self {
        self.0.push('\n');
        self
    }

    /// Text that a library has styled from input that was already made printable.
    pub fn rendered(&mut self, styled: &str) -> &mut Self {
        self.0.push_str(styled);
        self
    }
}

pub struct Ui {
    pub json: bool,
}

impl Ui {
    pub fn project(&self) -> Result<Project> {
        Project::discover(Path::new("."))
    }

    /// Prints a result: as one line of JSON, or as `draw` has it.
    pub fn show<T: Serialize>(&self, value: &T, draw: impl FnOnce(&mut Text, &T)) -> Result<Exit> {
        let mut text = Text::default();
        let written = if self.json {
            std::io::stdout().lock().write_all(json_line(value).as_bytes())
        } else {
            draw(&mut text, value);
            write(
                anstream::AutoStream::choice(&std::io::stdout()),
                &mut std::io::stdout().lock(),
                &text,
            )
        };
        match written {
            Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => {
                Err(Error::io("write", "the output", &cause))
            }
            _ => Ok(Exit::Success),
        }
    }

    /// Prints progress or a remark.
    pub fn say(&self, draw: impl FnOnce(&mut Text) -> &mut Text) {
        let _ = write(
            anstream::AutoStream::choice(&std::io::stderr()),
            &mut std::io::stderr().lock(),
            draw(&mut Text::default()),
        );
    }

    pub fn warn(&self, warning: impl Display) {
        self.say(|text| text.styled(WARN.bold(), "warning").plain(": ").line(warning));
    }

    pub fn fail(&self, error: &Error) -> Exit {
        if self.json {
            let _ = self.show(&serde_json::json!({ "error": error }), |_, _| {});
        } else {
            self.say(|text| {
                text.styled(BAD.bold(), format!("error[{}]", error.code))
                    .plain(": ")
                    .line(&error.message);
                error
                    .hint
                    .iter()
                    .fold(text, |text, hint| text.styled(BOLD, "hint").plain(": ").line(hint))
            });
        }
        error.exit
    }
}

/// One write, so that lines from several threads or processes do not mix.
fn write(
    colour: anstream::ColorChoice,
    stream: &mut impl Write,
    text: &Text,
) -> std::io::Result<()> {
    if colour == anstream::ColorChoice::Never {
        return stream
            .write_all(anstream::adapter::strip_str(&text.0).collect::<String>().as_bytes());
    }
    stream.write_all(text.0.as_bytes())
}

/// JSON leaves some control characters bare that a terminal obeys, so those are escaped too.
fn json_line(value: &impl Serialize) -> String {
    let mut line = serde_json::to_string(value).unwrap_or_default();
    if memchr::memchr2(0x7f, 0xc2, line.as_bytes()).is_some() {
        line = line
            .chars()
            .map(
                |c| if c.is_control() { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() },
            )
            .collect();
    }
    line + "\n"
}
