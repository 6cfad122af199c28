//! A run's events as text: progress on stderr, and what shipped and the report on stdout.

use anstyle::Style;

use super::ui::{BAD, BOLD, DIM, GOOD, NAME, Text, Ui, WARN};
use crate::board::Kind;
use crate::config::ShipMode;
use crate::markdown;
use crate::text::{commas, count, duration, one_line, shorten};
use crate::verify::Phase;
use crate::worker::{Event, Report, Shipped, ShippedTask};

pub fn show(ui: &Ui, event: &Event) {
    // A run goes on when nobody reads its output any more.
    let _ = match event {
        Event::Shipped(shipped) => ui.show(event, |text, _| draw_shipped(text, shipped)),
        Event::Finished(report) => ui.show(event, |text, _| draw_report(text, report)),
        _ if ui.json => ui.show(event, |_, _| {}),
        _ => return ui.say(|text| draw_progress(text, event)),
    };
}

pub fn destination(mode: ShipMode, base: &str) -> String {
    match mode {
        ShipMode::Push => format!("push to {base}"),
        ShipMode::Pr => format!("open pull requests against {base}"),
        ShipMode::Hold => {
            format!("hold each finished milestone on its branch, for `pmb ship` to send to {base}")
        }
        ShipMode::Local => format!("commit to the local {base} and push nothing"),
    }
}

pub fn cost(known: Option<f64>, more_unknown: bool) -> String {
    match known {
        Some(cost) => {
            format!("${cost:.2}{}", if more_unknown { " and an unknown amount" } else { "" })
        }
        None => "unknown".into(),
    }
}

/// A run that may well fail is red or green; any other has passed or failed.
pub fn result_word(phase: Phase, passed: bool) -> (Style, &'static str) {
    match (phase, passed) {
        (Phase::Setup | Phase::Check, true) => (DIM, "passed"),
        (Phase::Setup | Phase::Check, false) => (BAD, "failed"),
        (_, true) => (DIM, "green"),
        (_, false) => (DIM, "red"),
    }
}

pub fn phase_words(phase: Phase) -> &'static str {
    match phase {
        Phase::Check => "",
        Phase::Setup => "setup, ",
        Phase::WithoutCode => "without the code, ",
        Phase::Base => "before the work, ",
        Phase::Emptied => "with the new functions emptied, ",
        Phase::OldTests => "with the earlier tests, ",
    }
}

fn draw_progress<'t>(text: &'t mut Text, event: &Event) -> &'t mut Text {
    match event {
        Event::Started {
            workstreams,
            agent,
            reviewer,
            tasks,
            agent_runs,
            jobs,
            ship,
            base,
            ..
        } => {
            let reviewed = reviewer
                .as_ref()
                .filter(|reviewer| Some(*reviewer) != agent.as_ref())
                .map(|reviewer| format!(", reviewer {reviewer}"))
                .unwrap_or_default();
            text.styled(
                BOLD,
                format!(
                    "{}: {}, up to {jobs} at a time",
                    commas(workstreams),
                    count(*tasks, "task")
                ),
            )
            .end();
            text.line(format!(
                "Agent: {}{reviewed}; expect about {}.",
                agent.as_deref().unwrap_or("none needed"),
                count(*agent_runs, "agent run")
            ));
            text.line(format!("Will {}.", destination(*ship, base)))
        }
        Event::Notice { message } => text.styled(WARN, "note").plain(": ").line(message),
        Event::Waiting { why } => text.styled(WARN, "waiting").plain(": ").line(why),
        Event::Taken { id, title, branch } => text
            .end()
            .styled(BOLD, format!("{id}  {title}"))
            .styled(DIM, format!("  on {branch}"))
            .end(),
        Event::Attempt { id, title, role, attempt, agent } => {
            let again = if *attempt > 1 { format!(", attempt {attempt}") } else { String::new() };
            let verb = if role == "review" { "review" } else { "start" };
            text.cell(DIM, verb, 8)
                .styled(NAME, id)
                .plain("  ")
                .plain(title)
                .styled(DIM, format!("  ({agent}{again})"))
                .end()
        }
        Event::Check { id, command, passed, phase, seconds, .. } => {
            let (style, word) = result_word(*phase, *passed);
            let took =
                duration(std::time::Duration::try_from_secs_f64(*seconds).unwrap_or_default());
            let when = phase_words(*phase);
            text.cell(style, word, 8)
                .styled(NAME, id)
                .styled(DIM, format!("  {}  ({when}{took})", shorten(&one_line(command), 100)))
                .end()
        }
        Event::Rejected { id, reasons, .. } => {
            text.cell(BAD, "refused", 8).styled(NAME, id).plain("  ");
            text.line(shorten(
                &reasons
                    .iter()
                    .filter_map(|reason| markdown::paragraphs(reason).into_iter().next())
                    .collect::<Vec<_>>()
                    .join("; "),
                400,
            ))
        }
        Event::Verified { id, grade } => {
            text.cell(GOOD, "done", 8).styled(NAME, id).plain("  ").line(grade)
        }
        Event::Reopened { id, reason } => {
            text.cell(WARN, "reopened", 8).styled(NAME, id).plain("  ").line(shorten(reason, 400))
        }
        Event::Blocked { id, reason } => {
            text.cell(BAD, "blocked", 8).styled(NAME, id).plain("  ").line(shorten(reason, 400))
        }
        Event::PullRequest { id, url, draft } => text
            .cell(DIM, if *draft { "draft" } else { "ready" }, 8)
            .styled(NAME, id)
            .plain("  ")
            .line(url),
        Event::Shipped(_) | Event::Finished(_) => text,
    }
}

fn draw_shipped(text: &mut Text, shipped: &Shipped) {
    text.cell(GOOD.bold(), "shipped", 8)
        .styled(NAME, shipped.id)
        .plain(format!("  {}", shipped.title));
    let spent =
        shipped.cost.map(|known| format!(", {}", cost(Some(known), false))).unwrap_or_default();
    text.styled(DIM, format!("  ({} on {}{spent})", short(&shipped.commit), shipped.base)).end();
    for task in shipped.tasks.iter().filter(|task| task.id.kind() == Kind::Task) {
        let grade = task.grade.map_or("no evidence".into(), |grade| grade.to_string());
        text.plain(" ".repeat(10))
            .cell(NAME, task.id.name(), 4)
            .cell(DIM, grade, 11)
            .line(&task.title);
    }
}

fn short(commit: &str) -> &str {
    commit.get(..8).unwrap_or(commit)
}

fn draw_report(text: &mut Text, report: &Report) {
    text.end();
    if report.shipped.is_empty() {
        text.cell(BOLD, "Shipped", 9).line("nothing");
    }
    for (index, shipped) in report.shipped.iter().enumerate() {
        text.cell(BOLD, if index == 0 { "Shipped" } else { "" }, 9).styled(NAME, shipped.id).line(
            format!(
                " {} ({}) as {}",
                shipped.title,
                grades(&shipped.tasks),
                short(&shipped.commit)
            ),
        );
    }
    if !report.unshipped.is_empty() {
        text.cell(BOLD, "Waiting", 9).line(format!(
            "{}: done, and kept on the milestone's branch",
            commas(report.unshipped.iter().map(|task| task.id))
        ));
    }
    let tasks = report.shipped.iter().flat_map(|shipped| &shipped.tasks).chain(&report.unshipped);
    for (index, (id, decision)) in
        tasks.flat_map(|task| task.decisions.iter().map(|decision| (task.id, decision))).enumerate()
    {
        text.cell(BOLD, if index == 0 { "Decided" } else { "" }, 9)
            .styled(NAME, id)
            .plain(" ")
            .line(decision);
    }
    for (index, need) in report.needs.iter().enumerate() {
        text.cell(WARN.bold(), if index == 0 { "Needs you" } else { "" }, 9)
            .styled(NAME, need.id)
            .plain(" ")
            .line(&need.why);
        need.command
            .iter()
            .fold(&mut *text, |text, command| text.cell(DIM, "", 11).styled(NAME, command).end());
    }
    for (label, ids) in [("Open", &report.remaining), ("Notes", &report.notes)]
        .into_iter()
        .filter(|(_, ids)| !ids.is_empty())
    {
        let more = ids
            .len()
            .checked_sub(12)
            .filter(|more| *more > 0)
            .map(|more| format!(" and {more} more"))
            .unwrap_or_default();
        text.cell(BOLD, label, 9).line(format!("{}{more}", commas(ids.iter().take(12))));
    }
    let spent = if report.agent_runs == 0 {
        "nothing".into()
    } else {
        cost(report.cost, report.cost_unknown)
    };
    let took = duration(std::time::Duration::try_from_secs_f64(report.seconds).unwrap_or_default());
    text.cell(BOLD, "Cost", 9)
        .line(format!("{spent}; {} in {took}", count(report.agent_runs as usize, "agent run")));
}

/// Such as `2 verified, 1 reviewed`.
fn grades(tasks: &[ShippedTask]) -> String {
    let mut grades: Vec<_> = tasks.iter().map(|task| std::cmp::Reverse(task.grade)).collect();
    grades.sort();
    commas(grades.chunk_by(|a, b| a == b).map(|same| {
        format!(
            "{} {}",
            same.len(),
            same[0].0.map_or("without evidence".into(), |grade| grade.to_string())
        )
    }))
}
