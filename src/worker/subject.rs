//! The subject of a commit that pmb makes for an item.

use crate::board::Item;
use crate::config::Config;
use crate::error::Result;
use crate::{github, template, text};

/// The longest header that commitlint's stock rules take.
const LONGEST: usize = 100;

/// By `commit_template`.
pub fn subject(config: &Config, item: &Item) -> Result<String> {
    render(config, &item.id.to_string(), &item.title)
}

pub fn render(config: &Config, id: &str, title: &str) -> Result<String> {
    let title = title_in_commit(config, title);
    let fill = |subject: &str| {
        let values = serde_json::json!({"id": id, "title": title, "subject": subject});
        template::render("commit_template", &config.commit_template, values)
            .map(|line| line.trim().to_owned())
    };
    let subject = conventional(&title);
    let whole = fill(&subject)?;
    match whole.encode_utf16().count().saturating_sub(LONGEST) {
        0 => Ok(whole),
        excess => {
            fill(&text::shorten(&subject, subject.chars().count().saturating_sub(excess).max(10)))
        }
    }
}

/// With the mirror on, a title may come from an issue, and must neither close nor ping anything when it is pushed.
pub fn title_in_commit(config: &Config, title: &str) -> String {
    if config.github.repo.is_some() { github::inert_title(title) } else { title.to_owned() }
}

/// A title with no capital at its start and no full stop at its end. A name keeps its capitals, as code.
fn conventional(title: &str) -> String {
    let title = title.trim().trim_end_matches('.');
    let (word, rest) = title.split_at(title.find(' ').unwrap_or(title.len()));
    if !word.starts_with(char::is_uppercase) {
        title.to_owned()
    } else if word.chars().skip(1).any(char::is_uppercase) {
        format!("`{word}`{rest}")
    } else {
        word.to_lowercase() + rest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_subject_keeps_commitlints_stock_rules() {
        for (title, wanted) in [
            ("Add the HTTP client.", "feat(w1/m1): add the HTTP client"),
            ("API returns 404", "feat(w1/m1): `API` returns 404"),
            ("Éviter les doublons", "feat(w1/m1): éviter les doublons"),
            ("2FA for all", "feat(w1/m1): 2FA for all"),
        ] {
            assert_eq!(render(&Config::default(), "w1/m1", title).unwrap(), wanted);
        }
        let long = render(&Config::default(), "w1/m1", &"Word ".repeat(40)).unwrap();
        assert_eq!(long.chars().count(), LONGEST);
    }
}
