//! Skills and schemas.

use serde_json::json;

use super::*;

#[test]
fn skills_are_written_for_every_agent_and_never_over_the_users() {
    let sandbox = Sandbox::new();
    sandbox.write(".claude/skills/pm/SKILL.md", "mine");
    assert_eq!(sandbox.json(&["init", "--skills"])["kept"], json!([".claude/skills/pm/SKILL.md"]));
    for name in ["pm-brainstorm", "pm", "loop-worker"] {
        let skill = sandbox.read(format!(".agents/skills/{name}/SKILL.md"));
        let front: serde_json::Value =
            pmb::yaml::parse(skill.split("---").nth(1).unwrap(), "test").unwrap();
        assert!(front["name"] == name && front["description"].is_string());
        assert_eq!(
            sandbox.read(format!(".claude/skills/{name}/SKILL.md")),
            if name == "pm" { "mine" } else { &skill }
        );
    }
    sandbox.replace(".agents/skills/pm/SKILL.md", "Keep the board", "Our way");
    let before = sandbox.files();
    assert_eq!(sandbox.json(&["init", "--skills"])["changed"], json!([]));
    assert!(before == sandbox.files());
}

#[test]
fn every_command_and_flag_in_a_skill_exists() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["init", "--skills"]);
    for (_, skill) in sandbox.files().into_iter().filter(|(path, _)| path.starts_with(".agents")) {
        for command in String::from_utf8(skill)
            .unwrap()
            .split('`')
            .filter_map(|code| code.strip_prefix("pmb "))
        {
            let is_name = |word: &&str| {
                !word.starts_with('-') && word.chars().all(|c| c.is_lowercase() || c == '-')
            };
            let help = sandbox.ok(&command
                .split(' ')
                .take_while(is_name)
                .chain(["--help"])
                .collect::<Vec<_>>());
            assert_has(
                &help,
                &command.split(' ').filter(|word| word.starts_with("--")).collect::<Vec<_>>(),
            );
        }
    }
}

#[test]
fn schemas_need_no_board_and_follow_the_types() {
    let schema = |name| Sandbox::new().json(&["schema", name]);
    assert_eq!(schema("report")["required"], json!(["outcome", "summary", "evidence"]));
    assert_eq!(schema("verdict")["required"][0], "verdict");
    assert_eq!(schema("config")["additionalProperties"], false);
    assert_eq!(schema("config")["properties"]["protect"]["anyOf"][1], json!({"type": "string"}));
    let item = &schema("proposal")["$defs"]["Proposed"];
    assert_eq!(item["properties"]["kind"]["enum"], json!(["note", "milestone", null]));
    assert!(
        item["properties"].get("why_now").is_some()
            && item["properties"].get("malformed").is_none()
    );
}
