//! What can be told from the text of a shell command.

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
    /// Whether the command sets a variable for it.
    pub has_variables: bool,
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
    let mut calls = Vec::new();
    for node in parsed.nodes().into_iter().filter(|node| node.kind() == "command") {
        let mut cursor = node.walk();
        let (variables, parts): (Vec<Node>, Vec<Node>) =
            node.named_children(&mut cursor).partition(|part| part.kind() == "variable_assignment");
        let unquoted = |part: &Node| parsed.text_of(*part).trim_matches(['"', '\'']).to_owned();
        let words: Vec<String> =
            parts.iter().map(unquoted).filter(|word| !word.is_empty()).collect();
        if !words.is_empty() {
            calls.push(Call {
                words,
                is_examined: is_examined(&parsed, node),
                has_variables: !variables.is_empty(),
            });
        }
    }
    calls
}

fn is_examined(parsed: &Parsed, command: Node) -> bool {
    let mut inner = command;
    while let Some(outer) = inner.parent() {
        if is_substitution(outer) {
            return true;
        }
        if outer.kind() == "pipeline"
            && stages(outer)
                .iter()
                .any(|stage| stage.start_byte() > inner.start_byte() && !is_pager(parsed, *stage))
        {
            return true;
        }
        inner = outer;
    }
    false
}

fn is_substitution(node: Node) -> bool {
    matches!(node.kind(), "command_substitution" | "process_substitution")
}

fn stages(pipeline: Node) -> Vec<Node> {
    let mut cursor = pipeline.walk();
    pipeline.named_children(&mut cursor).filter(|stage| stage.kind() != "comment").collect()
}

fn is_pager(parsed: &Parsed, stage: Node) -> bool {
    match stage.kind() {
        "command" => stage
            .child_by_field_name("name")
            .is_some_and(|name| PAGERS.contains(&path::name(parsed.text_of(name)))),
        "redirected_statement" => {
            stage.child_by_field_name("body").is_some_and(|body| is_pager(parsed, body))
        }
        "pipeline" => stages(stage).into_iter().all(|stage| is_pager(parsed, stage)),
        _ => false,
    }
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
/// the pagers on a descriptor of its own, and what they leave unread is drained.
fn unmasking(parsed: &Parsed) -> Vec<Splice> {
    let mut splices = Vec::new();
    for pipeline in parsed.nodes().into_iter().filter(|node| node.kind() == "pipeline") {
        let all = stages(pipeline);
        let kept = all.iter().rposition(|stage| !is_pager(parsed, *stage)).unwrap_or(0);
        let (Some(&first), Some(last), Some(pager)) =
            (all.first(), all.get(kept), all.get(kept + 1))
        else {
            continue;
        };
        let start = last_command_of(first).start_byte();
        let is_nested = std::iter::successors(pipeline.parent(), Node::parent).any(|outer| {
            is_substitution(outer)
                || (outer.kind() == "pipeline" && outer.end_byte() > pipeline.end_byte())
        });
        let whole = &parsed.text[start..pipeline.end_byte()];
        if is_nested || pipeline.has_error() || whole.starts_with('!') || whole.contains("<<") {
            continue;
        }
        let producer = &parsed.text[start..last.end_byte()];
        let pagers = &parsed.text[pager.start_byte()..pipeline.end_byte()];
        splices.push(Splice::replace(
            start..pipeline.end_byte(),
            format!(
                "{{ {{ {{ {{ {{ {producer}; }} 8>&- 9>&- && echo 0 >&8 || echo $? >&8; }} \
                 | {{ {pagers} || echo $? >&8; cat >/dev/null; }} >&9; }} 8>&1 | ( read a; read b; exit $((a ? a : ${{b:-0}})) ); }} 9>&1; }}"
            ),
        ));
    }
    splices
}

/// The grammar puts all of `a && b 2>&1` before a pipe, where the shell puts only `b`.
fn last_command_of(stage: Node) -> Node {
    let inner = match stage.kind() {
        "redirected_statement" => stage.child_by_field_name("body"),
        "list" => stages(stage).pop(),
        _ => None,
    };
    inner.map_or(stage, last_command_of)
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
