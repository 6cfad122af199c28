//! Files that were meant as settings, under a name that pmb does not read.

use crate::error::{Error, Result};

/// What an editor, a browser or a habit puts at the end of a name.
const ENDINGS: [&str; 9] = ["yaml", "yml", "md", "markdown", "txt", "json", "toml", "ini", "conf"];

/// Refuses a folder in which one of `names` is a slip for `wanted`. `folder` is how messages name it.
///
/// Backups and examples, such as `config.yaml.bak` and `config.example.yaml`, are no slips.
pub fn must_be_named(folder: &str, names: &[String], wanted: &str) -> Result<()> {
    let is_there = names.iter().any(|name| name == wanted);
    let is_slip = |name: &&String| {
        let lower = name.to_lowercase();
        // Beside the real file, one in another format is some other tool's.
        let is_foreign = [".json", ".toml", ".ini", ".conf"].iter().any(|it| lower.ends_with(it));
        let is_prose = lower.ends_with(".md") && !wanted.ends_with(".md");
        *name != wanted && !is_prose && !(is_there && is_foreign) && resembles(&lower, wanted)
    };
    let Some(found) = names.iter().filter(is_slip).min() else { return Ok(()) };
    let hint = if is_there {
        format!("move what it says into {folder}/{wanted}, and delete it")
    } else {
        format!("rename it to {folder}/{wanted}")
    };
    Err(Error::input("bad-config", format!("pmb does not read {folder}/{found}")).hint(hint))
}

fn resembles(name: &str, wanted: &str) -> bool {
    let (Some(found), Some(wanted)) = (stem(name), stem(&wanted.to_lowercase())) else {
        return false;
    };
    let synonyms: &[&str] = match wanted.as_str() {
        "config" => &["configuration", "pmb", "pmbconfig", "pm", "settings"],
        _ => &["antigoals", "dontdo"],
    };
    let is_yaml = name.contains(".yaml") || name.contains(".yml");
    strsim::damerau_levenshtein(&found, &wanted) <= 1
        || (synonyms.contains(&found.as_str()) && (is_yaml || wanted != "config"))
}

/// The letters and digits of a name without its endings, if it has only usual ones.
fn stem(name: &str) -> Option<String> {
    let mut parts = name.trim().trim_start_matches('.').split('.');
    let stem = parts.next()?.replace(['_', '-', ' ', '\''], "");
    let is_usual = |part: &str| {
        ENDINGS.contains(&part) || (part.len() == 4 && strsim::osa_distance(part, "yaml") == 1)
    };
    parts.all(is_usual).then_some(stem)
}
