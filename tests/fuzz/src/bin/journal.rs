//! The journal: whatever it holds, reading writes nothing and recovery touches nothing outside the board.
//!
//! `@` in the input stands for the absolute path of a folder beside the board.

#![no_main]

use std::fs;
use std::path::{Path, PathBuf};

use libfuzzer_sys::Corpus;
use pmb::board::Board;
use pmb::store::Store;

libfuzzer_sys::fuzz_target!(|input: &[u8]| -> Corpus {
    if could_leave_the_scratch_folder(input) {
        return Corpus::Reject;
    }
    let scratch = tempfile::tempdir().unwrap();
    let project = scratch.path().join("a/b/c");
    let (board, outside) = (project.join(".pm"), project.join("outside"));
    for file in [".pm/w1/README.md", ".pm/w1/001.md", ".pm/w1/done/002.md", "outside/001.md"] {
        write(&project.join(file), b"old");
    }
    std::os::unix::fs::symlink(&outside, board.join("link")).unwrap();
    write(&board.join(".pmb/staged-0"), b"new");
    write(&board.join(".pmb/staged-1"), b"new");
    let pieces: Vec<&[u8]> = input.split(|byte| *byte == b'@').collect();
    write(&board.join(".pmb/journal"), &pieces.join(outside.as_os_str().as_encoded_bytes()));

    let (store, mut before) = (Store::new(&board), contents(scratch.path()));
    let _ = store.read(|tree| pmb::check::check(&Board::new(tree)));
    assert_eq!(contents(scratch.path()), before, "reading wrote");

    let _ = store.write("fuzz");
    let mut after = contents(scratch.path());
    for files in [&mut before, &mut after] {
        files.retain(|(path, _)| !path.starts_with(&board));
    }
    assert_eq!(after, before, "recovery left the board");
    Corpus::Keep
});

/// Keeps the machine's own files out of reach, even if the guard under test is broken.
fn could_leave_the_scratch_folder(input: &[u8]) -> bool {
    let count = |pair: &[u8; 2]| input.windows(2).filter(|window| window == pair).count();
    count(b"\"/") + count(b"\\/") + count(b"\\u") > 0 || count(b"..") > 3
}

fn write(file: &Path, bytes: &[u8]) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, bytes).unwrap();
}

fn contents(folder: &Path) -> Vec<(PathBuf, Option<Vec<u8>>)> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(Result::unwrap);
    entries.map(|entry| (entry.path().to_owned(), fs::read(entry.path()).ok())).collect()
}
