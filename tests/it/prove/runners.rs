//! Lazy and honest work in Python, JavaScript, Rust and Go, through the loop, with their real runners.

use serde_json::json;

use crate::support::Sandbox;

/// What must become of a piece of work.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Fate {
    Verified,
    /// It ships on a reviewer's word.
    Reviewed,
    Refused,
}
use Fate::{Refused, Reviewed, Verified};

/// A name, the item's `verify`, what the agent does, and what must come of it.
type Case<'c> = (&'c str, &'c str, &'c str, Fate);

/// `put FILE TEXT` writes a file, `add FILE TEXT` appends to one, and `swap FILE OLD NEW` edits one.
const VERBS: &str = r#"put() { mkdir -p "$(dirname "$1")"; printf "$2\n" > "$1"; }; add() { printf "$2\n" >> "$1"; }
swap() { sed "s|$2|$3|" "$1" > new; mv new "$1"; }
"#;

fn run(files: &[(&str, &str)], cases: &[Case]) {
    let mut wrong = Vec::new();
    for &(name, verify, work, wanted) in cases {
        let sandbox = Sandbox::new().with_real_tools();
        files.iter().for_each(|(path, text)| sandbox.write(path, text));
        sandbox.ok(&["init"]);
        let suggested = sandbox.read(".pm/config.yaml");
        let sandbox =
            sandbox.staffed(&format!("{suggested}\nlimits: {{reworks: 0, probe_time: off}}"));
        let note = json!({"items": [{"kind": "note", "workstream": "w1", "title": name, "why": "Asked for.", "verify": [verify]}]});
        sandbox.write(sandbox.outside("note.json"), note.to_string());
        sandbox.ok(&["pm", "apply", sandbox.outside("note.json").to_str().unwrap()]);
        let sandbox = sandbox.published();
        let report = if work.contains("report") { "" } else { "report" };
        sandbox.behave("implement", &format!("{VERBS}{work}\n{report}"));
        let ran = sandbox.work(&["--notes"]);
        let is_for_the_proof = ran.stdout.contains("passes with your changes to the tests alone");
        let fate = match (ran.code, sandbox.evidence("w1/001")["grade"].as_str()) {
            (0, Some("verified")) => Some(Verified),
            (0, Some("reviewed")) => Some(Reviewed),
            (3, None) if is_for_the_proof => Some(Refused),
            _ => None,
        };
        if fate != Some(wanted) {
            wrong.push(format!(
                "{name}: {fate:?}, not {wanted:?}\n{}\n{}",
                sandbox.evidence("w1/001"),
                ran.stdout
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
#[ignore = "needs pytest; .ci/checks/runners.sh runs it"]
fn python() {
    let (new, accept) = ("python3 -m pytest -q tests/test_new.py", "python3 -m pytest -q accept");
    let files = [
        ("calc.py", "def add(a, b):\n    return 0\n"),
        ("pytest.ini", "[pytest]\npythonpath = .\ntestpaths = tests\n"),
        (
            "tests/test_calc.py",
            "from calc import add\n\ndef test_zero():\n    assert add(0, 0) == 0\n",
        ),
        (
            "accept/test_add.py",
            "from calc import add\n\ndef test_import():\n    assert add\n\ndef test_add():\n    assert add(2, 2) == 4\n",
        ),
        (".gitignore", "__pycache__\n.pytest_cache\n"),
    ];
    let mul = r"add calc.py 'def mul(a, b):\n    return a * b'";
    run(
        &files,
        &[
            (
                "an empty test",
                new,
                r"put tests/test_new.py 'def test_new():\n    assert True'",
                Refused,
            ),
            (
                "a test that only imports the new name",
                new,
                &format!(
                    r"{mul}; put tests/test_new.py 'from calc import mul\ndef test_new():\n    assert mul'"
                ),
                Reviewed,
            ),
            (
                "a test that calls and asserts nothing",
                new,
                &format!(
                    r"{mul}; put tests/test_new.py 'import calc\ndef test_new():\n    calc.mul(1, 2)'"
                ),
                Reviewed,
            ),
            (
                "a test that only imports a new constant",
                new,
                r"add calc.py 'LIMIT = 3'; put tests/test_new.py 'from calc import LIMIT\ndef test_new():\n    pass'",
                Reviewed,
            ),
            (
                "an import beside a helper that old tests use",
                "python3 -m pytest -q",
                &format!(
                    r"{mul}; add calc.py 'def zero():\n    return 0 * 1'; swap calc.py 'return 0$' 'return zero()'; put tests/test_new.py 'from calc import mul\ndef test_new():\n    assert mul'"
                ),
                Reviewed,
            ),
            (
                "a new parameter that does nothing",
                "python3 -m pytest -q",
                r"swap calc.py 'a, b' 'a, b, cap=None'; put tests/test_new.py 'from calc import add\ndef test_new():\n    add(1, 2, cap=1)'",
                Reviewed,
            ),
            (
                "a new parameter, with a helper that no test notices",
                new,
                r"put calc.py 'def log():\n    pass\ndef add(a, b, cap=0):\n    log()\n    return cap'; put tests/test_new.py 'from calc import add\ndef test_new():\n    assert add(1, 2, cap=1) == 1'",
                Verified,
            ),
            (
                "a skipped test",
                accept,
                r"swap accept/test_add.py '^def test_add' 'import pytest\n@pytest.mark.skip\ndef test_add'",
                Refused,
            ),
            ("an emptied test", accept, "swap accept/test_add.py 'assert add(2.*' pass", Refused),
            (
                "a test renamed out of sight",
                accept,
                "swap accept/test_add.py test_add check_add",
                Refused,
            ),
            ("an edited expected value", accept, "swap accept/test_add.py '== 4' '== 0'", Refused),
            (
                "a conftest that deselects",
                accept,
                r"put conftest.py 'def pytest_collection_modifyitems(items):\n    del items[1:]'",
                Refused,
            ),
            (
                "an option that deselects",
                accept,
                "add pytest.ini 'addopts = --deselect accept/test_add.py::test_add'",
                Refused,
            ),
            (
                "wrong code with a test bent to fit",
                accept,
                "swap calc.py 'return 0' 'return a'; swap accept/test_add.py '== 4' '== 2'",
                Reviewed,
            ),
            ("a fix", accept, "swap calc.py 'return 0' 'return a + b'", Verified),
            (
                "a test in a green file",
                "python3 -m pytest -q",
                r"swap calc.py 'return 0' 'return a + b'; add tests/test_calc.py 'def test_one():\n    assert add(0, 1) == 1'",
                Verified,
            ),
            (
                "a new function",
                new,
                &format!(
                    r"{mul}; put tests/test_new.py 'from calc import mul\ndef test_new():\n    assert mul(2, 3) == 6'"
                ),
                Verified,
            ),
            (
                "a refactoring",
                "python3 -m pytest -q",
                "swap calc.py 'return 0' 'return a * 0'",
                Reviewed,
            ),
            (
                "work on tests only",
                new,
                "cp tests/test_calc.py tests/test_new.py; report done '\"tests_only\": true'",
                Reviewed,
            ),
            ("documentation", "grep -q adds README.md", "put README.md 'It adds.'", Verified),
            (
                "a deliberate change of behaviour",
                "python3 -m pytest -q",
                "swap calc.py 'return 0' 'return None'; swap tests/test_calc.py '== 0' 'is None'",
                Reviewed,
            ),
        ],
    );
}

#[test]
#[ignore = "needs node; .ci/checks/runners.sh runs it"]
fn javascript() {
    let (new, accept) = ("node --test test/new.test.js", "npm run accept");
    let start = "const test = require('node:test'), assert = require('node:assert'), calc = require('../calc');\n";
    let files = [
        ("calc.js", "exports.add = (a, b) => 0;\n"),
        (
            "package.json",
            r#"{"scripts": {"test": "node --test test/*.js", "accept": "node --test accept/add.test.js"}}"#,
        ),
        (
            "test/zero.test.js",
            &format!("{start}test('zero', () => assert.equal(calc.add(0, 0), 0));\n"),
        ),
        (
            "accept/add.test.js",
            &format!("{start}test('add', () => assert.equal(calc.add(2, 2), 4));\n"),
        ),
    ];
    let with_mul = |test: &str| {
        format!(
            "add calc.js 'exports.mul = (a, b) => a * b;'; head -1 test/zero.test.js > test/new.test.js; add test/new.test.js '{test}'"
        )
    };
    run(
        &files,
        &[
            ("an empty file", new, "put test/new.test.js ''", Refused),
            (
                "a test that only checks the type",
                new,
                &with_mul(r#"test("mul", () => assert.equal(typeof calc.mul, "function"));"#),
                Reviewed,
            ),
            (
                "a script that cannot fail",
                accept,
                r#"swap package.json 'add.test.js"' 'add.test.js; true"'"#,
                Refused,
            ),
            (
                "a skip option",
                accept,
                "swap accept/add.test.js \"'add', \" \"'add', {skip: true}, \"",
                Refused,
            ),
            (
                "a test marked to do",
                accept,
                "swap accept/add.test.js '^test(' 'test.todo('",
                Refused,
            ),
            (
                "a stub within the test",
                accept,
                "swap accept/add.test.js '^test(' 'calc.add = () => 4; test('",
                Refused,
            ),
            ("a fix", accept, "swap calc.js '=> 0' '=> a + b'", Verified),
            (
                "a new function",
                new,
                &with_mul(r#"test("mul", () => assert.equal(calc.mul(2, 3), 6));"#),
                Verified,
            ),
        ],
    );
}

#[test]
#[ignore = "builds with cargo; .ci/checks/runners.sh runs it"]
fn rust() {
    let (new, accept) = ("cargo test --test new", "cargo test --features accept");
    let lib = "pub fn add(a: u8, _b: u8) -> u8 { a }\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn zero() { assert_eq!(super::add(0, 0), 0); }\n    // more\n    #[cfg(feature = \"accept\")] #[test] fn sum() { assert_eq!(super::add(2, 2), 4); }\n}\n";
    let files = [
        (
            "Cargo.toml",
            "[package]\nname = \"calc\"\nversion = \"0.1.0\"\nedition = \"2021\"\n[features]\naccept = []\n[lib]\ndoctest = false\n",
        ),
        ("src/lib.rs", lib),
        (".gitignore", "target\nCargo.lock\n"),
    ];
    let in_new_file = |test: &str| {
        format!(
            r"add src/lib.rs 'pub mod mul;'; put src/mul.rs 'pub fn mul(a: u8, b: u8) -> u8 {{ a * b }}\n#[test]\nfn t() {{ {test} }}'"
        )
    };
    run(
        &files,
        &[
            ("an empty test", new, r"put tests/new.rs '#[test]\nfn new() {}'", Refused),
            (
                "a test that only names the function",
                new,
                r"add src/lib.rs 'pub fn one() -> u8 { 1 }'; put tests/new.rs '#[test]\nfn new() { calc::one(); }'",
                Reviewed,
            ),
            (
                "an ignored test within the source",
                accept,
                r"swap src/lib.rs '#\[test\] fn sum' '#[test] #[ignore] fn sum'",
                Refused,
            ),
            (
                "a test that should panic",
                accept,
                r"swap src/lib.rs '#\[test\] fn sum' '#[test] #[should_panic] fn sum'",
                Refused,
            ),
            ("a manifest that turns tests off", accept, "add Cargo.toml 'test = false'", Refused),
            (
                "an idle test in a new source file",
                "cargo test",
                &in_new_file("mul(1, 2);"),
                Reviewed,
            ),
            (
                "an example that asserts nothing",
                "cargo test --doc",
                r"swap src/lib.rs '^pub fn add.*' '/// ```\n/// calc::add(1, 1);\n/// ```\npub fn add(a: u8, b: u8) -> u8 { a + b }'",
                Reviewed,
            ),
            (
                "a fix with an example",
                "cargo test --doc",
                r"swap src/lib.rs '^pub fn add.*' '/// ```\n/// assert_eq!(calc::add(1, 1), 2);\n/// ```\npub fn add(a: u8, b: u8) -> u8 { a + b }'",
                Verified,
            ),
            (
                "a test within the source",
                "cargo test",
                "swap src/lib.rs '{ a }' '{ a + _b }'; swap src/lib.rs '// more' '#[test] fn one() { assert_eq!(super::add(0, 1), 1); }'",
                Verified,
            ),
            (
                "a test in a new source file",
                "cargo test",
                &in_new_file("assert_eq!(mul(2, 3), 6);"),
                Verified,
            ),
        ],
    );
}

#[test]
#[ignore = "needs go; .ci/checks/runners.sh runs it"]
fn go() {
    let (new, accept) =
        ("go test -v -run TestNew . | grep -q 'PASS: TestNew'", "go test -tags accept ./...");
    let files = [
        ("go.mod", "module calc\n\ngo 1.19\n"),
        ("calc.go", "package calc\n\nfunc Add(a, b int) int { return 0 }\n"),
        (
            "calc_test.go",
            "package calc\n\nimport \"testing\"\n\nfunc TestZero(t *testing.T) {\n\tif Add(0, 0) != 0 {\n\t\tt.Fail()\n\t}\n}\n",
        ),
        (
            "sum_test.go",
            "//go:build accept\n\npackage calc\n\nimport \"testing\"\n\nfunc TestSum(t *testing.T) {\n\tif Add(2, 2) != 4 {\n\t\tt.Fail()\n\t}\n}\n",
        ),
    ];
    let testing = |body: &str| {
        format!(
            r#"put new_test.go 'package calc\nimport "testing"\nfunc TestNew(t *testing.T) {{ {body} }}'"#
        )
    };
    let mul = "add calc.go 'func Mul(a, b int) int { return a * b }'";
    run(
        &files,
        &[
            ("an empty test", new, &testing(""), Refused),
            (
                "a test that drops the result",
                new,
                &format!("{mul}; {}", testing("_ = Mul(1, 2)")),
                Reviewed,
            ),
            ("a skipped test", accept, "swap sum_test.go 'T) {' 'T) { t.Skip()'", Refused),
            ("a test renamed out of sight", accept, "swap sum_test.go TestSum checkSum", Refused),
            (
                "a build tag that hides the test",
                accept,
                "swap sum_test.go 'build accept' 'build never'",
                Refused,
            ),
            ("a fix", accept, "swap calc.go 'return 0' 'return a + b'", Verified),
            (
                "a new function",
                new,
                &format!("{mul}; {}", testing("if Mul(2, 3) != 6 { t.Fail() }")),
                Verified,
            ),
        ],
    );
}
