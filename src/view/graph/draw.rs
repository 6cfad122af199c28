//! A graph in Mermaid and in DOT. Whatever a title holds, it stays text.

use std::collections::BTreeSet;

use super::{EdgeKind, Graph, Node};
use crate::board::{Id, Status};
use crate::text;

const LONGEST_TITLE: usize = 60;
const CRITICAL: &str = "#d9480f";
const FILLS: [(&str, &str); 6] = [
    ("ready", "#d0ebff"),
    ("in_progress", "#fff3bf"),
    ("blocked", "#ffe3e3"),
    ("broken", "#ffe3e3"),
    ("done", "#d3f9d8"),
    ("dropped", "#e9ecef"),
];

impl Graph {
    pub fn mermaid(&self) -> String {
        // Mermaid reads `#35;` as a character, and nearly any punctuation as syntax, Markdown or HTML.
        let quoted = |lines: &[String]| {
            let spelt = |c: char| match c.is_ascii_punctuation() && !",./-'()".contains(c) {
                true => format!("#{};", u32::from(c)),
                false => c.to_string(),
            };
            lines
                .iter()
                .map(|line| line.chars().map(spelt).collect::<String>())
                .collect::<Vec<_>>()
                .join("<br>")
        };
        let name = |id: Id| id.to_string().replace('/', "_").replace('.', "p");
        let mut lines = vec!["flowchart LR".to_owned()];
        for node in &self.nodes {
            lines.push(format!(
                "{}[\"{}\"]:::{}",
                name(node.summary.id),
                quoted(&node.label()),
                node.state()
            ));
        }
        for edge in &self.edges {
            let arrow = match edge.kind {
                _ if edge.in_cycle => "-->|cycle|",
                _ if edge.critical => "==>",
                EdgeKind::After => "-.->",
                EdgeKind::DependsOn | EdgeKind::Implied => "-->",
            };
            lines.push(format!("{} {arrow} {}", name(edge.from), name(edge.to)));
        }
        for (number, (awaited, waiter)) in self.beyond_the_board().into_iter().enumerate() {
            lines.push(format!("other{number}([\"{}\"]) --> {}", quoted(&[awaited]), name(waiter)));
        }
        let used =
            FILLS.iter().filter(|(state, _)| self.nodes.iter().any(|node| node.state() == *state));
        lines.extend(used.map(|(state, fill)| format!("classDef {state} fill:{fill},color:#000")));
        lines.join("\n  ") + "\n"
    }

    pub fn dot(&self) -> String {
        let quoted = |lines: &[String]| {
            let spelt = |line: &String| {
                line.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
            };
            format!("\"{}\"", lines.iter().map(spelt).collect::<Vec<_>>().join("\\n"))
        };
        let mut lines = vec![
            "digraph board {".to_owned(),
            "rankdir=LR; node [shape=box, style=filled];".to_owned(),
        ];
        for node in &self.nodes {
            let fill = FILLS
                .iter()
                .find(|(state, _)| *state == node.state())
                .map_or("white", |(_, fill)| fill);
            lines.push(format!(
                "\"{}\" [label={}, fillcolor=\"{fill}\"];",
                node.summary.id,
                quoted(&node.label())
            ));
        }
        for edge in &self.edges {
            let style = match edge.kind {
                _ if edge.in_cycle => " [color=red, label=cycle]".into(),
                _ if edge.critical => format!(" [penwidth=2, color=\"{CRITICAL}\"]"),
                EdgeKind::After => " [style=dashed]".into(),
                EdgeKind::DependsOn | EdgeKind::Implied => String::new(),
            };
            lines.push(format!("\"{}\" -> \"{}\"{style};", edge.from, edge.to));
        }
        for (awaited, waiter) in self.beyond_the_board() {
            lines.push(format!("{} -> \"{waiter}\";", quoted(&[awaited])));
        }
        lines.join("\n  ") + "\n}\n"
    }

    /// The issues and missing items that nodes wait for, each with its waiter.
    fn beyond_the_board(&self) -> BTreeSet<(String, Id)> {
        self.beyond.iter().map(|it| (short(&it.awaited.to_string()), it.waiter)).collect()
    }
}

impl Node {
    /// Its status, or `ready`.
    pub fn state(&self) -> &'static str {
        if self.summary.ready { "ready" } else { self.summary.status.key() }
    }

    fn label(&self) -> [String; 2] {
        let item = &self.summary;
        let is_plain = item.status == Status::Todo && !item.ready;
        let remark =
            if is_plain { String::new() } else { format!(" ({})", self.state().replace('_', " ")) };
        [format!("{}{remark}", item.id), short(&item.title)]
    }
}

fn short(title: &str) -> String {
    text::shorten(&text::printable(&text::one_line(title)), LONGEST_TITLE)
}
