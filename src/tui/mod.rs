//! `pmb watch`: the board and its running agents, live in the terminal.
//!
//! `app` holds what is shown and answers keys, `draw` paints it, and this file owns the terminal and the events.

mod app;
mod detail;
mod draw;
mod outline;
#[cfg(test)]
mod tests;
mod theme;

use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste, Event};
use ratatui::crossterm::{cursor, execute};

use crate::board::Id;
use crate::error::{Error, Exit, Result};
use crate::process;
use crate::project::Project;
use crate::view::live::{Changes, Watcher};
use app::{App, Request};

/// While clocks are shown, the board is read again this often, since leases fall silent with no file changing.
const REREAD: Duration = Duration::from_secs(60);

enum Message {
    Input(io::Result<Event>),
    Changed(Result<Changes>),
    Stop,
}

/// The terminal in raw mode. Dropping this hands it back, and so does a panic.
struct Screen(DefaultTerminal);

impl Screen {
    fn take() -> Result<Self> {
        let screen = Self(ratatui::try_init().inspect_err(|_| hand_back()).map_err(no_terminal)?);
        // Pasted lines must not be taken for keys.
        execute!(io::stdout(), EnableBracketedPaste).map_err(no_terminal)?;
        Ok(screen)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = self.0.show_cursor();
        hand_back();
    }
}

fn hand_back() {
    let _ = execute!(io::stdout(), DisableBracketedPaste, cursor::Show);
    let _ = ratatui::try_restore();
}

fn no_terminal(cause: impl std::fmt::Display) -> Error {
    Error::input("no-terminal", format!("pmb watch needs a terminal: {cause}"))
        .hint("`pmb status` prints the same once, and `pmb watch --json` at each change")
}

/// Runs until the user quits or a signal comes.
pub fn watch(project: &Project, within: Option<Id>) -> Result<Exit> {
    if !io::stdout().is_terminal() {
        return Err(no_terminal("its output is not one"));
    }
    let watcher = Watcher::new(project)?;
    let mut app = App::new(project.clone(), within)?;
    let (sender, messages) = mpsc::channel();
    let (changes, stops, editing) =
        (sender.clone(), sender.clone(), Arc::new(AtomicBool::new(false)));
    watcher.follow(move |changed| changes.send(Message::Changed(changed)).is_ok());
    let in_editor = Arc::clone(&editing);
    process::terminal::on_stop(move |by_key| {
        if !(by_key && in_editor.load(Ordering::SeqCst)) {
            let _ = stops.send(Message::Stop);
        }
    })
    .map_err(no_terminal)?;

    let mut screen = Screen::take()?;
    let (read_on, mut read_at) = (read_input(sender), Instant::now());
    loop {
        screen.0.draw(|frame| draw::draw(frame, &mut app)).map_err(no_terminal)?;
        match messages.recv_timeout(app.overview.shelf_life().unwrap_or(Duration::MAX)) {
            Ok(Message::Changed(changes)) => app.reload(changes?),
            Ok(Message::Input(event)) => {
                match app.handle(event.map_err(no_terminal)?) {
                    Some(Request::Quit(exit)) => return Ok(exit),
                    Some(Request::Edit(file)) => {
                        drop(screen);
                        editing.store(true, Ordering::SeqCst);
                        app.notice = edit(&file).err().map(Err);
                        screen = Screen::take()?;
                        editing.store(false, Ordering::SeqCst);
                    }
                    Some(Request::Suspend) => {
                        drop(screen);
                        process::terminal::suspend();
                        screen = Screen::take()?;
                    }
                    None => {}
                }
                let _ = read_on.send(());
            }
            Err(RecvTimeoutError::Timeout) if read_at.elapsed() < REREAD => {}
            Err(RecvTimeoutError::Timeout) => {
                app.reload(Changes::ALL);
                read_at = Instant::now();
            }
            Ok(Message::Stop) | Err(RecvTimeoutError::Disconnected) => {
                return Ok(Exit::Interrupted);
            }
        }
    }
}

/// Reads one event, and the next only when told to, so that it never takes a key that is meant for the editor.
fn read_input(sender: Sender<Message>) -> Sender<()> {
    let (read_on, told) = mpsc::channel();
    std::thread::spawn(move || {
        while sender.send(Message::Input(event::read())).is_ok() && told.recv().is_ok() {}
    });
    read_on
}

fn edit(file: &Path) -> Result<()> {
    let chosen =
        |name| std::env::var(name).ok().filter(|editor: &String| !editor.trim().is_empty());
    let editor = chosen("VISUAL").or_else(|| chosen("EDITOR")).unwrap_or("vi".into());
    match process::interactive(&editor, [file])? {
        end if end.success() => Ok(()),
        end => Err(Error::refused("editor-failed", format!("`{editor}` failed: {end}"))
            .hint("set EDITOR to your editor")),
    }
}
