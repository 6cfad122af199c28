//! Picking the secret values out of variables and files.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::text;
use crate::tree::path;

/// A shorter value is a flag or a stand-in, and would match ordinary words.
const SHORTEST: usize = 12;

/// The variables that hold a key for a model service.
const MODEL_KEYS: [&str; 23] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AZURE_OPENAI_API_KEY",
    "CEREBRAS_API_KEY",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CODEX_API_KEY",
    "CURSOR_API_KEY",
    "DASHSCOPE_API_KEY",
    "DEEPSEEK_API_KEY",
    "FIREWORKS_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "GOOGLE_GENERATIVE_AI_API_KEY",
    "GROQ_API_KEY",
    "MISTRAL_API_KEY",
    "MOONSHOT_API_KEY",
    "OPENAI_API_KEY",
    "OPENCODE_API_KEY",
    "OPENROUTER_API_KEY",
    "TOGETHER_API_KEY",
    "XAI_API_KEY",
];

/// The variables that only agents get: the model keys, but for those that are `passed` on.
pub fn model_keys(passed: &[String]) -> Vec<&'static str> {
    MODEL_KEYS.into_iter().filter(|key| !passed.iter().any(|name| name.trim() == *key)).collect()
}

pub(super) fn of_variable(name: &str, value: &str) -> Vec<String> {
    let is_path = || value.starts_with('/') && Path::new(value).exists();
    if password_in(value).is_some() || (names_secret(name) && !is_path()) {
        value.lines().flat_map(with_parts).collect()
    } else {
        Vec::new()
    }
}

/// In a file of settings that is every value. In any other, such as data or generated code, it is
/// those with the name or the look of a secret.
pub(super) fn of_file(file: &str, content: &str) -> Vec<String> {
    static SETTING: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
        Regex::new(
            r#"(?-u:([\w.-]+)["']?[ \t]*[=:][ \t]*)(?:"((?:\\.|[^"\\])*)"|'([^']*)'|([^ \t"'{\[](?:[^,]|,+ *[^", ])*))"#,
        )
    });
    let Ok(setting) = &*SETTING else { return Vec::new() };
    let name = path::name(file).to_lowercase();
    let is_settings = name.starts_with(".env")
        || [".env", ".vars", ".properties", ".ini"].iter().any(|end| name.ends_with(end))
        || names_secret(&name);
    let lines: Vec<&str> = text::without_bom(content).trim().lines().map(str::trim).collect();
    let mut values = Vec::new();
    for line in &lines {
        let is_comment = line.starts_with('#');
        let mut settings = Vec::new();
        // The `=` of base64 and the `:` of an address set nothing.
        let is_bare = line
            .trim_end_matches('=')
            .split("://")
            .next()
            .is_some_and(|start| !start.contains(['=', ':']));
        if is_bare {
            let is_alone = lines.len() == 1 && !line.contains(' ');
            let words = line.split([' ', '\t', '"', '\'', ',', '<', '>']);
            values.extend(words.filter(|word| is_alone || looks_random(word)).flat_map(with_parts));
        } else {
            settings.extend(setting.captures_iter(line));
        }
        for found in settings {
            let value = match (found.get(2).or(found.get(3)), found.get(4)) {
                (Some(quoted), _) => quoted.as_str().replace("\\\"", "\"").replace("\\n", "\n"),
                (None, Some(plain)) => plain.as_str().split(" #").take(1).collect(),
                (None, None) => continue,
            };
            let is_named = found.get(1).is_some_and(|key| names_secret(key.as_str()));
            if (is_settings && !is_comment) || is_named || looks_random(&value) {
                values.extend(value.lines().flat_map(with_parts));
            }
        }
    }
    values
}

/// A value, and the password in it, as far as they are long enough.
fn with_parts(value: &str) -> Vec<String> {
    let value = value.trim();
    let is_worth_keeping = |part: &&str| {
        part.chars().count() >= SHORTEST && !part.starts_with("-----") && !is_local_address(part)
    };
    let parts = [Some(value), password_in(value), value.strip_prefix("Bearer ")];
    parts.into_iter().flatten().filter(is_worth_keeping).map(String::from).collect()
}

fn names_secret(name: &str) -> bool {
    const WORDS: [&str; 8] = ["KEY", "KEYS", "PASS", "PWD", "PAT", "AUTH", "DSN", "COOKIE"];
    const PARTS: [&str; 7] =
        ["SECRET", "TOKEN", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "APIKEY"];
    // These say where a secret is or what it is for.
    const ENDINGS: [&str; 9] =
        ["_FILE", "_PATH", "_DIR", "_SOCK", "_NAME", "_TYPE", "_HOST", "_DOMAIN", "_USER"];
    let name = name.to_uppercase();
    let is_named = name.split(['_', '-', '.']).any(|word| WORDS.contains(&word))
        || PARTS.iter().any(|part| name.contains(part));
    is_named
        && name != "PWD"
        && !name.starts_with("GIT_CONFIG_KEY_")
        && !ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// One word in which letters and digits take turns, as they do in no name or date.
fn looks_random(value: &str) -> bool {
    let pairs = value.as_bytes().windows(2);
    let turns = pairs.filter(|pair| {
        pair.iter().any(u8::is_ascii_digit) && pair.iter().any(u8::is_ascii_alphabetic)
    });
    password_in(value).is_some() || (turns.count() >= 3 && !value.contains([' ', '(']))
}

/// The password of an address such as `postgres://app:PASSWORD@host/name`.
fn password_in(value: &str) -> Option<&str> {
    let authority = value.split_once("://")?.1.split(['/', ' ']).next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
}

/// Such as `http://localhost:3000`, which any code may name.
fn is_local_address(value: &str) -> bool {
    let address = value.split_once("://").map_or(value, |(_, address)| address);
    let rest = address.strip_prefix("localhost").or(address.strip_prefix("127.0.0.1"));
    rest.is_some_and(|rest| rest.chars().all(|c| c.is_ascii_digit() || ":/".contains(c)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALUE: &str = "Hunter2Zq81xPw";

    #[test]
    fn a_value_is_found_however_its_file_is_written() {
        for (file, content) in [
            (".env", "A=@"),
            (".env.test", "\u{feff}# note\r\nexport A = \"@\"\r\n"),
            (".env.test", "A=@ # the key"),
            (".env.test", "# OLD_TOKEN=@"),
            (".env", "URL='postgres://app:@@db.invalid/app'"),
            ("local.json", r#"{"port": 1, "a": {"b": "@"}}"#),
            ("local.yaml", "db:\n  login: @\n  others:\n"),
            ("local.yaml", "all:\n  - @\n"),
            ("local.xml", "<a>@</a>\n<b/>"),
            ("settings.py", "DEBUG = True\nA = '@'"),
            ("address", "redis://:@@cache.invalid\n"),
            ("login", "machine a\npassword @\n"),
        ] {
            let values = of_file(file, &content.replacen('@', VALUE, 1));
            assert!(values.contains(&VALUE.to_owned()), "{content}: {values:?}");
        }
        assert_eq!(of_file(".env", "A=\"correct horse battery\""), ["correct horse battery"]);
        assert_eq!(of_file("a.toml", "password = 'correct horse'"), ["correct horse"]);
        assert_eq!(of_file("a.txt", "correcthorsebattery\n"), ["correcthorsebattery"]);
    }

    #[test]
    fn what_any_code_may_hold_is_no_secret() {
        for (file, content) in [
            (".env", "A=development\nB=http://localhost:3000/\n# Note: this is for the tests"),
            ("data.json", r#"{"title": "A rather long title", "at": "2020-01-02T03:04:05"}"#),
            ("made.py", "handler = make_request_handler(v1a2b3)\nimport something_long"),
        ] {
            assert_eq!(of_file(file, content), [""; 0], "{content}");
        }
    }

    #[test]
    fn a_variable_is_secret_by_its_name_or_its_password() {
        for name in ["SERVICE_API_KEY", "PGPASSWORD", "npm_config__authToken", "MYSQL_PWD"] {
            assert_eq!(of_variable(name, VALUE), [VALUE], "{name}");
            assert_eq!(of_variable(name, "elevenchars"), [""; 0], "{name}");
        }
        for name in ["PWD", "GIT_AUTHOR_NAME", "SSH_AUTH_SOCK", "GIT_CONFIG_KEY_0", "KEYBOARD"] {
            assert_eq!(of_variable(name, VALUE), [""; 0], "{name}");
        }
        let address = format!("postgres://app:{VALUE}@db.invalid/app");
        assert_eq!(of_variable("DATABASE_URL", &address), [&address, VALUE]);
    }
}
