//! The API's address and the token. No file of a repository has a say in either.

use std::net::IpAddr;
use std::time::Duration;

use ureq::http::Uri;

use crate::config::Config;
use crate::error::{Error, Result};
use crate::process::Spawn;

const GITHUB_COM: &str = "https://api.github.com";

/// It has no `Debug`, so that the token cannot be printed by accident.
#[derive(Clone)]
pub struct Access {
    /// Without a slash at the end.
    pub api: String,
    /// The scheme, host and port of `api`. The token goes nowhere else.
    pub(super) origin: String,
    pub(super) token: String,
    pub is_loopback: bool,
}

impl Access {
    /// From the environment, the user's own configuration and `gh`. `remote` is the URL of the project's
    /// remote, and `needs` names the permissions, for the error.
    pub fn find(config: &Config, remote: Option<&str>, needs: &str) -> Result<Self> {
        let host = remote.and_then(host_and_repository).map(|(host, _)| host);
        let mut access = Self::new(&address_for(host.as_deref(), chosen_address(config)), "")?;
        let web = access.web();
        let host = web.split_once("://").map_or("", |(_, host)| host);
        let names = ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"];
        let mut names = names.into_iter().skip(if access.api.ends_with("/api/v3") { 0 } else { 2 });
        let missing = |what: &str| {
            Error::input("no-token", format!("{what}; pmb needs one with {needs}"))
                .hint("set GH_TOKEN or GITHUB_TOKEN, or run `gh auth login`")
        };
        access.token = (names.find_map(variable).or_else(|| stored_by_gh(host)))
            .ok_or_else(|| missing(&format!("there is no GitHub token for {host}")))?;
        if !access.token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(missing(
                "the GitHub token holds a space or another character that no token has",
            ));
        }
        Ok(access)
    }

    pub fn new(api: &str, token: &str) -> Result<Self> {
        let bad = || {
            Error::input(
                "bad-api-url",
                "GitHub's address must be an https URL without a login, or http on this machine",
            )
            .hint("correct GITHUB_API_URL, or `github.api_url` in your own pmb/config.yaml")
        };
        let uri: Uri = api.parse().map_err(|_| bad())?;
        let (scheme, authority) = uri.scheme_str().zip(uri.authority()).ok_or_else(bad)?;
        let host = authority.host().trim_matches(['[', ']']);
        let is_loopback = host == "localhost"
            || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
        if !(scheme == "https" || (scheme == "http" && is_loopback))
            || authority.as_str().contains('@')
        {
            return Err(bad());
        }
        let origin = format!("{scheme}://{}", authority.as_str().to_lowercase());
        let api = format!("{origin}{}", uri.path().trim_end_matches('/'));
        Ok(Self { api, origin, token: token.to_owned(), is_loopback })
    }

    /// Where people see what the API serves.
    pub fn web(&self) -> String {
        if self.api == self.origin {
            self.origin.replacen("://api.", "://", 1)
        } else {
            self.origin.clone()
        }
    }

    /// Whether a remote on this host lives behind the API.
    fn serves(&self, remote_host: &str) -> bool {
        // A tunnel or a test server has no name of its own to compare.
        if self.is_loopback && remote_host.trim_start_matches("ssh.").starts_with("github.") {
            return true;
        }
        let web = self.web().parse::<Uri>().ok();
        web.as_ref().and_then(Uri::host).is_some_and(|host| is_same_host(remote_host, host))
    }
}

/// An alias from ssh's configuration, such as `github.com-work`, is common.
fn is_same_host(remote_host: &str, host: &str) -> bool {
    let rest = remote_host.trim_start_matches("ssh.").strip_prefix(host);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
}

/// An Enterprise address is set once for all of a user's projects, and is not meant for those on github.com.
fn address_for(remote_host: Option<&str>, chosen: Option<String>) -> String {
    let is_on_github_com = remote_host.is_some_and(|host| is_same_host(host, "github.com"));
    let is_enterprise = |address: &str| {
        Access::new(address, "").is_ok_and(|access| {
            !access.is_loopback
                && (access.api.ends_with("/api/v3") || access.api.ends_with(".ghe.com"))
        })
    };
    match chosen {
        Some(address) if !(is_on_github_com && is_enterprise(&address)) => address,
        _ => GITHUB_COM.into(),
    }
}

fn chosen_address(config: &Config) -> Option<String> {
    variable("GITHUB_API_URL").or_else(|| config.github.api_url.clone())
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn stored_by_gh(host: &str) -> Option<String> {
    let output = Spawn::new("gh", ["auth", "token", "--hostname", host])
        .deadline(Duration::from_secs(20))
        .capture();
    let output = output.ok().filter(|output| output.end.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
        .filter(|token| !token.is_empty())
}

/// The `owner/name` in a remote's URL, if its host is github.com or that of the API which the user has named.
pub fn remote_repository(url: &str, config: &Config) -> Option<String> {
    let (host, repository) = host_and_repository(url)?;
    let access = Access::new(&address_for(Some(&host), chosen_address(config)), "");
    // A bad address gets its own error, when it is first used.
    (is_same_host(&host, "github.com") || access.map_or(true, |access| access.serves(&host)))
        .then_some(repository)
}

/// Whether it reads `owner/name`.
pub fn is_repository_name(name: &str) -> bool {
    Config::parse(&serde_json::json!({"github": {"repo": name}}).to_string()).is_ok()
}

fn host_and_repository(url: &str) -> Option<(String, String)> {
    let (authority, path) = match url.trim().split_once("://") {
        Some((_, rest)) => rest.split_once('/')?,
        None => url.trim().split_once(':')?,
    };
    let host = authority.rsplit('@').next()?.split(':').next().filter(|host| !host.is_empty())?;
    let path = path.trim_matches('/');
    let path = path.strip_suffix(".git").unwrap_or(path);
    is_repository_name(path).then(|| (host.to_lowercase(), path.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_remote_gives_the_repository() {
        for url in [
            "git@github.com:octo/board.git",
            "https://github.com/octo/board",
            "https://x:secret@GitHub.com/octo/board.git/",
            "ssh://git@github.com:22/octo/board.git",
        ] {
            assert_eq!(
                host_and_repository(url),
                Some(("github.com".into(), "octo/board".into())),
                "{url}"
            );
        }
        for url in [
            "/srv/board.git",
            "file:///octo/board",
            "https://example.com/a/b/c",
            "https://github.com/../x",
        ] {
            assert_eq!(host_and_repository(url), None, "{url}");
        }
    }

    #[test]
    fn a_remote_counts_only_on_the_host_of_its_api() {
        let server = Some("https://git.example.com/api/v3");
        for (host, chosen, api) in [
            ("github.com", None, Some(GITHUB_COM)),
            ("github.com-work", server, Some(GITHUB_COM)),
            ("ssh.github.com", Some("https://api.example.ghe.com"), Some(GITHUB_COM)),
            ("git.example.com", server, server),
            (
                "git.example.com",
                Some("https://git.example.com:8443/api/v3"),
                Some("https://git.example.com:8443/api/v3"),
            ),
            (
                "example.ghe.com",
                Some("https://api.example.ghe.com"),
                Some("https://api.example.ghe.com"),
            ),
            ("git.example.com", None, None),
            ("git.example.com.example.org", server, None),
            ("gitlab.example.com", server, None),
            ("gitlab.example.com", Some(GITHUB_COM), None),
        ] {
            let access =
                Access::new(&address_for(Some(host), chosen.map(String::from)), "").unwrap();
            assert_eq!(access.serves(host).then_some(access.api.as_str()), api, "{host}");
        }
    }

    #[test]
    fn the_token_never_travels_in_the_clear() {
        for api in [
            "http://example.com",
            "http://127.0.0.1.example.com",
            "https://a:b@example.com",
            "example.com",
        ] {
            assert_eq!(
                Access::new(api, "t").err().map(|error| error.code),
                Some("bad-api-url"),
                "{api}"
            );
        }
    }

    #[test]
    fn the_web_address_follows_from_the_api() {
        for (api, web) in [
            ("https://api.github.com/", "https://github.com"),
            ("https://api.example.com/api/v3", "https://api.example.com"),
            ("https://api.example.ghe.com", "https://example.ghe.com"),
        ] {
            assert_eq!(Access::new(api, "t").unwrap().web(), web);
        }
    }
}
