//! Front matter: any file is read or refused, and an edit reads back and leaves the rest alone.
//!
//! The input is a file, and after each NUL a value to write into it.

#![no_main]

use pmb::board::{Item, Place};
use pmb::markdown::front::{self, Flaw, Front};

const KEYS: [&str; 5] = ["title", "status", "depends_on", "verify", "scope"];

libfuzzer_sys::fuzz_target!(|input: &str| {
    let mut parts = input.split('\0');
    let source = parts.next().unwrap_or_default();
    let values: Vec<String> =
        parts.map(str::trim).filter(|value| !value.is_empty()).map(String::from).take(8).collect();

    let item = Item::parse(Place::of("w1/m1/t001.md").unwrap(), source.to_owned());
    let _ = (
        item.criteria(),
        item.contract(),
        item.evidence(),
        item.question(),
        item.answer(),
        item.blocked_reason(),
    );
    if Front::parse(source).is_err() {
        return;
    }
    for key in KEYS {
        if let Some(value) = values.first() {
            reads_back(source, key, front::set(source, key, value), |front| {
                assert_eq!(front.get(key).unwrap().text(), Ok(Some(value.clone())));
            });
        }
        if key != "title" {
            reads_back(source, key, front::set_list(source, key, &values), |front| {
                assert_eq!(front.get(key).unwrap().list().as_ref(), Ok(&values));
            });
        }
    }
});

fn reads_back(source: &str, key: &str, edited: Result<String, Flaw>, check: impl Fn(&Front)) {
    let Ok(edited) = edited else { return };
    let after = match Front::parse(&edited) {
        Ok(front) => front.unwrap(),
        // A value can take a file past a stated limit.
        Err(flaw) if flaw.message.contains("more than") => return,
        Err(flaw) => panic!("setting {key} broke the file: {flaw:?}\n{edited:?}"),
    };
    check(&after);
    let Ok(Some(before)) = Front::parse(source) else { return };
    assert_eq!(source[before.body..], edited[after.body..], "setting {key} changed the body");
    for entry in before.entries.iter().filter(|entry| !entry.is(key)) {
        let kept = after.get(entry.key).map(|entry| entry.list().ok());
        assert_eq!(kept, Some(entry.list().ok()), "setting {key} changed {}", entry.key);
    }
}
