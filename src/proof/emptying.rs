//! Keeping a change's names and taking out what they do.
//!
//! Tests that fail without the change only because a name is missing may do no more than import it.
//! They show that they need the code if they still fail once the name is there and does nothing.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::outline::Function;
use super::paths::is_prose;
use super::split::{File, Split, changed_lines};
use super::{inline, mutations};
use crate::git::RepoPath;
use crate::markdown::{Splice, splice};
use crate::syntax::{Language, Parsed};

/// What an emptied function does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Body {
    Default,
    /// For when a default value does not build.
    Panic,
}

/// Whether a runner's output says that the code could not be built or read.
pub(super) fn does_not_build(output: &str) -> bool {
    static SIGNS: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
        Regex::new(
            r"could not compile|\[(build|setup) failed\]|\b(Syntax|Indentation)Error\b|error TS\d+|Transform failed|[Ss]yntax error|COMPILATION ERROR|make.*\.o\] Error",
        )
    });
    SIGNS.as_ref().is_ok_and(|signs| signs.is_match(output))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

impl Split<'_> {
    /// The files of code that the change has, each parsed, if pmb knows its language.
    fn sources(&self) -> Vec<(&File, Parsed<'_>)> {
        self.code().filter_map(|file| Some((file, Parsed::file(&file.name, &file.new)?))).collect()
    }

    /// The full names of the functions that the changed files had. One that only moved is not new.
    fn old_functions(&self) -> HashSet<String> {
        let parsed = self.code().filter_map(|file| Parsed::file(&file.name, &file.old));
        parsed
            .flat_map(|old| {
                old.functions().into_iter().map(|function| function.full_name).collect::<Vec<_>>()
            })
            .collect()
    }

    /// Whether the red run, which printed `output`, may have failed only for a name that the change adds.
    pub fn may_lack_only_a_name(&self, output: &str) -> bool {
        static MISSING: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
            Regex::new(
                r"(?i)(import|name|attribute|reference)error|no module named|cannot find|not found|undefined|not (a function|a constructor|defined)|export|unexpected keyword|failed to (load|resolve)",
            )
        });
        if does_not_build(output) {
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
        let known = self.old_functions();
        self.sources().iter().any(|(_, parsed)| {
            own_functions(parsed).iter().any(|function| {
                !known.contains(&function.full_name) && mentioned.contains(function.name)
            })
        })
    }

    /// Whether the change has code in a language that pmb cannot empty.
    pub fn has_unknown_code(&self) -> bool {
        const OTHER: [&str; 18] = [
            "c", "cc", "cpp", "h", "hpp", "cs", "java", "kt", "swift", "rb", "php", "scala", "ex",
            "dart", "lua", "zig", "vue", "svelte",
        ];
        self.code().any(|file| {
            file.name.rsplit_once('.').is_some_and(|(_, extension)| OTHER.contains(&extension))
        })
    }

    /// The files that differ once the new functions are emptied. If there is none, the new constants
    /// get other values; failing that, the changed functions are emptied.
    pub fn emptied(&self, body: Body) -> Vec<(RepoPath, String)> {
        let (sources, known) = (self.sources(), self.old_functions());
        let emptying = |is_wanted: &dyn Fn(&File, &Parsed, &Function) -> bool,
                        file: &File,
                        parsed: &Parsed| {
            let wanted = own_functions(parsed)
                .into_iter()
                .filter(|function| is_wanted(file, parsed, function));
            wanted.filter_map(|function| empty(parsed, &function, body)).collect()
        };
        type Step<'s> = &'s dyn Fn(&File, &Parsed) -> Vec<Splice>;
        let steps: [Step; 3] = [
            &|file, parsed| {
                emptying(&|_, _, function| !known.contains(&function.full_name), file, parsed)
            },
            &|file, parsed| mutations::of_new_constants(&file.old, parsed),
            &|file, parsed| {
                emptying(
                    &|file, parsed, function| !file.old.contains(parsed.text_of(function.node)),
                    file,
                    parsed,
                )
            },
        ];
        for step in steps {
            let mut texts = Vec::new();
            for (file, parsed) in &sources {
                let splices = step(file, parsed);
                if !splices.is_empty() {
                    texts.push((file.path.clone(), splice(&file.new, splices)));
                }
            }
            if !texts.is_empty() {
                return texts;
            }
        }
        Vec::new()
    }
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
fn empty(parsed: &Parsed, function: &Function, body: Body) -> Option<Splice> {
    let before_body = |statement: String| {
        let is_block = parsed.text_of(function.body).starts_with('{');
        is_block.then(|| Splice::insert(function.body.start_byte() + 1, format!(" {statement} ")))
    };
    let nothing =
        if parsed.language == Language::JavaScript { "undefined" } else { "undefined as never" };
    match parsed.language {
        Language::Python => Some(Splice::replace(function.body.byte_range(), "return None")),
        Language::Shell => before_body("return 0;".into()),
        Language::Go if body == Body::Panic => {
            before_body("if true { panic(\"emptied\") };".into())
        }
        Language::Go => {
            before_body(format!("if true {{ return {} }};", go_zeroes(parsed, function)))
        }
        Language::Rust => {
            let value = rust_default(parsed.field(function.node, "return_type").unwrap_or("()"))
                .filter(|_| body == Body::Default);
            before_body(match value {
                Some(value) => format!("if true {{ return {value}; }}"),
                None => "if true { panic!() }".into(),
            })
        }
        _ if function.name == "constructor"
            || parsed.text_of(function.node).starts_with("set ") =>
        {
            None
        }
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
                .filter_map(|function| empty(&parsed, &function, Body::Default));
            assert_eq!(splice(text, splices), wanted);
        }
    }
}
