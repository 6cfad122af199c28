//! Finding secrets: tokens and private keys by their shape, and the user's own by their value.

mod known;
mod values;

use std::borrow::Cow;
use std::collections::HashSet;
use std::ffi::OsString;
use std::fmt::{self, Display};
use std::ops::Range;
use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};
use serde::Serialize;

pub use known::{except, learn_file};
pub use values::model_keys;

use crate::text;

const REDACTED: &str = "[redacted]";
const PRIVATE_KEY: &str = "private key";

/// Where a secret is. It never holds the secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Leak {
    pub path: String,
    /// Counted from 1 within the text that was scanned.
    pub line: usize,
    pub kind: &'static str,
}

impl Display for Leak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", self.kind, self.path)
    }
}

struct Rule {
    kind: &'static str,
    /// Every match holds one of these, so most text never compiles the pattern.
    hints: &'static [&'static str],
    pattern: &'static str,
    regex: OnceLock<Option<Regex>>,
}

const fn rule(kind: &'static str, hints: &'static [&'static str], pattern: &'static str) -> Rule {
    Rule { kind, hints, pattern, regex: OnceLock::new() }
}

static RULES: [Rule; 14] = [
    rule("GitHub token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], "gh[pousr]_[A-Za-z0-9]{36,}"),
    rule("GitHub token", &["github_pat_"], r"github_pat_\w{60,}"),
    rule("GitLab token", &["glpat-"], r"glpat-[\w-]{20,}"),
    rule("AWS access key", &["AKIA", "ASIA"], r"A[KS]IA[A-Z0-9]{16}\b"),
    rule("Anthropic key", &["sk-ant-"], r"sk-ant-[a-z]+[0-9]{2}-[\w-]{32,}"),
    rule(
        "OpenAI key",
        &["sk-"],
        r"sk-(?:(?:proj|svcacct|admin|or-v1)-[\w-]{40,}|[A-Za-z0-9]{48}\b)",
    ),
    rule("Google API key", &["AIza"], r"AIza[\w-]{35}"),
    rule("Slack token", &["xox"], r"xox[abeprs]-[0-9]{8,}-[A-Za-z0-9-]{16,}"),
    rule("Stripe key", &["k_live_"], "[sr]k_live_[A-Za-z0-9]{24,}"),
    rule("npm token", &["npm_"], r"npm_[A-Za-z0-9]{36}\b"),
    rule("PyPI token", &["pypi-AgE"], r"pypi-AgE[\w-]{50,}"),
    rule("Hugging Face token", &["hf_"], r"hf_[A-Za-z]{34}\b"),
    rule("SendGrid key", &["SG."], r"SG\.[\w-]{22}\.[\w-]{43}"),
    // A header alone, as in code that reads keys, is none: the body must follow, perhaps within a string.
    rule(
        PRIVATE_KEY,
        &["PRIVATE KEY"],
        r#"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?:[\s"'+,]|\\+[nr]|[A-Za-z-]+: [\w ,.-]*)*[A-Za-z0-9+/]{40,}(?:[A-Za-z0-9+/=]|(?:\s|\\+[nr])+[A-Za-z0-9+/=])*"#,
    ),
];

impl Rule {
    fn find<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        let compile = || RegexBuilder::new(self.pattern).unicode(false).build().ok();
        let hinted = self.hints.iter().any(|hint| text.contains(hint));
        let regex = hinted.then(|| self.regex.get_or_init(compile).as_ref()).flatten();
        let matches = regex.into_iter().flat_map(move |regex| regex.find_iter(text.as_bytes()));
        matches.map(|found| found.range()).filter(move |range| {
            let (before, secret) =
                (text.get(..range.start).unwrap_or_default(), text.get(range.clone()));
            self.kind == PRIVATE_KEY
                || (starts_a_word(before) && !secret.is_some_and(is_placeholder))
        })
    }
}

/// Inside a longer word, such as a run of base64, a prefix is chance. An escape such as `\n` ends a word too.
fn starts_a_word(before: &str) -> bool {
    let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'+';
    match before.as_bytes() {
        [.., b'\\', _] | [.., b'%', _, _] | [.., b'[', _, b'm'] | [.., b'[' | b';', _, _, b'm'] => {
            true
        }
        bytes => !bytes.last().is_some_and(in_word),
    }
}

fn is_placeholder(token: &str) -> bool {
    const WORDS: [&str; 9] = [
        "example",
        "xxxxxx",
        "000000",
        "1234567",
        "abcdefg",
        "placeholder",
        "redacted",
        "dummy",
        "your",
    ];
    // The token in GitHub's own documentation, without its prefix.
    const DOCUMENTED: &str = "16c7e42f292c6912e7710c838347ae178b4a";
    let lower = token.to_ascii_lowercase();
    // A short word turns up in a long random token by chance, but hardly in one letter case.
    let holds = |word: &&str| match word.len() {
        ..6 => token.contains(word) || token.contains(&word.to_ascii_uppercase()),
        _ => lower.contains(word),
    };
    WORDS.iter().any(holds)
        || lower.ends_with(DOCUMENTED)
        || token.bytes().collect::<HashSet<_>>().len() < 9
}

/// The first secret in text that a change adds to `path`.
pub fn scan(path: &str, added_text: &str) -> Option<Leak> {
    let (range, kind) = find(added_text).into_iter().next()?;
    Some(Leak { path: path.to_owned(), line: text::line_at(added_text, range.start), kind })
}

/// Whether a file that is named as one for secrets is often committed without any, as `.env.test` is.
pub fn may_hold_plain_settings(path: &str) -> bool {
    let name = crate::tree::path::name(path).to_lowercase();
    name.strip_prefix(".env.").is_some_and(|variant| {
        !["local", "prod", "secret"].iter().any(|word| variant.contains(word))
    })
}

/// Whether files of this name are made to hold secrets.
pub fn is_secret_file(path: &str) -> bool {
    const NAMES: [&str; 10] = [
        ".env",
        ".netrc",
        ".pgpass",
        ".pypirc",
        ".git-credentials",
        ".dev.vars",
        "id_rsa",
        "id_dsa",
        "id_ecdsa",
        "id_ed25519",
    ];
    const PUBLIC: [&str; 9] =
        ["example", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema", "ts"];
    let path = format!("/{}", path.to_lowercase());
    let name = path.rsplit('/').next().unwrap_or_default();
    let is_public =
        |variant: &str| variant.split(['.', '-', '_']).any(|word| PUBLIC.contains(&word));
    NAMES.contains(&name)
        || name.strip_prefix(".env.").is_some_and(|variant| !is_public(variant))
        || path.ends_with("/.aws/credentials")
}

/// Replaces every secret.
pub fn redact(text: &str) -> String {
    replace(text).into_owned()
}

/// The variables of pmb's environment that hold a GitHub token, with their values.
pub(super) fn github_variables() -> impl Iterator<Item = (OsString, OsString)> {
    std::env::vars_os().filter(|(name, _)| names_github_token(&name.to_string_lossy()))
}

fn names_github_token(name: &str) -> bool {
    let has = |words: [&str; 2]| name.split('_').any(|word| words.contains(&word));
    has(["GH", "GITHUB"]) && has(["TOKEN", "PAT"])
}

/// Redacts output that comes line by line, where a private key spans many lines.
#[derive(Debug, Default)]
pub struct Redactor {
    in_key: bool,
}

impl Redactor {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn line<'a>(&mut self, line: &'a str) -> Cow<'a, str> {
        if self.in_key {
            let is_base64 = |c: char| c.is_ascii_alphanumeric() || "+/=".contains(c);
            let last_word = line.split_whitespace().last().unwrap_or_default();
            if last_word.len() >= 4
                && last_word.chars().all(is_base64)
                && (last_word.len() >= 40 || last_word == line)
            {
                return REDACTED.into();
            }
            // Only blank lines and headers such as `Proc-Type: 4,ENCRYPTED` come before the body.
            self.in_key = last_word.is_empty() || line.contains(": ");
        }
        self.in_key |= line.contains("PRIVATE KEY")
            && line.contains("-----BEGIN")
            && !line.contains("-----END");
        replace(line)
    }
}

/// In the order of their starts.
fn find(text: &str) -> Vec<(Range<usize>, &'static str)> {
    let shaped = RULES.iter().filter(|_| text.len() >= 20);
    let mut found: Vec<_> =
        shaped.flat_map(|rule| rule.find(text).map(|range| (range, rule.kind))).collect();
    found.extend(known::find(text));
    found.sort_by_key(|(range, _)| range.start);
    found
}

fn replace(text: &str) -> Cow<'_, str> {
    let found = find(text);
    if found.is_empty() {
        return text.into();
    }
    let (mut clean, mut done) = (String::new(), 0);
    for (range, _) in found {
        if let Some(kept) = text.get(done..range.start) {
            clean.extend([kept, REDACTED]);
        }
        done = done.max(range.end);
    }
    (clean + text.get(done..).unwrap_or_default()).into()
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    fn noise(length: usize) -> String {
        let mut random = fastrand::Rng::with_seed(3);
        (0..length).map(|_| random.alphanumeric()).collect()
    }

    pub fn github_token() -> String {
        format!("ghp_{}", noise(36))
    }

    fn key(line_end: &str) -> String {
        let fence = |word| format!("-----{word} RSA PRIVATE KEY-----");
        [fence("BEGIN"), noise(64), noise(64), noise(12), fence("END")].join(line_end)
    }

    #[test]
    fn each_kind_is_found_and_redacted() {
        let letters = noise(80).replace(|c: char| c.is_ascii_digit(), "");
        let samples = [
            github_token(),
            format!("github_pat_{}", noise(82)),
            format!("glpat-{}", noise(20)),
            format!("AKIA{}", noise(16).to_uppercase()),
            format!("sk-ant-api03-{}", noise(90)),
            format!("sk-proj-{}", noise(90)),
            format!("AIza{}", noise(35)),
            format!("xoxb-{}-{}", 9_182_736_450_u64, noise(24)),
            format!("sk_live_{}", noise(24)),
            format!("npm_{}", noise(36)),
            format!("pypi-AgE{}", noise(60)),
            format!("hf_{}", &letters[..34]),
            format!("SG.{}.{}", noise(22), noise(43)),
            key("\r\n"),
        ];
        for (sample, rule) in samples.iter().zip(&RULES) {
            let text = format!("é\nkey = \"{sample}\"\n");
            assert_eq!(scan("a", &text), Some(Leak { path: "a".into(), line: 2, kind: rule.kind }));
            assert_eq!(scan("a", &redact(&text)), None, "{}", rule.kind);
        }
    }

    #[test]
    fn secrets_are_redacted_within_json_and_across_lines() {
        let event = serde_json::json!({"output": format!("a\n{}\n{}", github_token(), key("\n"))})
            .to_string();
        assert_eq!(
            redact(&event),
            r#"{"output":"a\n[redacted]\n[redacted]\n-----END RSA PRIVATE KEY-----"}"#
        );
        learn_file(".env", "A=an-odd-token");
        let mut redactor = Redactor::new();
        let lines: Vec<String> = (key("\n") + "\nafter\nan-odd-token!")
            .lines()
            .map(|l| redactor.line(l).into())
            .collect();
        assert_eq!(
            lines[1..],
            [REDACTED, REDACTED, REDACTED, "-----END RSA PRIVATE KEY-----", "after", "[redacted]!"]
        );
    }

    #[test]
    fn examples_and_placeholders_pass() {
        for text in [
            format!("AKIA{}", "IOSFODNN7EXAMPLE"),
            format!("ghp_{}", "x".repeat(36)),
            format!("ghp_{}", "a1".repeat(18)),
            format!("sk-ant-api03-your-key-goes-here-{}", noise(20)),
            format!("{}AIza{}", noise(20), noise(60)),
            format!("if line == \"-----BEGIN {0}-----\" {{\n...\n-----END {0}-----", "PRIVATE KEY"),
        ] {
            assert_eq!(scan("a", &text), None, "{text}");
        }
    }

    #[test]
    fn files_and_variables_are_known_by_name() {
        assert!(
            [".env", "api/.env.local", ".ENV.production", "a/id_rsa", ".aws/credentials"]
                .map(is_secret_file)
                == [true; 5]
        );
        assert!(
            [".env.example", ".env.local.sample", "id_rsa.pub", "src/env.rs", ".envrc"]
                .map(is_secret_file)
                == [false; 5]
        );
        assert!(
            ["GH_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "HOMEBREW_GITHUB_API_TOKEN"]
                .map(names_github_token)
                == [true; 3]
        );
        assert!(
            ["GITHUB_PATH", "HIGH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"].map(names_github_token)
                == [false; 3]
        );
    }
}
