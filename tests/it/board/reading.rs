//! `next`, `list`, `show`, `search` and `graph`.

use pmb::tree::Counting;
use serde_json::json;

use super::*;

#[test]
fn next_follows_the_table_and_closeout_waits_for_every_task() {
    let sandbox = garden();
    sandbox.run("pm add-task w1/m1 Paint");
    sandbox.run("pm set w1/m1/t003 depends_on ''");
    sandbox.run("pm set w1/m1/t004 depends_on ''");
    assert_eq!(sandbox.ids(&["next", "w1/m1"]), ["w1/m1/t001", "w1/m1/t005", "w1/m1/t003"]);
    let waiting = &sandbox.run("next w1/m2")["waiting"];
    assert_eq!(waiting[0], json!({"id": "w1/m2/t001", "why": "waits for w1/m1/t001"}));
}

#[test]
fn show_takes_a_path_and_gives_the_commit_that_archived_the_item() {
    let sandbox = garden().published();
    sandbox.run("pm done .pm/w1/001.md --evidence bought");
    assert_eq!(sandbox.run("show w1/001")["commit"], json!(null));
    sandbox.commit("Seeds");
    sandbox.commit("Later");
    assert_eq!(
        sandbox.run("show .pm/w1/done/001.md")["commit"],
        sandbox.git(&["rev-parse", "HEAD~"])
    );
    assert_eq!(sandbox.ids(&["list", "--kind", "note"]), [""; 0]);
    assert_eq!(sandbox.ids(&["list", "--kind", "note", "--all"]), ["w1/001"]);
}

#[test]
fn search_finds_a_phrase_in_any_case_and_wrapping_with_its_context() {
    let sandbox = garden();
    sandbox.ok(&[
        "pm",
        "add",
        "w2",
        "a_b *c*",
        "--why",
        "x",
        "--body",
        "one\ntwo ÄPFEL\nund Birnen\nfour\nfive",
    ]);
    sandbox.run("pm drop w2/001 --reason rotten");
    let hit = &sandbox.run("search äpfel und")["items"][0];
    assert_eq!((&hit["id"], &hit["status"]), (&json!("w2/001"), &json!("dropped")));
    let lines: Vec<_> = hit["matches"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| (&it["text"], &it["spans"][0]["start"]))
        .collect();
    assert_eq!(
        json!(lines),
        json!([["one", null], ["two ÄPFEL", 4], ["und Birnen", 0], ["four", null]])
    );
    assert_eq!(sandbox.ids(&["search", "a_b *c*"]), ["w2/001"]);
    assert_eq!(sandbox.ids(&["search", "R.ise"]), [""; 0]);
    assert_eq!(sandbox.ids(&["search", "raise the"]), ["w1/m1/t002"], "its row only repeats it");
    assert_eq!(
        sandbox.ids(&["search", "it is there", "--in", "w1/m2"]),
        ["w1/m2/t001", "w1/m2/t002"]
    );
    assert_eq!(sandbox.run("search plan.png")["items"][0]["ready"], true);
}

#[test]
fn a_long_line_is_cut_around_its_match() {
    let sandbox = garden();
    sandbox.write(
        ".pm/w1/002.md",
        format!("# Long\n\n{} needle {}\n", "é".repeat(5000), "z".repeat(5000)),
    );
    let shown = sandbox.ok(&["search", "needle"]);
    assert!(
        shown.contains("3: …éé") && shown.contains("é needle z") && shown.len() < 400,
        "{shown}"
    );
}

#[test]
fn the_critical_path_is_the_longest_chain_of_open_work() {
    let sandbox = garden();
    sandbox.run("pm add-task w1/m1 Roof --estimate 2h");
    let graph = sandbox.run("graph w1/m1");
    assert_eq!(graph["critical_path"], json!(["w1/m1/t005", "w1/m1/t003", "w1/m1/t004"]));
    assert_eq!(graph["critical_minutes"], 210);
    sandbox.run("pm done w1/m1/t005 --evidence seen");
    assert_eq!(sandbox.run("graph w1/m1")["critical_minutes"], 180);
    let nodes = |line| {
        let nodes = sandbox.run(line)["nodes"].as_array().unwrap().clone();
        json!(
            nodes
                .iter()
                .map(|node| json!([node["id"], node["depth"], node["outside"]]))
                .collect::<Vec<_>>()
        )
    };
    let expected =
        json!([["w1/m2/t001", 1, false], ["w1/m2/t002", 2, false], ["w1/m1/t001", 0, true]]);
    assert_eq!(nodes("graph w1/m2/t001"), expected);
    sandbox.replace(T1, "depends_on: []", "depends_on: [t001, t002]");
    assert_eq!(nodes("graph").as_array().unwrap().len(), 8, "a cycle is drawn too");
}

#[test]
fn titles_stay_text_in_a_graph() {
    let sandbox = garden();
    sandbox.ok(&["pm", "set", "w1/m2/t001", "title", r#"a"] --> <b>\N `c` &lt;"#]);
    sandbox.run("pm set w1/m2/t001 depends_on 'owner/repo#12'");
    let mermaid = sandbox.ok(&["graph", "w1/m2"]);
    assert!(
        mermaid.contains("<br>a#34;#93; --#62; #60;b#62;#92;N #96;c#96; #38;lt#59;\"]"),
        "{mermaid}"
    );
    assert!(mermaid.contains("other0([\"owner/repo#35;12\"]) --> w1_m2_t001"), "{mermaid}");
    let dot = sandbox.ok(&["graph", "w1/m2", "--format", "dot"]);
    assert!(
        dot.contains(r#"\na\"] --> <b>\\N `c` &amp;lt;","#)
            && dot.contains(r#""w1/m2/t001" -> "w1/m2/t002""#),
        "{dot}"
    );
}

#[test]
fn everyday_commands_read_nothing_in_the_archive_but_what_they_depend_on() {
    let mut memory = Memory::of(garden_files());
    for number in 3..30 {
        memory.0.write(&format!("w1/done/m{number}/README.md"), readme("Old", "Old", "done", ""));
        memory.0.write(&format!("w1/done/m{number}/done/t001.md"), task("t001", "Old", "done", ""));
        memory.0.write(&format!("w1/done/{number:03}.md"), "# Old\n");
    }
    memory
        .edit(|editor| pmb::pm::set(editor, id("w1/m1/t001"), "depends_on", "w1/m7/t001"))
        .unwrap();
    let (tree, config) = (Counting::new(&memory.0), Config::default());
    let board = Board::new(&tree);
    assert_eq!(pmb::view::next(&board, None).unwrap().items.len(), 1);
    pmb::view::list(&board, Default::default()).unwrap();
    pmb::view::graph::graph(&board, None).unwrap();
    let mut editor = Editor::new(&tree, &config, board.today());
    pmb::pm::claim(&mut editor, id("w1/m1/t001")).unwrap();
    for task in ["w1/m2/t001", "w1/m2/t002"] {
        pmb::pm::done(&mut editor, id(task), pmb::board::Evidence::attested("seen")).unwrap();
    }
    editor.finish().unwrap();
    let mut archived = tree.visited();
    archived.retain(|path| path.starts_with("w1/done/") && memory.0.node(path).unwrap().is_some());
    archived.dedup();
    assert!(
        !archived.is_empty() && archived.iter().all(|path| path == "w1/done/m7/done/t001.md"),
        "{archived:?}"
    );

    // For its number, a new note also reads the three newest milestones' READMEs.
    let tree = Counting::new(&memory.0);
    pmb::pm::add_note(
        &mut Editor::new(&tree, &config, board.today()),
        id("w1"),
        "New",
        "because",
        None,
    )
    .unwrap();
    assert_eq!(tree.visited().iter().filter(|path| path.starts_with("w1/done/m")).count(), 3);
}
