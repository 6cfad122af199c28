//! `pmb watch` in a real terminal: a tmux server of the test's own.

use super::*;
use crate::support::{Ran, eventually};

struct Tmux(Sandbox);

impl Tmux {
    /// Starts `pmb watch` in a shell that afterwards says how it ended, and whether the terminal's modes are as before.
    fn watch(sandbox: &Sandbox) -> Self {
        let stty = which::which("stty").unwrap();
        let script = format!(
            "before=$({0} -g); sh -c 'echo $$ > ../pid; exec pmb watch'; code=$?\n\
             [ \"$({0} -g)\" = \"$before\" ] && echo \"restored after $code\"; exec cat",
            stty.display()
        );
        sandbox.script("../watch.sh", &script);
        let tmux = Self(sandbox.with_env("SHELL", "/bin/sh"));
        tmux.run(&["new-session", "-d", "-x", "120", "-y", "36", "../watch.sh"]);
        tmux.sees("q quit");
        tmux
    }

    fn command(&self, args: &[&str]) -> Ran {
        let socket = self.0.outside("tmux");
        let mut command = self.0.command(
            which::which("tmux").unwrap(),
            &["-u", "-f", "/dev/null", "-S", socket.to_str().unwrap()],
        );
        command.args(args).output().unwrap().into()
    }

    fn run(&self, args: &[&str]) -> String {
        self.command(args).exits(0).stdout
    }

    fn keys(&self, keys: &[&str]) {
        self.run(&[&["send-keys"], keys].concat());
    }

    #[track_caller]
    fn sees(&self, text: &str) {
        eventually(text, || self.run(&["capture-pane", "-p"]).contains(text));
    }

    #[track_caller]
    fn is_restored_after(&self, code: i32) {
        self.sees(&format!("restored after {code}"));
        assert_eq!(self.run(&["display", "-p", "#{alternate_on} #{cursor_flag}"]), "0 1\n");
    }
}

impl Drop for Tmux {
    fn drop(&mut self) {
        self.command(&["kill-server"]);
    }
}

#[test]
#[ignore = "needs tmux; .ci/checks/terminal.sh runs it"]
fn it_takes_an_answer_opens_the_editor_and_shows_live_output() {
    let sandbox = project();
    ask(&sandbox, "w1/m1/t001", "Which port?");
    sandbox.script("../editor", "echo 'the editor asks'; read -r line; echo \"$line\" >> \"$1\"");
    let tmux = Tmux::watch(&sandbox.with_env("EDITOR", sandbox.outside("editor").display()));
    tmux.sees("Which port?");
    tmux.keys(&["a", "Port 8080", "Enter"]);
    tmux.sees("nothing needs you");
    tmux.keys(&["e"]);
    tmux.sees("the editor asks");
    tmux.keys(&["quite a line", "Enter"]);
    tmux.sees("q quit");
    let task = sandbox.read(".pm/w1/m1/t001.md");
    assert!(task.contains("Port 8080") && task.ends_with("quite a line\n"), "{task}");

    let log = start_run(&sandbox, "w1/m1");
    let transcript = start_attempt(&log, "w1/m1/t001", "first words\n");
    tmux.sees("first words");
    std::fs::write(transcript, "later words\n").unwrap();
    tmux.sees("later words");
    tmux.keys(&["q"]);
    tmux.is_restored_after(0);
}

#[test]
#[ignore = "needs tmux; .ci/checks/terminal.sh runs it"]
fn it_restores_the_terminal_however_it_ends() {
    for ending in ["C-c", "TERM", "INT", "HUP", "QUIT"] {
        let sandbox = project();
        let tmux = Tmux::watch(&sandbox);
        if ending == "C-c" {
            tmux.keys(&["/", "half typed", ending]);
        } else {
            sandbox
                .command("sh", &["-c", &format!("kill -{ending} $(cat ../pid)")])
                .status()
                .unwrap();
        }
        tmux.is_restored_after(130);
    }
    // With the terminal gone there is nothing to restore, but it must not stay behind.
    let sandbox = project();
    drop(Tmux::watch(&sandbox));
    let state = || {
        Ran::from(sandbox.command("sh", &["-c", "ps -o stat= -p $(cat ../pid)"]).output().unwrap())
            .stdout
    };
    eventually("it ends with its terminal", || {
        state().trim().chars().next().is_none_or(|state| state == 'Z')
    });
}

#[test]
#[ignore = "needs tmux; .ci/checks/terminal.sh runs it"]
fn it_comes_through_a_half_saved_file_a_checkout_and_an_archive_move() {
    let sandbox = project();
    let tmux = Tmux::watch(&sandbox);
    upheavals(&sandbox, |text| tmux.sees(text));
}
