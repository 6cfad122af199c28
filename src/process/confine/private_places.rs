//! Where users keep their keys and logins.

use std::path::{Path, PathBuf};

/// From the home folder. Paths in `.config` and `.local/share` are also looked for where XDG's variables say.
const KEYS: &[&str] = &[
    // Keys, keyrings and password stores.
    ".ssh",
    ".gnupg",
    ".password-store",
    ".pki",
    ".vault-token",
    ".config/op",
    ".config/sops",
    ".local/share/keyrings",
    ".local/share/kwalletd",
    // Clouds and forges.
    ".aws",
    ".azure",
    ".fly",
    ".kube",
    ".oci",
    ".s3cfg",
    ".terraform.d/credentials.tfrc.json",
    ".config/doctl",
    ".config/gcloud",
    ".config/gh",
    ".config/glab-cli",
    ".config/hub",
    ".config/rclone",
    // Logins that only publish.
    ".pypirc",
    ".gem/credentials",
    ".cache/huggingface/token",
    ".cache/huggingface/stored_tokens",
    // Browsers and mail.
    ".mozilla",
    ".thunderbird",
    ".config/BraveSoftware",
    ".config/chromium",
    ".config/google-chrome",
    ".config/microsoft-edge",
    "snap/chromium/common",
    "snap/firefox/common",
    "Library/Application Support/BraveSoftware",
    "Library/Application Support/Firefox",
    "Library/Application Support/Google/Chrome",
    "Library/Cookies",
    "Library/Mail",
    "Library/Safari",
    // What was typed.
    ".bash_history",
    ".mysql_history",
    ".psql_history",
    ".python_history",
    ".zsh_history",
    ".local/share/fish/fish_history",
];

/// Each agent gets its own back.
const AGENTS: [&str; 11] = [
    ".claude",
    ".claude.json",
    ".codex",
    ".copilot",
    ".cursor",
    ".gemini",
    ".qwen",
    ".config/github-copilot",
    ".config/goose",
    ".config/opencode",
    ".local/share/opencode",
];

/// What an install needs to reach a private registry or repository.
const REGISTRY_LOGINS: [&str; 10] = [
    ".netrc",
    ".git-credentials",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".docker/config.json",
    ".config/git/credentials",
    ".config/composer/auth.json",
    ".config/pnpm/auth.ini",
    ".local/share/uv/credentials",
    "Library/Keychains",
];

/// Variables that move one of those places, and the place's path from there.
const MOVED: [(&str, &str); 9] = [
    ("AWS_SHARED_CREDENTIALS_FILE", ""),
    ("CLAUDE_CONFIG_DIR", ""),
    ("CLOUDSDK_CONFIG", ""),
    ("CODEX_HOME", ""),
    ("GEMINI_CLI_HOME", ".gemini"),
    ("GH_CONFIG_DIR", "hosts.yml"),
    ("GNUPGHOME", ""),
    ("GOOGLE_APPLICATION_CREDENTIALS", ""),
    ("KUBECONFIG", ""),
];

/// The absolute path in a variable of pmb's environment.
pub fn named_by(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}

/// A path from the home folder, and where XDG's variables move it.
pub fn at_home(path: &str) -> Vec<PathBuf> {
    let mut places = Vec::from_iter(std::env::home_dir().map(|home| home.join(path)));
    for (usual, variable) in [
        (".config", "XDG_CONFIG_HOME"),
        (".local/share", "XDG_DATA_HOME"),
        (".local/state", "XDG_STATE_HOME"),
        (".cache", "XDG_CACHE_HOME"),
        (".cargo", "CARGO_HOME"),
    ] {
        if let (Ok(rest), Some(folder)) = (Path::new(path).strip_prefix(usual), named_by(variable))
        {
            places.insert(0, folder.join(rest).components().collect());
        }
    }
    places
}

/// What no confined child may read.
pub fn keys() -> Vec<PathBuf> {
    let mut places: Vec<PathBuf> =
        KEYS.iter().chain(&AGENTS).flat_map(|path| at_home(path)).collect();
    for (variable, path) in MOVED {
        places.extend(named_by(variable).map(|place| place.join(path).components().collect()));
    }
    // A variable may name `/dev/null` to turn something off.
    places.retain(|place| !place.starts_with("/dev"));
    places
}

/// Whether `folder` is or holds a place for keys or logins other than an agent's.
pub fn holds_keys(folder: &Path) -> bool {
    let mut places = KEYS.iter().chain(&REGISTRY_LOGINS).flat_map(|path| at_home(path));
    places.any(|place| place.starts_with(folder))
}

/// What only `setup` may read or reach.
pub fn registry_logins() -> Vec<PathBuf> {
    let logins = REGISTRY_LOGINS.iter().flat_map(|path| at_home(path));
    logins.chain(named_by("NETRC")).chain(named_by("SSH_AUTH_SOCK")).collect()
}

/// What ssh needs of its folder to log in through an agent.
pub fn ssh_settings() -> Vec<PathBuf> {
    let folders = at_home(".ssh").into_iter().flat_map(std::fs::read_dir);
    let is_public = |name: &str| {
        name.starts_with("known_hosts") || name.starts_with("conf") || name.ends_with(".pub")
    };
    let entries = folders.flatten().flatten();
    let public = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_public));
    public.map(|entry| entry.path()).collect()
}

/// Sockets whose servers hand out keys or run any command.
pub fn sockets() -> Vec<PathBuf> {
    let mut sockets = ["/var/run/docker.sock", "/run/podman"].map(PathBuf::from).to_vec();
    sockets.extend([".docker/run", ".docker/desktop"].into_iter().flat_map(at_home));
    if let Some(folder) = named_by("XDG_RUNTIME_DIR") {
        let names = ["bus", "systemd", "gnupg", "keyring", "gcr", "docker.sock", "podman"];
        sockets.extend(names.map(|name| folder.join(name)));
    }
    sockets
}
