//! The web page in headless Chromium. `browser.mjs` drives it.

use super::serve::Server;
use super::*;
use crate::support::Ran;

#[test]
#[ignore = "needs Chromium and node; .ci/checks/browser.sh runs it"]
fn the_page_follows_edits_takes_an_answer_and_keeps_text_text() {
    let sandbox = project();
    let trap = "<script>window.ran = true</script> [link](javascript:window.ran=true)";
    sandbox.ok(&["pm", "set", "w1/m1/t002", "title", trap]);
    sandbox.replace(
        ".pm/w1/m1/t002.md",
        "Do it.",
        &format!("{trap} <img src=x onerror=\"window.ran = true\">"),
    );
    ask(&sandbox, "w1/m1/t001", "Which port?");
    let server = Server::start(&sandbox);

    let driver = std::env::var("BROWSER_DRIVER").unwrap();
    let with_programs = sandbox.with_env("PATH", std::env::var("PATH").unwrap());
    let mut command = with_programs.command("node", &[&driver, &server.link]);
    Ran::from(command.arg(which::which("chromium").unwrap()).output().unwrap()).exits(0);
    assert!(sandbox.read(".pm/w1/m1/t001.md").contains("Use port 8080"));
    assert_eq!(sandbox.status_of("w1/m1/t001"), "todo");
}
