//! Each package manager's project ships after a plain `pmb init`, and its checks see the commit.

use serde_json::json;

use crate::support::Sandbox;

/// Sets a project up with `install` as its contributors would. Then wrong work must be refused by
/// the gates that `init` suggests, right work must ship, and the checkout must be left as it was.
fn ships(files: &[(&str, &str)], install: &str, activate: bool, source: &str) {
    let mut sandbox = Sandbox::new().with_real_tools();
    files.iter().for_each(|(path, text)| sandbox.write(path, text));
    let conda = sandbox.outside("conda").display().to_string();
    sandbox.write(".gitignore", ".venv\nnode_modules\n__pycache__\n.pytest_cache\n*.egg-info\n");
    crate::support::Ran::from(sandbox.command("sh", &["-ec", install]).output().unwrap()).exits(0);
    if activate {
        let venv = sandbox.dir.join(".venv").display().to_string();
        let path = format!("{venv}/bin:{}", sandbox.variable("PATH"));
        sandbox = sandbox.with_env("VIRTUAL_ENV", venv).with_env("PATH", path);
    }
    // Poetry would install into an active conda environment.
    let sandbox = sandbox.with_env("CONDA_PREFIX", conda).with_env("CONDA_DEFAULT_ENV", "work");
    sandbox.ok(&["init"]);
    let suggested = sandbox.read(".pm/config.yaml");
    let sandbox = sandbox.staffed(&suggested);
    let note = json!({"kind": "note", "workstream": "w1", "title": "Explain", "why": "Asked for.", "verify": [format!("grep -q explained {source}")]});
    sandbox.write(sandbox.outside("note.json"), json!({"items": [note]}).to_string());
    sandbox.ok(&["pm", "apply", sandbox.outside("note.json").to_str().unwrap()]);
    let sandbox = sandbox.published();
    let installed = || {
        let mut files = sandbox.files();
        files.retain(|path, _| path.starts_with(".venv/") || path.starts_with("node_modules/"));
        files.retain(|path, _| !path.contains("__pycache__"));
        files
    };
    let before = installed();
    let script = format!(
        "git checkout -q HEAD -- {source}; echo '\"explained\";' >> {source}; [ $PMB_ATTEMPT = 1 ] && echo ')]' >> {source}; report"
    );
    sandbox.behave("implement", &script);
    let ran = sandbox.work(&["--notes"]).exits(0);
    assert_eq!(
        (ran.all("rejected").len(), ran.all("notice").len(), sandbox.shipped().len()),
        (1, 0, 1),
        "{}",
        ran.stdout
    );
    assert!(before == installed(), "the user's environment has changed");
}

fn python(manifest: &str, install: &str, activate: bool) {
    let files = [
        (
            "pyproject.toml",
            &*format!(
                "[project]\nname = \"shop\"\nversion = \"1\"\nrequires-python = \">=3.10\"\n{manifest}"
            ),
        ),
        ("src/shop/__init__.py", "TOTAL = 3\n"),
        ("tests/test_shop.py", "import shop\n\ndef test_total():\n    assert shop.TOTAL == 3\n"),
    ];
    ships(&files, install, activate, "src/shop/__init__.py");
}

const SETUPTOOLS: &str =
    "[build-system]\nrequires = [\"setuptools\"]\nbuild-backend = \"setuptools.build_meta\"\n";

#[test]
#[ignore = "needs Python and its registry; .ci/checks/runners.sh runs it"]
fn pip_with_an_editable_install_and_extras() {
    let manifest = format!("optional-dependencies = {{test = [\"pytest\"]}}\n{SETUPTOOLS}");
    python(&manifest, "python3 -m venv .venv; .venv/bin/pip install -qe '.[test]'", true);
}

#[test]
#[ignore = "needs Python and its registry; .ci/checks/runners.sh runs it"]
fn pip_with_groups_and_an_environment_that_is_empty() {
    python(
        &format!("[dependency-groups]\ndev = [\"pytest\"]\n{SETUPTOOLS}"),
        "python3 -m venv --without-pip .venv",
        false,
    );
}

#[test]
#[ignore = "needs Python and its registry; .ci/checks/runners.sh runs it"]
fn pip_in_a_folder_of_a_larger_project() {
    let files = [
        ("Makefile", "test:\n\tcd backend && python -c 'import shop'\n"),
        (
            "backend/pyproject.toml",
            &*format!("[project]\nname = \"shop\"\nversion = \"1\"\n{SETUPTOOLS}"),
        ),
        ("backend/src/shop/__init__.py", ""),
    ];
    ships(
        &files,
        "python3 -m venv .venv; .venv/bin/pip install -qe backend",
        true,
        "backend/src/shop/__init__.py",
    );
}

#[test]
#[ignore = "needs Python and its registry; .ci/checks/runners.sh runs it"]
fn a_package_that_only_the_user_has_does_not_pass_the_closeout() {
    let files = [
        ("requirements.txt", "six\n"),
        ("app.py", "import six\n"),
        (".gitignore", ".venv\n__pycache__\n"),
    ];
    let sandbox =
        Sandbox::in_sequence("gates: [python app.py]\nlimits: {reworks: 0}", json!({}), &files)
            .with_real_tools();
    let install = "python3 -m venv .venv && .venv/bin/pip install -q six";
    assert!(sandbox.command("sh", &["-c", install]).status().unwrap().success());
    sandbox.behave("implement w1/m1/t002", "work; : > requirements.txt; report");
    sandbox.assert_blocks("w1/m1/t003", "No module named 'six'");
}

#[test]
#[ignore = "needs uv and its registry; .ci/checks/runners.sh runs it"]
fn uv() {
    python(&format!("[dependency-groups]\ndev = [\"pytest\"]\n{SETUPTOOLS}"), "uv sync -q", true);
}

#[test]
#[ignore = "needs Poetry and its registry; .ci/checks/runners.sh runs it"]
fn poetry() {
    let manifest = "[tool.poetry.group.test.dependencies]\npytest = \"*\"\n[build-system]\nrequires = [\"poetry-core\"]\nbuild-backend = \"poetry.core.masonry.api\"\n";
    python(manifest, "poetry install -q", false);
}

#[test]
#[ignore = "needs Node's package managers and their registry; .ci/checks/runners.sh runs it"]
fn npm_pnpm_yarn_and_bun() {
    let files = [
        (
            "package.json",
            r#"{"name": "shop", "version": "1.0.0", "scripts": {"test": "node test.js"}, "dependencies": {"is-number": "7.0.0"}}"#,
        ),
        ("shop.js", "exports.isPrice = require('is-number');\n"),
        ("test.js", "require('node:assert').ok(require('./shop').isPrice(3));\n"),
    ];
    for manager in ["npm", "pnpm", "yarn", "bun"] {
        ships(&files, &format!("{manager} install"), false, "shop.js");
    }
}

#[test]
#[ignore = "needs Git LFS; .ci/checks/runners.sh runs it"]
fn large_files_reach_the_checks_the_users_repository_and_the_remote() {
    let sandbox = Sandbox::in_sequence("limits: {file_size: 10kB}", json!({"scope": []}), &[])
        .with_real_tools();
    sandbox.git(&["lfs", "install"]);
    sandbox.git(&[
        "remote",
        "set-url",
        "origin",
        &format!("file://{}", sandbox.remote().display()),
    ]);
    sandbox.git(&["lfs", "track", "*.bin"]);
    sandbox.write("old.bin", "old\n");
    sandbox.commit_and_push("Use LFS");
    sandbox.behave(
        "implement w1/m1/t001",
        "grep -qx old old.bin && work; seq 10000 > new.bin; report",
    );
    sandbox.behave("implement w1/m1/t002", "grep -qx 10000 new.bin && work; report");
    sandbox.work(&[]).exits(0);
    sandbox.ok(&["clean"]);
    assert!(sandbox.on_remote(&["show", "main:new.bin"]).starts_with("version https://git-lfs"));
    sandbox.git(&["lfs", "fsck"]);
    assert!(sandbox.clone_as("fresh").read("new.bin").ends_with("\n10000\n"));
}

#[test]
#[ignore = "needs Git LFS; .ci/checks/runners.sh runs it"]
fn the_first_large_file_of_a_repository_reaches_the_remote() {
    let sandbox = Sandbox::in_sequence("", json!({"scope": []}), &[]).with_real_tools();
    sandbox.git(&["lfs", "install", "--skip-repo"]);
    let address = format!("file://{}", sandbox.remote().display());
    sandbox.git(&["remote", "set-url", "origin", &address]);
    sandbox
        .behave("implement w1/m1/t001", "git lfs track '*.bin'; echo new > new.bin; work; report");
    sandbox.work(&[]).exits(0);
    assert_eq!(sandbox.clone_as("fresh").read("new.bin"), "new\n");
}

#[test]
#[ignore = "needs npm and its registry; .ci/checks/runners.sh runs it"]
fn a_part_in_a_folder_is_installed_if_the_project_has_no_manifest() {
    let files = [
        ("Makefile", "test:\n\tnode web/shop.js\n"),
        ("web/package.json", r#"{"name": "shop", "dependencies": {"is-number": "7.0.0"}}"#),
        ("web/shop.js", "require('is-number');\n"),
    ];
    ships(&files, "cd web; npm install", false, "web/shop.js");
}

#[test]
#[ignore = "needs Cargo; .ci/checks/runners.sh runs it"]
fn cargo_leaves_a_shared_target_folder_alone() {
    let manifest = "[package]\nname = \"shop\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";
    let files =
        [("Cargo.toml", manifest), ("src/lib.rs", ""), (".gitignore", "target\nCargo.lock\n")];
    let sandbox = Sandbox::in_sequence("gates: [cargo check]", json!({}), &files).with_real_tools();
    let (home, shared) = (sandbox.outside("cargo"), sandbox.outside("shared"));
    sandbox.write(home.join("config.toml"), format!("[build]\ntarget-dir = {shared:?}\n"));
    sandbox.with_env("CARGO_HOME", home.display().to_string()).work(&[]).exits(0);
    assert!(!shared.exists());
}
