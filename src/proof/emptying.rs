//! Keeping a change's names and taking out what they do.
//!
//! Tests that fail without the change only because a name is missing may do no more than import it.
//! They show that they need the code if they still fail once the name is there and does nothing.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::outline::{Function, words};
use super::paths::is_prose;
use super::split::{File, Split, changed_lines};
use super::{inline, mutations};
use crate::git::RepoPath;
use crate::markdown::{Splice, splice};
use crate::syntax::{Language, Parsed};

/// The ways to take the behaviour out of a change. Each is for when the one before does not build.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Emptying {
    /// New functions return a default value, and changed ones do what they did. So the earlier
    /// tests pass as before, and only a test of the new behaviour fails.
    OldBehaviour,
    /// New functions return a default value, but for those that run while a module loads.
    /// If there is none, the changed ones do.
    Default,
    Panic,
}

/// Whether a runner's output says that the code could not be built or read.
pub(super) fn does_not_build(output: &str) -> bool {
    static SIGNS: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
        Regex::new(
            r"could not compile|\[(build|setup) failed\]|IndentationError|error TS\d+|Transform failed|: [Ss]yntax error|COMPILATION ERROR|make.*\.o\] Error",
        )
    });
    SIGNS.as_ref().is_ok_and(|signs| signs.is_match(output))
}

/// Whether a runner's output says that the tests did not get to run.
pub(super) fn does_not_load(output: &str) -> bool {
    let signs = [
        " during collection",
        "Failed to import test module",
        "Test suite failed to run",
        "Failed Suites",
    ];
    does_not_build(output) || signs.iter().any(|sign| output.contains(sign))
}

/// The text of a file before the change, and where a function's statements are in it.
type OldBody<'t> = (&'t str, Range<usize>);

impl Split<'_> {
    /// The files of code that the change has, each parsed, if pmb knows its language.
    fn sources(&self) -> Vec<(&File, Parsed<'_>)> {
        self.code().filter_map(|file| Some((file, Parsed::file(&file.name, &file.new)?))).collect()
    }

    /// The functions that the changed files had, by their full names. One that only moved is not new.
    fn old_functions(&self) -> HashMap<String, Vec<OldBody<'_>>> {
        let mut functions = HashMap::new();
        for file in self.code() {
            let Some(old) = Parsed::file(&file.name, &file.old) else { continue };
            for function in old.functions() {
                let (text, body) = (file.old.as_str(), statements_of(&old, &function));
                functions.entry(function.full_name).or_insert_with(Vec::new).push((text, body));
            }
        }
        functions
    }

    /// Whether the red run, which printed `output`, may have failed only for a name that the change adds.
    pub fn may_lack_only_a_name(&self, output: &str) -> bool {
        static MISSING: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
            Regex::new(
                r"(?i)(import|name|attribute|reference)error|no module named|cannot find|not found|undefined|not (a function|a constructor|defined)|export|unexpected keyword|failed to (load|resolve)",
            )
        });
        if does_not_build(output) || (self.has_unknown_code() && output.contains("No such file")) {
            return true;
        }
        let old: HashSet<&str> = self.code().flat_map(|file| words(&file.old)).collect();
        let code = || self.code().filter(|file| !is_prose(&file.name));
        let new: HashSet<&str> = code()
            .flat_map(|file| words(&file.new).chain(words(&file.name).filter(|_| file.is_new)))
            .filter(|word| !old.contains(word))
            .collect();
        let complains = |line: &&str| MISSING.as_ref().is_ok_and(|missing| missing.is_match(line));
        if output.lines().filter(complains).any(|line| words(line).any(|word| new.contains(word))) {
            return true;
        }
        // The command may hide its output, and a test may ask politely, as with `hasattr`.
        let added: String =
            self.tests().map(|file| changed_lines(&file.old, &file.new).0).collect();
        let mentioned: HashSet<&str> = words(&added).collect();
        self.new_functions().iter().any(|name| mentioned.contains(name.as_str()))
    }

    /// The names of the functions that the change adds.
    pub fn new_functions(&self) -> Vec<String> {
        let known = self.old_functions();
        let mut names = Vec::new();
        for (_, parsed) in &self.sources() {
            let new = own_functions(parsed)
                .into_iter()
                .filter(|function| !known.contains_key(&function.full_name));
            names.extend(new.map(|function| function.name.to_owned()));
        }
        names
    }

    /// Whether the change has code in a language that pmb cannot empty.
    pub fn has_unknown_code(&self) -> bool {
        const OTHER: [&str; 18] = [
            "c", "cc", "cpp", "h", "hpp", "cs", "java", "kt", "swift", "rb", "php", "scala", "ex",
            "dart", "lua", "zig", "vue", "svelte",
        ];
        let is_other = |file: &File| {
            file.name.rsplit_once('.').is_some_and(|(_, extension)| OTHER.contains(&extension))
        };
        self.code().any(|file| is_other(file) && !file.new.trim().is_empty())
    }

    /// The files that differ once the change's behaviour is taken out.
    pub fn emptied(&self, emptying: Emptying) -> Vec<(RepoPath, String)> {
        let (sources, known) = (self.sources(), self.old_functions());
        let is_new = |function: &&Function| !known.contains_key(&function.full_name);
        let functions: Vec<Vec<Function>> =
            sources.iter().map(|(_, parsed)| own_functions(parsed)).collect();
        let new: Vec<&Function> = functions.iter().flatten().filter(is_new).collect();
        let at_load: HashSet<&str> = sources
            .iter()
            .zip(&functions)
            .flat_map(|((_, parsed), own)| called_at_load(parsed, own))
            .collect();
        // A constructor can only panic, which would fail even a test that asserts nothing.
        let spares_constructors = new.iter().any(|function| !function.is_constructor);

        let mut texts = Vec::new();
        for ((file, parsed), functions) in sources.iter().zip(&functions) {
            let mut splices = Vec::new();
            for function in functions {
                let is_spared = (function.is_constructor && spares_constructors)
                    || (emptying != Emptying::OldBehaviour && at_load.contains(function.name));
                splices.extend(match known.get(&function.full_name) {
                    None if is_spared => None,
                    None => empty(parsed, function, emptying),
                    Some(olds)
                        if olds.iter().any(|(old, body)| {
                            old[body.clone()] == parsed.text[statements_of(parsed, function)]
                        }) =>
                    {
                        None
                    }
                    Some(olds) if emptying == Emptying::OldBehaviour => {
                        restore(parsed, function, olds)
                    }
                    Some(_) if new.is_empty() => empty(parsed, function, emptying),
                    Some(_) => None,
                });
            }
            // A file that has only moved has no new constant, but looks as if it had.
            if new.is_empty() && !(file.is_new && self.code().any(|other| other.is_deleted)) {
                splices.extend(mutations::of_new_constants(&file.old, parsed));
            }
            if !splices.is_empty() {
                texts.push((file.path.clone(), splice(&file.new, splices)));
            }
        }
        texts
    }
}

/// The names that a file calls, or decorates with, outside its functions.
fn called_at_load<'t>(parsed: &'t Parsed, functions: &[Function]) -> Vec<&'t str> {
    let is_outside =
        |at: usize| !functions.iter().any(|function| function.body.byte_range().contains(&at));
    let mut names = Vec::new();
    for node in parsed.nodes().into_iter().filter(|node| is_outside(node.start_byte())) {
        match node.kind() {
            "decorator" => names.extend(words(parsed.text_of(node))),
            "call" | "call_expression" => {
                names.extend(words(parsed.field(node, "function").unwrap_or_default()))
            }
            _ => {}
        }
    }
    names
}

/// A function's body without its docstring, which may hold its tests.
fn statements_of(parsed: &Parsed, function: &Function) -> Range<usize> {
    let body = function.body;
    let first = parsed.docstring(body).and_then(|docstring| docstring.next_named_sibling());
    first.unwrap_or(body).start_byte()..body.end_byte()
}

/// Gives a changed function its old body, unless that uses a name that is gone.
fn restore(parsed: &Parsed, function: &Function, olds: &[OldBody]) -> Option<Splice> {
    let [(old, body)] = olds else { return None };
    let now: HashSet<&str> = words(parsed.text).collect();
    let around: HashSet<&str> = words(&old[..body.start]).chain(words(&old[body.end..])).collect();
    let body = &old[body.clone()];
    if words(body).any(|word| around.contains(word) && !now.contains(word)) {
        return None;
    }
    if parsed.language != Language::Go {
        return Some(Splice::replace(statements_of(parsed, function), body));
    }
    // Go refuses an import that nothing uses, so the new body stays too.
    let end = if function.node.child_by_field_name("result").is_none() { "; return" } else { "" };
    Some(Splice::insert(function.body.start_byte() + 1, format!(" if true {{ {body}{end} }}; ")))
}

/// The functions of a file that are not its tests.
fn own_functions<'t>(parsed: &'t Parsed) -> Vec<Function<'t>> {
    let tests = inline::items(parsed);
    let mut functions = parsed.functions();
    functions.retain(|function| {
        !tests.iter().any(|test| test.range.contains(&function.node.start_byte()))
    });
    functions
}

/// Where a compiler minds unused names, the old body stays, behind a return.
fn empty(parsed: &Parsed, function: &Function, emptying: Emptying) -> Option<Splice> {
    let before_body = |statement: String| {
        let is_block = parsed.text_of(function.body).starts_with('{');
        is_block.then(|| Splice::insert(function.body.start_byte() + 1, format!(" {statement} ")))
    };
    let nothing =
        if parsed.language == Language::JavaScript { "undefined" } else { "undefined as never" };
    match parsed.language {
        Language::Python => Some(Splice::replace(statements_of(parsed, function), "return None")),
        Language::Shell => before_body("return 0;".into()),
        Language::Go if emptying == Emptying::Panic => {
            before_body("if true { panic(\"emptied\") };".into())
        }
        Language::Go => {
            before_body(format!("if true {{ return {} }};", go_zeroes(parsed, function)))
        }
        Language::Rust => {
            let value = rust_default(parsed.field(function.node, "return_type").unwrap_or("()"))
                .filter(|_| emptying != Emptying::Panic);
            before_body(match value {
                Some(value) => format!("if true {{ return {value}; }}"),
                None => "if true { panic!() }".into(),
            })
        }
        _ if function.name == "constructor" => {
            let first = function
                .body
                .named_child(0)
                .filter(|first| parsed.text_of(*first).starts_with("super("));
            let after = first.map_or(function.body.start_byte() + 1, |call| call.end_byte());
            Some(Splice::insert(after, " ; if (Date.now()) return; "))
        }
        _ if parsed.text_of(function.node).starts_with("set ") => None,
        _ if function.body.kind() == "statement_block" => {
            before_body(format!("if (Date.now()) return {nothing};"))
        }
        _ => Some(Splice::replace(function.body.byte_range(), format!("({nothing})"))),
    }
}

fn go_zeroes(parsed: &Parsed, function: &Function) -> String {
    let Some(result) = function.node.child_by_field_name("result") else { return String::new() };
    if result.kind() != "parameter_list" {
        return format!("*new({})", parsed.text_of(result));
    }
    let mut cursor = result.walk();
    let unnamed = result
        .named_children(&mut cursor)
        .filter(|part| part.child_by_field_name("name").is_none());
    crate::text::commas(
        unnamed.filter_map(|part| parsed.field(part, "type")).map(|kind| format!("*new({kind})")),
    )
}

/// A value for a type whose default is plain from its name.
fn rust_default(kind: &str) -> Option<String> {
    let (name, arguments) = kind.split_once('<').unwrap_or((kind, ""));
    let is_number = |name: &str| {
        name.starts_with(['i', 'u']) && (name[1..].parse::<u8>().is_ok() || &name[1..] == "size")
    };
    Some(match name.rsplit("::").next()?.trim() {
        "()" => "()".into(),
        "bool" => "false".into(),
        "f32" | "f64" => "0.0".into(),
        "Option" => "None".into(),
        "String" | "Vec" | "VecDeque" | "HashMap" | "HashSet" | "BTreeMap" | "BTreeSet"
        | "PathBuf" | "char" => "Default::default()".into(),
        "Result" if arguments.is_empty() => "Ok(())".into(),
        "Result" => format!("Ok({})", rust_default(arguments.split([',', '>']).next()?)?),
        name if is_number(name) => "0".into(),
        _ if kind.starts_with(['(', '[']) => "Default::default()".into(),
        name if name.starts_with('&') && name.ends_with("str") => "\"\"".into(),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_emptied_function_returns_a_default() {
        for (path, text, wanted) in [
            ("a.py", "def f(a):\n    b = a\n    return b\n", "def f(a):\n    return None\n"),
            ("a.js", "exports.f = a => a + 1", "exports.f = a => (undefined)"),
            (
                "a.ts",
                "function f(): number {return 1}",
                "function f(): number { if (Date.now()) return undefined as never; return 1}",
            ),
            (
                "a.go",
                "package a\nfunc F() (int, error) {g()}",
                "package a\nfunc F() (int, error) { if true { return *new(int), *new(error) }; g()}",
            ),
            (
                "a.rs",
                "fn f() -> io::Result<Vec<u8>> {g()}",
                "fn f() -> io::Result<Vec<u8>> { if true { return Ok(Default::default()); } g()}",
            ),
            ("a.rs", "fn f() -> Own {g()}", "fn f() -> Own { if true { panic!() } g()}"),
            ("a.sh", "f() { echo; }", "f() { return 0;  echo; }"),
        ] {
            let parsed = Parsed::file(path, text).unwrap();
            let splices = parsed
                .functions()
                .into_iter()
                .filter_map(|function| empty(&parsed, &function, Emptying::Default));
            assert_eq!(splice(text, splices), wanted);
        }
    }
}
