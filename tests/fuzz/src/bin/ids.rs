//! Ids, places and dependencies: what is read prints as something that reads the same.

#![no_main]

use pmb::board::{Dependency, Id, Place};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let from = Id::parse("w1/m2/t003").unwrap();
    for id in [Id::parse(text), text.parse().ok(), from.resolve(text)].into_iter().flatten() {
        assert_eq!(Id::parse(&id.to_string()), Some(id));
        assert!(id.parent().is_none_or(|parent| parent.contains(id)));
        for home in Place::homes(id) {
            assert_eq!(Place::of(&home.path()), Some(home));
            assert_eq!(home.path().parse(), Ok(id));
        }
    }
    for place in
        [Place::of(text), Place::resembling(text), Place::around(text)].into_iter().flatten()
    {
        assert!(Place::homes(place.id).contains(&place));
    }
    for dependency in Dependency::parse_all(text, from) {
        assert_eq!(Dependency::parse(&dependency.to_string(), from), dependency);
    }
});
