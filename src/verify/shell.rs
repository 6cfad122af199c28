//! What can be told from the text of a shell command.

use std::ops::Range;

use tree_sitter::Node;

use crate::markdown::{Splice, splice};
use crate::syntax::{Language, Parsed};
use crate::tree::path;

/// Programs that only pass on what they read. Their success says nothing about what wrote it.
const PAGERS: [&str; 4] = ["tail", "head", "tee", "cat"];

/// Programs that start the next word as a program.
const WRAPPERS: [&str; 9] =
    ["env", "exec", "time", "timeout", "nice", "npx", "bunx", "xvfb-run", "command"];

const INTERPRETERS: [&str; 14] = [
    "sh", "bash", "dash", "zsh", ".", "source", "python", "python3", "node", "ruby", "perl", "php",
    "tsx", "ts-node",
];

/// One program that a command starts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Call {
    /// The program and its arguments, without quotes. It is never empty.
    pub words: Vec<String>,
    /// Whether another part of the command judges what it prints.
    pub is_examined: bool,
}

impl Call {
    /// The words from the program that does the work, as `pytest` in `uv run pytest`.
    pub fn unwrapped(&self) -> &[String] {
        let mut words = self.words.as_slice();
        loop {
            let rest = match words {
                [first, rest @ ..] if WRAPPERS.contains(&first.as_str()) => rest,
                [tool, verb, rest @ ..]
                    if ["uv", "poetry", "pipenv", "pdm"].contains(&tool.as_str())
                        && verb == "run" =>
                {
                    rest
                }
                [_, verb, rest @ ..] if verb == "exec" => rest,
                [python, flag, rest @ ..] if python.contains("python") && flag == "-m" => rest,
                _ => return words,
            };
            let is_option = |word: &&String| {
                word.starts_with('-') || word.starts_with(char::is_numeric) || word.contains('=')
            };
            words = &rest[rest.iter().take_while(is_option).count()..];
        }
    }

    /// The name of the program that does the work.
    pub fn program(&self) -> &str {
        self.unwrapped().first().map_or("", |program| path::name(program))
    }

    /// The file of the project that it runs as a program, as written.
    pub fn script(&self) -> Option<&str> {
        let (program, args) = self.unwrapped().split_first()?;
        let script = if INTERPRETERS.contains(&path::name(program)) {
            args.iter().find(|word| !word.starts_with('-'))?
        } else {
            Some(program).filter(|program| program.contains('/'))?
        };
        let is_plain =
            !script.starts_with('/') && !script.contains(['*', '?', '[', '{', '\\', '$', ' ']);
        is_plain.then_some(script)
    }
}

/// The programs that a command starts, in the order in which they are written.
pub fn calls(command: &str) -> Vec<Call> {
    let Some(parsed) = Parsed::new(Language::Shell, command) else { return Vec::new() };
    let mut examined = Vec::new();
    for pipeline in pipelines(&parsed) {
        let judge = pipeline.iter().rposition(|stage| !stage.is_pager).unwrap_or(0);
        examined.extend(pipeline.into_iter().take(judge).map(|stage| stage.range));
    }
    let mut calls = Vec::new();
    for node in parsed.nodes().into_iter().filter(|node| node.kind() == "command") {
        let mut cursor = node.walk();
        let parts: Vec<Node> = node
            .named_children(&mut cursor)
            .filter(|part| part.kind() != "variable_assignment")
            .collect();
        let unquoted = |part: &Node| parsed.text_of(*part).trim_matches(['"', '\'']).to_owned();
        let words: Vec<String> =
            parts.iter().map(unquoted).filter(|word| !word.is_empty()).collect();
        if !words.is_empty() {
            calls.push(Call {
                words,
                is_examined: is_within_substitution(node)
                    || examined.iter().any(|stage| stage.contains(&node.start_byte())),
            });
        }
    }
    calls
}

fn is_within_substitution(node: Node) -> bool {
    let mut outer = std::iter::successors(node.parent(), Node::parent);
    outer.any(|outer| matches!(outer.kind(), "command_substitution" | "process_substitution"))
}

/// One command of a pipeline, with its redirections.
struct Stage {
    range: Range<usize>,
    is_pager: bool,
}

/// The pipelines outside substitutions, as the shell reads them. The grammar binds a redirection
/// more loosely than `&&` and `|`, so its nesting is of no use here.
fn pipelines(parsed: &Parsed) -> Vec<Vec<Stage>> {
    let is_chain =
        |node: &Node| matches!(node.kind(), "list" | "pipeline" | "redirected_statement");
    let mut pipelines: Vec<Vec<Stage>> = Vec::new();
    for chain in parsed.nodes().into_iter().filter(is_chain) {
        if chain.parent().is_some_and(|outer| is_chain(&outer))
            || is_within_substitution(chain)
            || chain.has_error()
        {
            continue;
        }
        let mut stages: Vec<Stage> = Vec::new();
        let mut pending = vec![chain];
        while let Some(part) = pending.pop() {
            match part.kind() {
                _ if is_chain(&part) => pending
                    .extend(part.children(&mut part.walk()).collect::<Vec<_>>().into_iter().rev()),
                "&&" | "||" => pipelines.push(std::mem::take(&mut stages)),
                "|" | "|&" | "comment" => {}
                kind if kind.ends_with("_redirect") => {
                    if let Some(last) = stages.last_mut() {
                        last.range.end = part.end_byte();
                    }
                }
                kind => {
                    let program = parsed
                        .field(part, "name")
                        .filter(|_| kind == "command")
                        .unwrap_or_default();
                    stages.push(Stage {
                        range: part.byte_range(),
                        is_pager: PAGERS.contains(&path::name(program)),
                    });
                }
            }
        }
        pipelines.push(stages);
    }
    pipelines
}

/// What `sh` is given for a command, so that no failure in it is hidden. Of several lines each must
/// pass, as in a CI step, and a pipe that ends in pagers answers for what comes before them.
pub(super) fn script(command: &str) -> String {
    let has_pager = command.contains('|') && PAGERS.iter().any(|pager| command.contains(pager));
    let parsed = has_pager.then(|| Parsed::new(Language::Shell, command)).flatten();
    let script =
        parsed.map_or_else(|| command.to_owned(), |parsed| splice(command, unmasking(&parsed)));
    if command.trim().contains('\n') { format!("set -e; {script}") } else { script }
}

/// `sh` need not have `pipefail`, which would also fail `| grep -q`. So the status is passed round
/// the pagers on a descriptor of its own. What they leave unread is drained, so that `head` cuts no
/// test run short; only a program that writes without end, such as `yes`, is cut off, and passes.
fn unmasking(parsed: &Parsed) -> Vec<Splice> {
    const BEFORE: &str = "{ { { { { ";
    const BETWEEN: &str = "; } 8>&- 9>&- && echo 0 >&8 || echo $? >&8; } | { ";
    const AFTER: &str = " || echo $? >&8; head -c 200000000 >/dev/null; } >&9; } 8>&1 \
        | ( read a; read b; exit $((a && a != 141 ? a : ${b:-0})) ); } 9>&1; }";
    let mut splices = Vec::new();
    for stages in pipelines(parsed) {
        let kept = stages.iter().rposition(|stage| !stage.is_pager).unwrap_or(0);
        let ([first, .., last], Some([producer, pager])) =
            (&stages[..], stages.get(kept..kept + 2))
        else {
            continue;
        };
        let whole = &parsed.text[first.range.start..last.range.end];
        if whole.starts_with('!') || whole.contains("<<") {
            continue;
        }
        splices.push(Splice::insert(first.range.start, BEFORE));
        splices.push(Splice::replace(producer.range.end..pager.range.start, BETWEEN));
        splices.push(Splice::insert(last.range.end, AFTER));
    }
    splices
}

#[cfg(test)]
mod tests {
    use super::calls;

    #[test]
    fn scripts_are_told_from_the_files_that_a_command_only_reads() {
        let command = "CI=1 ./ci/gate.sh | tail && sh -e lint.sh | grep -q ok src/a.txt; /bin/true\n\
                       test \"$(timeout 5 uv run python 'tool.py')\" = 1";
        let scripts: Vec<(String, bool)> = calls(command)
            .iter()
            .filter_map(|call| Some((call.script()?.to_owned(), call.is_examined)))
            .collect();
        assert_eq!(
            scripts,
            [("./ci/gate.sh".into(), false), ("lint.sh".into(), true), ("tool.py".into(), true)]
        );
        assert_eq!(calls("python3 -m pytest -q")[0].program(), "pytest");
    }
}
