//! Files as people type them: each slip is read as meant, or refused with its cause before anything runs.

use super::{Typed, garden};

#[test]
fn settings_under_another_name_stop_every_operation() {
    for name in [
        "Config.yaml",
        "config.yml",
        "config.yaml.txt",
        "config.json",
        "conifg.yaml",
        ".config.yaml",
        "pmb.yaml",
        "do_not_do.md",
        "DO-NOT-DO.txt",
    ] {
        let sandbox = garden();
        sandbox.write(format!(".pm/{name}"), "gates: ['false']\n");
        let error = sandbox.refuse("pm done w1/m1/t001 --evidence seen", 2, "bad-config");
        assert_eq!(error["message"], format!("pmb does not read .pm/{name}"));
        let problem = &sandbox.pmb(&["check", "--json"]).exits(1).json()["problems"][0];
        assert_eq!(problem["path"], format!(".pm/{name}"));
    }
}

#[test]
fn beside_the_real_configuration_only_a_second_one_is_refused() {
    let sandbox = garden();
    for name in
        ["config.yaml", "config.yaml.bak", "config.example.yaml", "config.json", "CONFIG.md"]
    {
        sandbox.write(format!(".pm/{name}"), "jobs: 2\n");
    }
    assert_eq!(sandbox.codes(), [""; 0]);
    sandbox.write(".pm/config.yml", "gates: ['false']\n");
    sandbox.refuse("pm claim w1/m1/t001", 2, "bad-config");
}

#[test]
fn the_users_own_configuration_is_not_missed_either() {
    let sandbox = garden();
    sandbox.write(sandbox.outside("home/.config/pmb/config.yml"), "gates: ['false']\n");
    sandbox.refuse("pm claim w1/m1/t001", 2, "bad-config");
}

#[test]
fn a_gate_that_is_given_twice_is_reported_at_its_line() {
    let sandbox = garden();
    sandbox.write(".pm/config.yaml", "gates: ['false']\n\ngates: [touch ran]\n");
    sandbox.refuse("pm done w1/m1/t001 --evidence seen", 2, "bad-config");
    assert_eq!(sandbox.pmb(&["check", "--json"]).exits(1).json()["problems"][0]["line"], 3);
}
