//! What the targets in `tests/fuzz` found.

use pmb::markdown::front;

use super::*;

#[test]
fn a_value_that_goes_on_below_its_comment_is_refused_and_not_read_short() {
    for value in [
        "cargo test # quick\n  --lib",
        "\"a\" # b\n  c",
        "\n  - cargo test # quick\n    lib\n  - b",
    ] {
        let source = format!("---\nverify: {value}\n---\n");
        let flaw = front::list(&source, "verify").unwrap_err();
        assert!(
            flaw.line == 2 && flaw.message.starts_with("`verify` goes on below a comment"),
            "{flaw:?}"
        );
        assert_eq!(front::set_list(&source, "verify", &[]), Err(flaw));
    }
    for value in ["a # b\n  # c", "\n  - a # b\n  # c"] {
        assert_eq!(front::list(&format!("---\nverify: {value}\n---\n"), "verify").unwrap(), ["a"]);
    }
}

#[test]
fn nothing_is_added_within_a_fence_or_comment_that_a_readme_leaves_open() {
    for (path, code) in [(M1, "row-missing"), (INDEX, "not-listed")] {
        for text in ["# Title\n\n<!-- later\n", "# Title\n\n```\ncode\n"] {
            let sandbox = garden();
            sandbox.write(path, text);
            let report = sandbox.run("check --fix");
            let problem = report["problems"]
                .as_array()
                .unwrap()
                .iter()
                .find(|it| it["code"] == code)
                .unwrap();
            assert!(
                problem["hint"].as_str().unwrap().starts_with("close the code fence"),
                "{problem}"
            );
            assert_eq!(sandbox.read(path), text);
        }
    }
}

#[test]
fn a_text_that_replaces_a_list_below_its_key_is_indented() {
    for list in ["- a\n- b", "[a]", "  - a"] {
        let edited = front::set(&format!("---\nrun:\n{list}\nagent: x\n---\n"), "run", "make");
        assert_eq!(edited.unwrap(), "---\nrun:\n  make\nagent: x\n---\n");
    }
}

#[test]
fn a_list_with_a_dash_on_its_keys_line_or_items_in_the_margin_can_be_set() {
    for (old, new, wanted) in [
        ("- a # c", vec!["a", "b"], "[a, b] # c"),
        ("- a", vec![], "[]"),
        ("[\na\n]", vec!["b: c"], "[\n\"b: c\"\n]"),
    ] {
        let new: Vec<String> = new.into_iter().map(String::from).collect();
        let edited =
            front::set_list(&format!("---\nverify: {old}\n---\n"), "verify", &new).unwrap();
        assert_eq!(edited, format!("---\nverify: {wanted}\n---\n"));
        assert_eq!(front::list(&edited, "verify"), Ok(new));
    }
}
