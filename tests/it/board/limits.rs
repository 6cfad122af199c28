//! Input past a limit is refused, and input within the limits may be large.

use super::*;

#[test]
fn a_file_over_8_mib_is_refused_and_hides_nothing_else() {
    let sandbox = garden();
    let large = "x".repeat((8 << 20) + 1);
    sandbox.write(".pm/w1/002.md", &large);
    let error = sandbox.refuse("pm comment w1/002 hello", 2, "broken-file");
    assert!(error["message"].as_str().unwrap().contains("8 MiB"));
    assert_eq!(sandbox.ids(&["next"]), ["w1/m1/t001"]);
    sandbox.refuse("pm apply .pm/w1/002.md", 2, "too-large");
    // A side file is moved and never read, so it may be of any size.
    sandbox.mv(".pm/w1/002.md", ".pm/w1/m2/film.md");
    sandbox.run("pm drop w1/m2 --reason frogs");
    assert_eq!(sandbox.read(".pm/w1/done/m2/film.md").len(), large.len());
}

#[test]
fn deep_yaml_and_alias_bombs_are_refused() {
    let bomb: String =
        (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect();
    let deep =
        (format!("deep: {}\n", "[".repeat(100_000)), ["64 levels", "128 levels", "128 levels"]);
    for (yaml, limits) in [deep, (format!("a0: &a0 x\n{bomb}"), ["64 aliases"; 3])] {
        let sandbox = garden();
        sandbox.write("plan.yaml", &yaml);
        sandbox.replace(T1, "ticket:", &format!("{yaml}ticket:"));
        let in_a_task = sandbox.refuse("show w1/m1/t001", 2, "broken-file");
        let in_a_proposal = sandbox.refuse("pm apply plan.yaml", 2, "bad-proposal");
        sandbox.write(".pm/config.yaml", &yaml);
        let errors =
            [in_a_task, in_a_proposal, sandbox.refuse("pm claim w1/m1/t002", 2, "bad-config")];
        for (error, limit) in errors.iter().zip(limits) {
            assert!(error["message"].as_str().unwrap().contains(limit), "{error}");
        }
    }
}

#[test]
fn a_chain_of_100_000_dependencies_does_not_overflow_the_stack() {
    const LENGTH: usize = 100_000;
    let link = |n: usize| {
        (
            format!("w1/m1/t{n:03}.md"),
            format!("---\ntitle: T\nstatus: todo\ndepends_on: t{}\n---\n", n % LENGTH + 1),
        )
    };
    let problems = pmb::check::check(&Memory::of((1..=LENGTH).map(link)).board()).unwrap();
    let cycle = problems.iter().find(|problem| problem.code == "cycle").unwrap();
    assert!(cycle.message.ends_with("w1/m1/t020 → (99980 more) → w1/m1/t001"), "{}", cycle.message);
}
