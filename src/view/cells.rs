//! Fitting text into the cells of a terminal, where a character may take two.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::text::printable;

/// The text on one line of at most `cells` cells, ending in an ellipsis if some was cut.
pub fn clip(text: &str, cells: usize) -> String {
    let text = printable(text).replace(['\n', '\t'], " ");
    match cells {
        _ if text.width() <= cells => text,
        0 => String::new(),
        _ => format!("{}…", fitting(&text, cells - 1).trim_end()),
    }
}

/// One line broken into several, between words where that is possible. The last of `most` lines is clipped.
pub fn wrap(text: &str, cells: usize, most: usize) -> Vec<String> {
    let (text, cells) = (printable(text).replace('\n', " ").replace('\t', "    "), cells.max(2));
    let (mut lines, mut rest) = (Vec::new(), text.as_str());
    while lines.len() + 1 < most {
        let fits = fitting(rest, cells);
        let Some(after) = rest.strip_prefix(fits).filter(|after| !after.is_empty()) else { break };
        let words =
            fits.rsplit_once(' ').map(|(words, _)| words).filter(|words| words.width() > cells / 2);
        let line = words.filter(|_| !after.starts_with(' ')).unwrap_or(fits);
        lines.push(line.trim_end().to_owned());
        rest = rest.strip_prefix(line).unwrap_or_default().trim_start();
    }
    lines.push(clip(rest, cells));
    lines
}

/// The longest start of a text that takes at most `cells` cells.
fn fitting(text: &str, cells: usize) -> &str {
    let mut used = 0;
    let over = text.char_indices().find(|(_, c)| {
        // The selector for emoji style widens the character before it.
        used += if *c == '\u{fe0f}' { 1 } else { c.width().unwrap_or(1).min(2) };
        used > cells
    });
    over.and_then(|(end, _)| text.get(..end)).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(8), ..ProptestConfig::default() })]

        #[test]
        fn wrapping_fits_and_loses_no_letter(text in "([a-z]{1,12}|[看板計画]{1,6}|🚀|e\u{301}| ){0,30}", cells in 2..40usize) {
            let lines = wrap(&text, cells, usize::MAX);
            prop_assert!(lines.iter().all(|line| line.width() <= cells), "{lines:?}");
            prop_assert_eq!(lines.concat().replace(' ', ""), text.replace(' ', ""));
            prop_assert!(clip(&text, cells).width() <= cells);
        }
    }
}
