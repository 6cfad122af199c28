//! Paths within a tree.

pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { [folder, "/", name].concat() }
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

/// A path and each folder above it, without the root.
pub fn and_above(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(parent(path))).take_while(|path| !path.is_empty())
}

pub fn name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// What is left of `path` below `folder`: empty if they are the same, else starting with `/`.
pub fn below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    path.strip_prefix(folder).filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Whether a path stays within the tree and out of pmb's and git's own folders.
pub fn is_inside(path: &str) -> bool {
    let reserved = |part: &[u8]| {
        [super::LOCAL, ".git"].iter().any(|name| part.eq_ignore_ascii_case(name.as_bytes()))
    };
    path.as_bytes()
        .split(|byte| *byte == b'/')
        .all(|part| !matches!(part, b"" | b"." | b"..") && !reserved(part))
}

/// Where a relative link in the file `from` leads. It starts with `..` if that is outside the tree.
pub fn resolve(from: &str, link: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in parent(from).split('/').chain(link.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            part => parts.push(part),
        }
    }
    parts.join("/")
}

/// The relative link that leads from the file `from` to `target`.
pub fn relative(from: &str, target: &str) -> String {
    let parts = |path| str::split(path, '/').filter(|part| !part.is_empty()).collect::<Vec<_>>();
    let (here, there) = (parts(parent(from)), parts(target));
    let shared = here.iter().zip(&there).take_while(|(a, b)| a == b).count();
    let steps: Vec<&str> =
        here[shared..].iter().map(|_| "..").chain(there[shared..].iter().copied()).collect();
    if steps.is_empty() { ".".into() } else { steps.join("/") }
}
