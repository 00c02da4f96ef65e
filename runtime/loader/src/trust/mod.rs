//! Code and configuration never come from where others may write.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use crate::route::Route;
use std::fmt;
use std::path::{Path, PathBuf};

/// Others could change what a path names. Displays the cause and the fix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Untrusted {
    path: PathBuf,
    culprit: PathBuf,
    exposure: Exposure,
    /// The folder to vouch for.
    folder: PathBuf,
    option: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(not(unix), allow(dead_code))]
enum Exposure {
    Everyone,
    /// A folder like `/tmp`, which is shared on purpose.
    Sticky,
    Group(u32),
    AccessList,
    Owner(u32),
}

/// Refuses a file or folder if others can write to it, to a folder above it, or to the folder of a link on the way.
///
/// Root, the user's private group and sticky ancestors such as `/tmp` are not others. Each of `vouched` is a folder
/// that is trusted with all that is in it and on the way to it; a link that leads out of it is checked again. Of a path
/// that does not exist, the part that does is checked. On Windows, others are the groups that users in general are in.
pub fn check_trusted(path: impl AsRef<Path>, vouched: &[PathBuf]) -> Result<(), Untrusted> {
    let path = path.as_ref();
    let route = Route::to(path);
    for step in &route.steps {
        #[cfg(unix)]
        let exposure = unix::exposure(step, &route);
        #[cfg(windows)]
        let exposure = windows::exposure(step, &route);
        if let Some(exposure) = exposure.filter(|_| !is_vouched(&step.path, &route, vouched)) {
            let folder = folder_to_vouch_for(&step.path, &route);
            let option = "--trust-folder DIR".into();
            return Err(Untrusted { path: path.to_owned(), culprit: step.path.clone(), exposure, folder, option });
        }
    }
    Ok(())
}

/// The narrowest folder on the route that covers `culprit`.
fn folder_to_vouch_for(culprit: &Path, route: &Route) -> PathBuf {
    let mut folders = route.steps.iter().filter(|step| step.metadata.is_dir());
    let deepest = folders.rfind(|step| step.path.starts_with(culprit)).map(|step| step.path.as_path());
    deepest.or(culprit.parent()).unwrap_or(culprit).to_owned()
}

fn is_vouched(place: &Path, route: &Route, vouched: &[PathBuf]) -> bool {
    vouched.iter().map(|folder| Route::to(folder)).any(|folder| {
        let on_the_route = folder.end == route.end || route.steps.iter().any(|step| step.path == folder.end);
        on_the_route && (place.starts_with(&folder.end) || folder.steps.iter().any(|step| step.path == place))
    })
}

impl Untrusted {
    /// Rewords how one vouches for a folder. `DIR` stands for the folder; the default is `--trust-folder DIR`.
    pub fn with_option(self, option: impl Into<String>) -> Self {
        Self { option: option.into(), ..self }
    }

    /// The file, folder or link that others can change.
    pub fn culprit(&self) -> &Path {
        &self.culprit
    }

    /// Who can write where.
    pub fn cause(&self) -> String {
        let culprit = self.culprit.display();
        match self.exposure {
            Exposure::Everyone | Exposure::Sticky => format!("every user can write to {culprit}"),
            Exposure::Group(group) => format!("the members of group {group} can write to {culprit}"),
            Exposure::AccessList => format!("an access control list lets others write to {culprit}"),
            Exposure::Owner(user) => format!("{culprit} belongs to another user (uid {user})"),
        }
    }

    /// What to do about it.
    pub fn fix(&self) -> String {
        let remedy = match self.exposure {
            _ if cfg!(windows) => "use a folder in your user profile".into(),
            Exposure::Sticky => "use a folder of your own".into(),
            // It may be that user's home.
            Exposure::Owner(_) if self.culprit.is_dir() => "use a folder of your own".into(),
            Exposure::Owner(_) => format!("run `sudo chown -h \"$USER\" {}`", quoted(&self.culprit)),
            _ => format!("run `chmod go-w {}`", quoted(&self.culprit)),
        };
        format!("{remedy}, or vouch for the folder with `{}`", self.option.replace("DIR", &quoted(&self.folder)))
    }
}

impl fmt::Display for Untrusted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is not trusted: {}; {}", self.path.display(), self.cause(), self.fix())
    }
}

impl std::error::Error for Untrusted {}

/// The path as one word for a shell.
fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    if text.chars().all(|c| c.is_alphanumeric() || "/._-+@:".contains(c)) {
        text.into_owned()
    } else if cfg!(windows) {
        format!("\"{text}\"")
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
