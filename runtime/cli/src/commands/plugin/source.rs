//! What the argument of `tenon plugin add` refers to.

use crate::home::expand_tilde;
use anyhow::{Context, Result, bail, ensure};
use std::path::{Path, PathBuf};

#[derive(Debug, PartialEq)]
pub enum Source {
    /// A library, or a crate's folder.
    Path(PathBuf),
    /// The URL of a library.
    Url(String),
    Git {
        url: String,
        revision: Option<String>,
    },
}

impl Source {
    pub fn parse(written: &str) -> Result<Self> {
        if let Some(path) = ["file://", "file:", "link:"].iter().find_map(|prefix| written.strip_prefix(prefix)) {
            return Self::path(path);
        }
        let (place, revision) = written.split_once('#').map_or((written, None), |(place, at)| (place, Some(at.into())));
        let git = |url: String| Ok(Self::Git { url, revision });
        if let Some(name) = place.strip_prefix("github:") {
            let is_name =
                matches!(Vec::from_iter(name.split('/'))[..], [owner, repo] if !owner.is_empty() && !repo.is_empty());
            ensure!(is_name, "expected `github:OWNER/REPO`, found `{written}`");
            return git(format!("https://github.com/{}.git", name.trim_end_matches(".git")));
        }
        let Some((scheme, rest)) = place.trim_start_matches("git+").split_once("://") else {
            return if place.starts_with("git@") { git(place.into()) } else { Self::path(written) };
        };
        let is_safe =
            matches!(scheme, "https" | "ssh" | "file") || (matches!(scheme, "http" | "git") && is_local(rest));
        if !is_safe {
            bail!("code is not fetched over `{scheme}`, where it could be changed on the way; use https or ssh");
        }
        let file = Path::new(rest.split('?').next().unwrap_or(rest));
        if place.starts_with("http") && tenon_loader::is_library_name(file) {
            return Ok(Self::Url(place.into()));
        }
        git(format!("{scheme}://{rest}"))
    }

    fn path(written: &str) -> Result<Self> {
        let path = std::path::absolute(expand_tilde(written.as_ref())?).context("expected a path or a URL")?;
        ensure!(path.exists(), "{} does not exist; expected a library, a crate's folder or a URL", path.display());
        Ok(Self::Path(path))
    }
}

/// Whether what follows a URL's `://` names this machine.
pub fn is_local(rest: &str) -> bool {
    let authority = rest.split(['/', '\\', '?', '#']).next().unwrap_or(rest);
    let host = authority.rsplit('@').next().unwrap_or(authority);
    let port_of = |name| host.strip_prefix(name);
    ["localhost", "127.0.0.1", "[::1]"]
        .into_iter()
        .filter_map(port_of)
        .any(|port| port.is_empty() || port.starts_with(':'))
}

/// A URL without the parts that may hold a secret.
pub fn for_display(url: &str) -> String {
    let url = url.split('?').next().unwrap_or(url);
    let Some((scheme, rest)) = url.split_once("://") else { return url.into() };
    let user = rest.split('/').next().and_then(|authority| authority.rfind('@')).map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[user..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_libraries_from_repositories() {
        let git =
            |url: &str, revision: Option<&str>| Source::Git { url: url.into(), revision: revision.map(Into::into) };
        for (written, source) in [
            ("github:ada/tool#v1", git("https://github.com/ada/tool.git", Some("v1"))),
            ("git+https://example.com/tool.so", git("https://example.com/tool.so", None)),
            ("git@example.com:ada/tool.git", git("git@example.com:ada/tool.git", None)),
            ("https://example.com/tool", git("https://example.com/tool", None)),
            ("https://example.com/libx.so?t=1", Source::Url("https://example.com/libx.so?t=1".into())),
        ] {
            assert_eq!(Source::parse(written).unwrap(), source);
        }
    }

    #[test]
    fn refuses_plain_text_from_afar() {
        for written in ["http://example.com/x.so", "http://localhost.example.com/x.so", "git://localhost@example.com/x"]
        {
            assert!(Source::parse(written).unwrap_err().to_string().contains("use https"), "{written}");
        }
    }

    #[test]
    fn shows_no_secret() {
        assert_eq!(for_display("https://ada:secret@example.com/@a/x.so?token=secret"), "https://example.com/@a/x.so");
    }
}
