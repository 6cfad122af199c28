//! The shape of the source: its layers, and the crates that it rests on.

use std::collections::BTreeSet;
use std::path::PathBuf;

use regex::{Captures, Regex};

use super::{in_repository, texts};

/// From the top down.
const LAYERS: [&str; 8] = [
    "cli mcp tui web",
    "brainstorm worker mirror adopt",
    "project inbound view ship",
    "proof workspace verify agent runs",
    "pm check diff merge",
    "edit",
    "board",
    "markdown tree store git github process config scope template yaml syntax typed text error fault",
];

/// Each file of `src`, by its path from there, without its tests.
pub fn product() -> Vec<(PathBuf, String)> {
    let tests = Regex::new(r"(?ms)^#\[cfg\(test\)\]\nmod \w+ \{$.*?^\}$").unwrap();
    let files = texts("src", "rs").into_iter().filter(|(file, _)| !file.ends_with("tests.rs"));
    let relative = |file: PathBuf| file.strip_prefix(in_repository("src")).unwrap().to_owned();
    files.map(|(file, text)| (relative(file), tests.replace_all(&text, "").into_owned())).collect()
}

/// Source without its comments and literals.
fn code(source: &str) -> String {
    let other =
        Regex::new(r##"(?s)//[^\n]*|r#".*?"#|\br"[^"]*"|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'"##)
            .unwrap();
    other.replace_all(source, "").into_owned()
}

/// The top-level modules that a file names, which lies `depth` modules below the crate's root.
fn imports(source: &str, depth: usize) -> BTreeSet<String> {
    let code = code(source);
    let root = Regex::new(&format!(r"\b(?:crate::|(?:super::){{{depth}}})(\w+|\{{[^;]*)")).unwrap();
    let first_names = |found: Captures| {
        let mut level = 0;
        let outermost = found[1].chars().filter(|c| {
            level += i32::from(*c == '{') - i32::from(*c == '}');
            level <= 1 && !"{} \n".contains(*c)
        });
        let paths: String = outermost.collect();
        paths
            .split(',')
            .filter_map(|path| path.split("::").next())
            .map(String::from)
            .collect::<Vec<_>>()
    };
    root.captures_iter(&code).flat_map(first_names).filter(|name| !name.is_empty()).collect()
}

#[test]
fn imports_are_found_in_every_form() {
    let source = "use crate::{a, b::{x, y::z},\n c::d,\n}; // crate::no\nfn f() { crate::e::g('\"', \"crate::no\"); super::no; super::super::f::g() }";
    assert_eq!(Vec::from_iter(imports(source, 2)), ["a", "b", "c", "e", "f"]);
}

#[test]
fn imports_point_down_the_layers_and_form_no_cycle() {
    let place = |name: &str| {
        let mut modules = (0..)
            .zip(LAYERS)
            .flat_map(|(row, names)| names.split(' ').map(move |name| (row, name)));
        modules
            .find(|(_, known)| *known == name)
            .unwrap_or_else(|| panic!("`{name}` is in no layer"))
    };
    let (mut edges, mut upward) = (BTreeSet::new(), Vec::new());
    for (file, source) in product() {
        let path = file.with_extension("");
        let names: Vec<&str> =
            path.iter().map(|name| name.to_str().unwrap()).filter(|name| *name != "mod").collect();
        if matches!(names[0], "lib" | "main") {
            continue;
        }
        let (row, module) = place(names[0]);
        for (other_row, other) in imports(&source, names.len()).iter().map(|name| place(name)) {
            upward.extend((other_row < row).then(|| format!("{} imports {other}", file.display())));
            edges.extend((module != other).then_some((module, other)));
        }
    }
    assert!(edges.contains(&("cli", "project")));
    assert!(upward.is_empty(), "{upward:#?}");
    // Peeling off the edges that begin or end a chain leaves only cycles.
    for _ in 0..LAYERS.join(" ").split(' ').count() {
        let (importers, imported): (BTreeSet<&str>, BTreeSet<&str>) = edges.iter().copied().unzip();
        edges.retain(|(module, other)| imported.contains(module) && importers.contains(other));
    }
    assert!(edges.is_empty(), "these imports form a cycle: {edges:?}");
}

#[test]
fn only_the_proof_makes_a_grade_and_only_git_knows_libgit2() {
    let makes_a_grade = Regex::new(r"Evidence::new\(|grade\s*[:=]\s*Grade::").unwrap();
    for (file, source) in product() {
        let code = code(&source);
        let may_grade = file.starts_with("proof") || file.ends_with("board/evidence.rs");
        assert!(may_grade || !makes_a_grade.is_match(&code), "{} makes a grade", file.display());
        assert!(
            file.starts_with("git") || !code.contains("git2::"),
            "{} uses git2",
            file.display()
        );
    }
}

#[test]
fn each_required_crate_is_used() {
    let code: String = product().iter().map(|(_, source)| code(source)).collect();
    for name in "pulldown_cmark gray_matter serde serde_yaml walkdir notify fs2 clap git2 similar"
        .split(' ')
    {
        assert!(
            Regex::new(&format!(r"[^\w:]{name}::")).unwrap().is_match(&code),
            "nothing uses {name}"
        );
    }
}
