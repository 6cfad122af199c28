//! Markdown tables, and the targets that were missed.

#[derive(Default)]
pub struct Report {
    misses: Vec<String>,
}

impl Report {
    /// Gives a figure as a cell; one above its limit is bold, and is listed after its group.
    pub fn judge(&mut self, what: &str, value: f64, limit: f64) -> String {
        if value <= limit {
            return figure(value);
        }
        self.misses.push(format!("{what}: {}, target {}", figure(value), figure(limit)));
        format!("**{}**", figure(value))
    }

    /// The worst growth from one size to the next, scaled to a tenfold step.
    pub fn growth(&mut self, what: &str, sizes: &[usize], values: &[Option<f64>]) -> String {
        let step = |at: usize| {
            Some(
                (values[at]? / values[at - 1]?)
                    .powf(1.0 / (sizes[at] as f64 / sizes[at - 1] as f64).log10()),
            )
        };
        let worst = (1..sizes.len()).filter_map(step).reduce(f64::max);
        worst.map_or("–".into(), |worst| self.judge(&format!("growth of {what}"), worst, 12.0))
    }

    pub fn list_misses(&mut self) {
        if !self.misses.is_empty() {
            println!("\nMissed:\n");
            self.misses.drain(..).for_each(|miss| println!("- {miss}"));
        }
    }
}

/// Prints a table's title and head. Its rows follow as they are measured.
pub fn table(title: &str, columns: impl IntoIterator<Item = impl ToString>) {
    let columns: Vec<String> = columns.into_iter().map(|column| column.to_string()).collect();
    println!(
        "\n### {title}\n\n| {} |\n|---|{}",
        columns.join(" | "),
        "--:|".repeat(columns.len() - 1)
    );
}

pub fn row(name: &str, cells: impl IntoIterator<Item = String>) {
    println!("| {name} | {} |", cells.into_iter().collect::<Vec<_>>().join(" | "));
}

/// A number with no more digits than a timing can bear.
pub fn figure(value: f64) -> String {
    match value {
        ..0.1 => format!("{value:.3}"),
        ..1.5 => format!("{value:.2}"),
        ..10.0 => format!("{value:.1}"),
        _ => count(value.round() as usize),
    }
}

pub fn optional(value: Option<f64>) -> String {
    value.map_or("–".into(), figure)
}

pub fn count(number: usize) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", count(number / 1000), number % 1000)
    }
}
