use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::{Event, KeyCode};

use super::app::{App, Focus, Request};
use crate::project::Project;
use crate::runs::Entry;
use crate::view::live::Changes;

const FILES: [(&str, &str); 7] = [
    ("w1/README.md", "# w1 — Storage\n"),
    ("w1/001.md", "# Tidy the logs\n\nWhy: they are noisy.\n"),
    ("w1/m1/README.md", "# Uploads survive a bad network\n\n**Goal:** nothing is sent twice.\n"),
    ("w1/m1/done/t001.md", "---\ntitle: Retry failed uploads\nstatus: done\n---\n"),
    (
        "w1/m1/t002.md",
        "---\ntitle: Choose a chunk size\nstatus: blocked\nestimate: 30m\n---\n## Objective\n\nSend large files in parts.\n\n\
         ## Decision needed\n\nHow large is a part?\n\n1. 5 MB, which the storage service takes as its least\n2. 64 MB\n",
    ),
    (
        "w1/m1/t003.md",
        "---\ntitle: 中断したアップロードを再開する、ネットワークが戻ったときに\nstatus: todo\n---\n",
    ),
    (
        "w1/m1/t004.md",
        "---\ntitle: \"Show \\e[2Jprogress\"\nstatus: todo\ndepends_on: [t003]\n---\n",
    ),
];

fn open() -> (tempfile::TempDir, App) {
    let scratch = tempfile::tempdir().unwrap();
    let dir = scratch.path().join("shop");
    for (path, text) in FILES {
        let file = dir.join(".pm").join(path);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, text).unwrap();
    }
    (scratch, App::new(Project::at(&dir), None).unwrap())
}

fn screen(app: &mut App, width: u16, height: u16) -> String {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| super::draw::draw(frame, app)).unwrap();
    terminal.backend().to_string()
}

fn press(app: &mut App, keys: &str) -> Option<Request> {
    let code = |key| match key {
        '\n' => KeyCode::Enter,
        '\x1b' => KeyCode::Esc,
        key => KeyCode::Char(key),
    };
    keys.chars().fold(None, |_, key| app.handle(Event::Key(code(key).into())))
}

#[test]
fn the_question_is_selected_first() {
    let (_scratch, mut app) = open();
    insta::assert_snapshot!(screen(&mut app, 100, 22));
}

#[test]
fn a_narrow_terminal_shows_one_pane_at_a_time() {
    let (_scratch, mut app) = open();
    let list = screen(&mut app, 44, 15);
    press(&mut app, "a5 MB");
    insta::assert_snapshot!(list + &screen(&mut app, 44, 15));
}

#[test]
fn a_running_agent_shows_its_cost_and_the_end_of_its_output() {
    let (_scratch, mut app) = open();
    let log = app.project.runs().unwrap().start("w1").unwrap();
    let (item, role) = (|| "w1/m1/t003".to_owned(), || "implement".to_owned());
    let transcript = log.transcript(&item(), role(), 2);
    std::fs::write(
        &transcript,
        (1..=30).map(|line| format!("\x1b[31mline {line}\n")).collect::<String>(),
    )
    .unwrap();
    let start = |attempt| Entry::AttemptStarted {
        model: None,
        item: item(),
        role: role(),
        attempt,
        agent: "codex".into(),
        transcript: transcript.clone(),
    };
    let usage = crate::agent::Usage { cost: Some(0.4), ..Default::default() };
    log.record(start(1));
    log.record(Entry::AttemptEnded {
        item: item(),
        role: role(),
        attempt: 1,
        usage,
        seconds: 9.0,
        failure: None,
    });
    log.record(start(2));
    app.reload(Changes::ALL);
    // Starts that lie ahead hold the clocks at nought.
    for run in &mut app.overview.runs {
        run.started = jiff::Timestamp::MAX;
        run.working.iter_mut().for_each(|work| work.since = Some(jiff::Timestamp::MAX));
    }
    insta::assert_snapshot!(screen(&mut app, 80, 26));
}

#[test]
fn the_filter_matches_ids_states_and_titles() {
    let (_scratch, mut app) = open();
    for (filter, found) in [
        ("READY", "t003 中"),
        ("t001 retry", "t001 Retry"),
        ("logs", "001 Tidy"),
        ("zebra", "Nothing matches"),
    ] {
        press(&mut app, &format!("/{filter}\n"));
        let shown = screen(&mut app, 60, 12);
        assert!(shown.contains(found) && !shown.contains("chunk"), "{shown}");
        press(&mut app, "\x1b");
    }
}

#[test]
fn an_answer_goes_to_the_item_that_it_was_begun_for() {
    let (_scratch, mut app) = open();
    let board = app.project.store().root().to_owned();
    press(&mut app, "a\n");
    assert!(matches!((&app.notice, &app.focus), (Some(Err(_)), Focus::Answer { .. })));
    std::fs::write(board.join("w1/m1/t000.md"), FILES[4].1).unwrap();
    app.reload(Changes::ALL);
    assert_eq!(app.handle(Event::Paste("quite\nsmall".into())), None);
    press(&mut app, "\n");
    let read = |name| std::fs::read_to_string(board.join("w1/m1").join(name)).unwrap();
    assert!(read("t002.md").contains("quite small") && read("t000.md") == FILES[4].1);
    assert_eq!(press(&mut app, "e"), Some(Request::Edit(board.join("w1/m1/t002.md"))));
}

#[test]
fn no_size_and_no_key_makes_it_panic_or_lose_its_place() {
    let (_scratch, mut app) = open();
    let mut random = fastrand::Rng::with_seed(8);
    for _ in 0..400 {
        press(
            &mut app,
            &random.choice("jjkgGhl /a\n\x1b\x1b".chars().collect::<Vec<_>>()).unwrap().to_string(),
        );
        screen(&mut app, random.u16(1..110), random.u16(0..14));
        assert!(app.entries.is_empty() || app.entry().is_some_and(|entry| entry.is_selectable()));
    }
}
