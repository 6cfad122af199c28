//! What the screen shows, and what keys do to it. Nothing here touches the terminal.

use std::collections::HashMap;
use std::path::PathBuf;

use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use super::outline::{self, Entry};
use crate::board::Id;
use crate::config;
use crate::error::{Error, Exit, Result};
use crate::project::Project;
use crate::text::one_line;
use crate::view::live::Changes;
use crate::view::status::{self, Need, NeedKind, Overview};
use crate::view::{self, Shown};

/// As much of a running agent's output as the tallest pane shows.
const OUTPUT_LINES: usize = 100;

/// What only the owner of the terminal can do.
#[derive(Debug, PartialEq, Eq)]
pub enum Request {
    Quit(Exit),
    Edit(PathBuf),
    Suspend,
}

/// Where keys go.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Focus {
    List,
    Detail,
    Filter,
    /// The item and its question are fixed when typing begins, whatever changes meanwhile.
    Answer {
        id: Id,
        asked: String,
        text: String,
    },
}

pub struct App {
    pub project: Project,
    within: Option<Id>,
    pub overview: Overview,
    /// Why the overview is the last good one and not the present one.
    pub trouble: Option<Error>,
    pub entries: Vec<Entry>,
    pub cursor: usize,
    /// The first line of the list that is in view, and how many are.
    pub top: usize,
    pub height: usize,
    /// The selected item, and how far its detail is scrolled.
    pub shown: Option<Result<Shown>>,
    pub scroll: usize,
    /// The last lines of each running agent.
    pub output: HashMap<Id, Vec<String>>,
    pub focus: Focus,
    pub filter: String,
    folds: HashMap<Id, bool>,
    /// What came of the last key.
    pub notice: Option<Result<String>>,
}

impl App {
    pub fn new(project: Project, within: Option<Id>) -> Result<Self> {
        let mut app = Self {
            overview: status::overview(&project, within)?,
            project,
            within,
            trouble: None,
            entries: Vec::new(),
            cursor: 0,
            top: 0,
            height: 1,
            shown: None,
            scroll: 0,
            output: HashMap::new(),
            focus: Focus::List,
            filter: String::new(),
            folds: HashMap::new(),
            notice: None,
        };
        app.arrange(None);
        app.reload(Changes { output: true, ..Changes::default() });
        Ok(app)
    }

    pub fn reload(&mut self, changes: Changes) {
        if changes.outdate_overview() {
            let selected = self.selection();
            self.trouble = status::overview(&self.project, self.within)
                .map(|fresh| self.overview = fresh)
                .err();
            if self.trouble.as_ref().is_some_and(|error| error.code == "no-board") {
                self.overview = Overview::default();
            }
            self.arrange(selected);
        }
        let output = |work: &status::Work| {
            Some((work.id, status::tail(work.transcript.as_ref()?, OUTPUT_LINES)))
        };
        self.output = self.overview.working().filter_map(output).collect();
    }

    pub fn entry(&self) -> Option<Entry> {
        self.entries.get(self.cursor).copied()
    }

    pub fn selected(&self) -> Option<Id> {
        self.entry()?.id(&self.overview)
    }

    /// What the selected line needs of a person.
    pub fn need(&self) -> Option<&Need> {
        match self.entry()? {
            Entry::Need(at) => self.overview.needs.get(at),
            entry => self.overview.need(entry.id(&self.overview)?),
        }
    }

    fn selection(&self) -> Option<(Entry, Id)> {
        self.entry().zip(self.selected())
    }

    /// Builds the list anew. The cursor stays with its item, or else near where it was.
    fn arrange(&mut self, selected: Option<(Entry, Id)>) {
        self.entries = outline::entries(&self.overview, &self.folds, &self.filter);
        let selectable =
            || self.entries.iter().enumerate().filter(|(_, entry)| entry.is_selectable());
        let same_item = selected.and_then(|(old, id)| {
            let own = selectable().filter(|(_, entry)| entry.id(&self.overview) == Some(id));
            own.min_by_key(|(_, entry)| {
                std::mem::discriminant(*entry) != std::mem::discriminant(&old)
            })
        });
        let nearest = || selectable().min_by_key(|(at, _)| at.abs_diff(self.cursor));
        if same_item.is_none() {
            self.scroll = 0;
        }
        self.cursor = same_item.or_else(nearest).map_or(0, |(at, _)| at);
        self.look();
    }

    fn look(&mut self) {
        self.shown = self.selected().map(|id| view::show(&self.project, id));
    }

    pub fn handle(&mut self, event: Event) -> Option<Request> {
        let key = match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => key,
            Event::Paste(pasted) => {
                self.type_in(|text| text.push_str(&one_line(&pasted)));
                return None;
            }
            _ => return None,
        };
        self.notice = None;
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL), &self.focus) {
            (KeyCode::Char('c'), true, _) => return Some(Request::Quit(Exit::Interrupted)),
            (KeyCode::Char('z'), true, _) => return Some(Request::Suspend),
            (_, _, Focus::Filter | Focus::Answer { .. }) => self.typing(key),
            (KeyCode::Char('q'), ..) => return Some(Request::Quit(Exit::Success)),
            (KeyCode::Char('e'), ..) => return self.file().map(Request::Edit),
            (code, ..) => self.browsing(code),
        }
        None
    }

    fn browsing(&mut self, code: KeyCode) {
        let page = isize::try_from(self.height).unwrap_or(1);
        match code {
            KeyCode::Down | KeyCode::Char('j') => self.step(1),
            KeyCode::Up | KeyCode::Char('k') => self.step(-1),
            KeyCode::PageDown => self.step(page),
            KeyCode::PageUp => self.step(-page),
            KeyCode::End | KeyCode::Char('G') => self.step(isize::MAX),
            KeyCode::Home | KeyCode::Char('g') => self.step(isize::MIN),
            KeyCode::Char('/') => self.focus = Focus::Filter,
            KeyCode::Char('a') => self.begin_answer(),
            KeyCode::Esc | KeyCode::Enter | KeyCode::Tab | KeyCode::Left | KeyCode::Char('h')
                if self.focus == Focus::Detail =>
            {
                self.focus = Focus::List;
            }
            KeyCode::Enter | KeyCode::Tab => self.focus = Focus::Detail,
            KeyCode::Left | KeyCode::Char('h') => self.fold(false),
            KeyCode::Right | KeyCode::Char('l') => self.fold(true),
            KeyCode::Char(' ') => {
                self.fold(matches!(self.entry(), Some(Entry::Milestone { unfolded: false, .. })))
            }
            KeyCode::Esc => {
                self.filter.clear();
                self.arrange(self.selection());
            }
            _ => {}
        }
    }

    fn step(&mut self, lines: isize) {
        if self.focus == Focus::Detail {
            self.scroll = self.scroll.saturating_add_signed(lines);
            return;
        }
        let (cursor, aim) = (self.cursor, self.cursor.saturating_add_signed(lines));
        let selectable = self
            .entries
            .iter()
            .enumerate()
            .filter(|(_, entry)| entry.is_selectable())
            .map(|(at, _)| at);
        let onward = selectable.filter(|at| at.cmp(&cursor) == lines.cmp(&0));
        (self.cursor, self.scroll) =
            (onward.min_by_key(|at| at.abs_diff(aim)).unwrap_or(cursor), 0);
        self.look();
    }

    fn fold(&mut self, unfolded: bool) {
        let is_on_board = matches!(self.entry(), Some(Entry::Milestone { .. } | Entry::Item(_)));
        let Some(milestone) = self.selected().and_then(Id::milestone).filter(|_| is_on_board)
        else {
            return;
        };
        self.folds.insert(milestone, unfolded);
        self.arrange(if unfolded {
            self.selection()
        } else {
            Some((Entry::Milestone { at: 0, unfolded }, milestone))
        });
    }

    fn begin_answer(&mut self) {
        match self.need().filter(|need| need.kind.takes_answer()) {
            Some(Need { id: Some(id), asked, .. }) => {
                self.focus = Focus::Answer { id: *id, asked: asked.clone(), text: String::new() }
            }
            _ => self.notice = Some(Ok("This waits for no answer.".into())),
        }
    }

    fn typing(&mut self, key: KeyEvent) {
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Char('u'), true) => self.type_in(String::clear),
            (KeyCode::Char('w'), true) => self
                .type_in(|text| text.truncate(text.trim_end().rfind(' ').map_or(0, |at| at + 1))),
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => {
                self.type_in(|text| _ = text.pop())
            }
            (KeyCode::Char(typed), false) => self.type_in(|text| text.push(typed)),
            (KeyCode::Enter, _) => self.submit(),
            (KeyCode::Esc, _) => {
                self.type_in(String::clear);
                self.focus = Focus::List;
            }
            _ => {}
        }
    }

    fn type_in(&mut self, change: impl FnOnce(&mut String)) {
        match &mut self.focus {
            Focus::Answer { text, .. } => change(text),
            Focus::Filter => {
                change(&mut self.filter);
                let selected = self.selection();
                self.cursor = 0;
                self.arrange(selected);
            }
            Focus::List | Focus::Detail => {}
        }
    }

    /// A refused answer stays in the field, so that it need not be typed again.
    fn submit(&mut self) {
        if let Focus::Answer { id, asked, text } = self.focus.clone() {
            let answered = view::answer(&self.project, id, Some(&asked), &text);
            self.notice = Some(answered.map(|_| {
                format!("Answered {id}; `pmb loop-worker {}` takes it up.", id.workstream())
            }));
            self.reload(Changes::ALL);
            // Having been told that the question changed, the user may send the same words for the new one.
            if let Some(need) = self.overview.need(id) {
                self.focus = Focus::Answer { id, asked: need.asked.clone(), text };
            }
        }
        if !matches!(self.notice, Some(Err(_))) {
            self.focus = Focus::List;
        }
    }

    /// The selected line's file, even one that cannot be read as an item.
    fn file(&self) -> Option<PathBuf> {
        let path = match self.selected() {
            Some(id) => self.project.read(|board| board.file(id)).ok()??.path(),
            None => self
                .need()
                .filter(|need| need.kind == NeedKind::Broken)
                .map(|_| config::FILE.to_owned())?,
        };
        Some(self.project.store().root().join(path))
    }
}
