//! Where other programs keep their keys and their start-up files.

use std::env;
use std::path::{Path, PathBuf};

const USERS_KEYS: &[&str] = &[
    ".aws",
    ".azure",
    ".cache/huggingface/token",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".docker",
    ".gem/credentials",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".local/share/keyrings",
    ".mozilla",
    ".my.cnf",
    ".netrc",
    ".npmrc",
    ".password-store",
    ".pgpass",
    ".pypirc",
    ".s3cfg",
    ".ssh",
    ".tenon",
    ".terraform.d/credentials.tfrc.json",
    ".vault-token",
    "Library/Keychains",
];
/// In `~/.config` and `$XDG_CONFIG_HOME`.
const CONFIGURED_KEYS: &[&str] = &["chromium", "gcloud", "gh", "git/credentials", "google-chrome", "rclone", "sops"];
/// Variables that move keys elsewhere, each with the keys' name below its path.
const MOVED_KEYS: &[(&str, &str)] = &[
    ("AWS_SHARED_CREDENTIALS_FILE", ""),
    ("CARGO_HOME", "credentials.toml"),
    ("CLAUDE_CONFIG_DIR", ".credentials.json"),
    ("CLOUDSDK_CONFIG", ""),
    ("CODEX_HOME", "auth.json"),
    ("DOCKER_CONFIG", "config.json"),
    ("GH_CONFIG_DIR", "hosts.yml"),
    ("GNUPGHOME", ""),
    ("GOOGLE_APPLICATION_CREDENTIALS", ""),
    ("KUBECONFIG", ""),
    ("XDG_RUNTIME_DIR", ""),
];
const SYSTEMS_KEYS: &[&str] = &["/etc/shadow", "/etc/ssl/private", "/run/secrets"];
/// These matter when the workspace is the user's home folder.
pub const USERS_STARTUP: &[&str] = &[
    ".bash_login",
    ".bash_logout",
    ".bash_profile",
    ".bashrc",
    ".cargo",
    ".config",
    ".gitconfig",
    ".local",
    ".profile",
    ".rustup",
    ".zlogin",
    ".zprofile",
    ".zshenv",
    ".zshrc",
    "Library/LaunchAgents",
    "bin",
];

/// They need not exist.
pub fn keys() -> impl Iterator<Item = PathBuf> {
    let named = |variable| Vec::from_iter(env::var_os(variable).iter().flat_map(env::split_paths));
    let within = |folder: PathBuf, names: &'static [&str]| names.iter().map(move |name| folder.join(name));
    let users = env::home_dir().into_iter().flat_map(move |user| within(user, USERS_KEYS));
    let configs = env::home_dir().map(|user| user.join(".config")).into_iter().chain(named("XDG_CONFIG_HOME"));
    // Collecting the components drops the slash that an empty name leaves.
    let moved = MOVED_KEYS.iter().flat_map(move |(variable, name)| {
        named(variable).into_iter().map(move |path| path.join(name).components().collect())
    });
    let all = users.chain(configs.flat_map(move |folder| within(folder, CONFIGURED_KEYS))).chain(moved);
    // A variable is set to `/dev/null` to say that there are none.
    all.chain(SYSTEMS_KEYS.iter().map(PathBuf::from))
        .filter(|path| path.is_absolute() && !path.starts_with("/dev/null"))
}

/// A folder's `.env`, which need not exist, and each `.env.*` that is no pattern to copy.
pub fn dotenvs(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    tenon_harness::paths::dotenv_variants(folder).chain([folder.join(".env")])
}
