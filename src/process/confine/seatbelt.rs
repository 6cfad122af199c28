//! Confinement by the `sandbox-exec` of macOS.

use std::ffi::OsString;

use super::Rules;
use super::policy::Right;

/// The last rule that matches counts. Paths are parameters, so that none needs quoting.
pub(super) fn prefix(rules: &Rules) -> Vec<OsString> {
    let mut words = vec![OsString::from("/usr/bin/sandbox-exec")];
    let mut profile = String::from(
        "(version 1)\n(allow default)\n(deny file-write*)\n(allow file-write* (subpath \"/dev\"))\n",
    );
    for (number, (path, right)) in rules.0.iter().enumerate() {
        let mut parameter = OsString::from(format!("P{number}="));
        parameter.push(path);
        words.extend(["-D".into(), parameter]);
        let place = format!("(subpath (param \"P{number}\"))");
        let verb = if *right == Right::None { "deny" } else { "allow" };
        // Folders can still be listed, as `getcwd` may need.
        profile +=
            &format!("({verb} file-read-data (require-all {place} (vnode-type REGULAR-FILE)))\n");
        profile += &format!("({verb} network-outbound (remote unix-socket {place}))\n");
        if *right == Right::Write {
            profile += &format!("(allow file-write* {place})\n");
        }
    }
    words.extend(["-p".into(), profile.into()]);
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exception_follows_its_denial_and_no_path_is_in_the_profile() {
        let rules = Rules(vec![("/a\"".into(), Right::None), ("/a\"/b".into(), Right::Write)]);
        let words = prefix(&rules);
        assert_eq!(words[1..6], ["-D", "P0=/a\"", "-D", "P1=/a\"/b", "-p"]);
        let profile = words[6].to_str().unwrap();
        let at = |rule: &str| profile.find(rule).unwrap();
        assert!(at("(deny file-read-data") < at("(allow file-read-data"));
        assert!(at("(deny file-write*)") < at("(allow file-write* (subpath (param \"P1\")))"));
        assert!(!profile.contains("/a"));
    }
}
