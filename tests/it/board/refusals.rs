//! Each refusal has its code, and changes nothing.

use super::*;

#[test]
fn bad_input_is_refused() {
    let sandbox = with_inputs(garden());
    let refusals = [
        ("show w1/m1/t009", "not-found"),
        ("show w1/../w2", "bad-id"),
        ("list w9", "not-found"),
        ("next w1/001", "wrong-kind"),
        ("graph w1/m9", "not-found"),
        ("search ' '", "bad-query"),
        ("check --since HEAD", "no-repository"),
        ("pm add w9 Title --why because", "not-found"),
        ("pm add w1/m1 Title --why because", "wrong-kind"),
        ("pm add w1 'two\nlines' --why because", "bad-title"),
        ("pm add w1 'two\u{2028}lines' --why because", "bad-title"),
        ("pm add w1 ' ' --why because", "bad-title"),
        ("pm add w1 Title --why ''", "bad-value"),
        ("pm add w1 Title --why because --body '<<<<<<< a\nb\n>>>>>>> c'", "bad-value"),
        ("pm new workstream 'two\rlines'", "bad-title"),
        ("pm add-task w1/m1 'two\nlines'", "bad-title"),
        ("pm add-task w1/m1 Title --estimate soon", "bad-value"),
        ("pm add-task w1/m1 Title --scope 'src/{a'", "bad-glob"),
        ("pm set w1/m1/t001 title 'two\nlines'", "bad-title"),
        ("pm set w1/m1/t001 depend_on t002", "bad-key"),
        ("pm set w1/m1/t001 'a: b' c", "bad-key"),
        ("pm set w1/m1/t001 type odd", "bad-value"),
        ("pm set w1/m1/t001 not_before soon", "bad-value"),
        ("pm set w1/m1/t001 scope '[a, b'", "bad-value"),
        ("pm set w1/m1 estimate 1h", "bad-key"),
        ("pm comment w1/m1/t001 ''", "bad-value"),
        ("pm claim w1/m1", "wrong-kind"),
        ("pm block w1 --reason rain", "wrong-kind"),
        ("pm drop w1/001 --reason ''", "bad-value"),
        ("pm move w1/m1/t001 w2", "wrong-kind"),
        ("pm move w1/m1 w9", "not-found"),
        ("pm split w1/m1/t001 --from missing.json", "bad-input"),
        ("pm promote w1/m1 --from plan.json", "wrong-kind"),
    ];
    refusals.iter().for_each(|(line, code)| drop(sandbox.refuse(line, 2, code)));
    Sandbox::new().refuse("next", 2, "no-board");
}

#[test]
fn what_the_board_does_not_allow_is_refused() {
    let sandbox = with_inputs(garden());
    sandbox.write(
        "wide.json",
        r#"[{"title": "A", "scope": ["walls/a"]}, {"title": "B", "scope": ["roof/**"]}]"#,
    );
    let first = [
        "pm claim w1/m1/t001",
        "pm block w1/m1/t002 --reason rain",
        "pm set w1/m1/t002 scope 'walls/**'",
    ];
    first.iter().chain(&["pm drop w1/m2 --reason frogs"]).for_each(|line| drop(sandbox.run(line)));
    let refusals = [
        ("pm set w1/m1/t001 status done", "fixed-key"),
        ("pm set w1/m1/t001 ID w1/m1/t009", "fixed-key"),
        ("pm set w1/m1/t001 depends_on t009", "dangling"),
        ("pm set w1/m1/t001 depends_on t001", "cycle"),
        ("pm set w1/m1/t001 depends_on t003", "cycle"),
        ("pm set w1/m1/t001 depends_on w1/m1", "cycle"),
        ("pm set w1/m1 depends_on w1/m2/t001", "cycle"),
        ("pm add-task w1/m1 Late --depends-on t004", "cycle"),
        ("pm add-task w1/m1 Lost --depends-on nothing", "dangling"),
        ("pm add-task w1/m2 Late", "closed"),
        ("pm claim w1/m1/t001", "claimed"),
        ("pm claim w1/m1/t002", "blocked"),
        ("pm claim w1/m2/t001", "closed"),
        ("pm unclaim w1/m1/t003", "not-claimed"),
        ("pm unblock w1/m1/t003", "not-blocked"),
        ("pm answer w1/m1/t003 yes", "no-question"),
        ("pm block w1/m2 --reason rain", "closed"),
        ("pm done w1/m1/t001", "no-evidence"),
        ("pm done w1/m1/t001 --skip-verify --evidence ' '", "no-evidence"),
        ("pm done w1/m1 --evidence seen", "open-tasks"),
        ("pm done w1/m2/t001 --evidence seen", "closed"),
        ("pm reopen w1/001 --reason again", "not-closed"),
        ("pm split w1/m1/t004 --from parts.json", "bad-split"),
        ("pm split w1/m1/t002 --from wide.json", "scope-widened"),
        ("pm move w1/m1 w1", "already-there"),
        ("pm move w1/m1 w1/m2", "number-taken"),
        ("pm move w1/m1/t001 w1/m2", "closed"),
        ("verify w1/m1/t001", "no-check"),
    ];
    refusals.iter().for_each(|(line, code)| drop(sandbox.refuse(line, 1, code)));
    sandbox.run("pm reopen w1/m2 --reason newts");
    sandbox.refuse("pm set w1/m2/t001 title Closeout", 1, "cycle");
    sandbox.refuse("pm move w1/m1/t004 w1/m2", 1, "closing-task");
}
