//! Why bubblewrap cannot be used, and what the user can do about it.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

const APPARMOR: &str = "allow it user namespaces: put `abi <abi/4.0>, profile bwrap PROGRAM flags=(unconfined) { userns, }` \
    in /etc/apparmor.d/bwrap, and run `sudo apparmor_parser -r /etc/apparmor.d/bwrap`";
const CONTAINER: &str = "start the container with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined \
    --security-opt systempaths=unconfined`";

pub enum Obstacle {
    Missing(PathBuf),
    Writable(PathBuf),
    Fails { program: PathBuf, said: String },
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing(name) => write!(f, "{} was not found", name.display()),
            Self::Writable(program) => write!(f, "a command could replace {}", program.display()),
            Self::Fails { program, said } => write!(f, "{} does not work here ({said})", program.display()),
        }
    }
}

impl Obstacle {
    pub fn remedy(&self) -> String {
        let (program, said) = match self {
            Self::Missing(_) => return "install bubblewrap, as with `sudo apt install bubblewrap`".into(),
            Self::Writable(_) => return "start in a project's folder, or list its folder in `protected`".into(),
            Self::Fails { program, said } => (program, said),
        };
        let apparmor = APPARMOR.replace("PROGRAM", &program.to_string_lossy());
        if said.contains("Unknown option") {
            "install bubblewrap 0.10 or later".into()
        } else if ["/.dockerenv", "/run/.containerenv"].iter().any(|mark| Path::new(mark).exists()) {
            CONTAINER.into()
        } else if is_set("kernel/apparmor_restrict_unprivileged_userns", "1") {
            apparmor
        } else if is_set("kernel/unprivileged_userns_clone", "0") {
            "run `sudo sysctl kernel.unprivileged_userns_clone=1`".into()
        } else if is_set("user/max_user_namespaces", "0") {
            "run `sudo sysctl user.max_user_namespaces=15000`".into()
        } else {
            format!("bubblewrap has to be able to make namespaces. In a container, {CONTAINER}; on Ubuntu, {apparmor}")
        }
    }
}

fn is_set(setting: &str, value: &str) -> bool {
    fs::read_to_string(Path::new("/proc/sys").join(setting)).is_ok_and(|text| text.trim() == value)
}
