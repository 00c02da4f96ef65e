//! Getting code from elsewhere.

use super::source::for_display;
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Checks out one revision of a repository, by default its head, in an empty folder.
pub fn clone(url: &str, revision: Option<&str>, folder: &Path) -> Result<()> {
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        // These would turn git on the caller's repository, as they are set in a hook.
        git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
        let status =
            git.args(arguments).current_dir(folder).stdout(Stdio::null()).status().context("cannot run `git`")?;
        ensure!(status.success(), "git could not fetch {}", for_display(url));
        Ok(())
    };
    git(&["init", "--quiet"])?;
    git(&["remote", "add", "--", "origin", url])?;
    git(&["fetch", "--quiet", "--depth=1", "--", "origin", revision.unwrap_or("HEAD")])?;
    git(&["checkout", "--quiet", "--detach", "FETCH_HEAD"])?;
    git(&["submodule", "--quiet", "update", "--init", "--recursive"])
}

/// Saves a library in `folder`, with its signature if there is one beside it, and gives its path.
#[cfg(feature = "download")]
pub fn download(url: &str, folder: &Path) -> Result<PathBuf> {
    use reqwest::blocking::{Client, Response};
    use reqwest::redirect::Policy;
    use std::io::Read;
    use tenon_loader::{MAX_FILE_LEN, MAX_SIGNATURE_LEN};
    const MOST_REDIRECTS: usize = 10;

    let is_local = |url: &reqwest::Url| super::source::is_local(url.authority());
    let redirects = Policy::custom(move |attempt| match attempt.url() {
        _ if attempt.previous().len() > MOST_REDIRECTS => attempt.error("there are too many redirects"),
        url if url.scheme() == "https" || (is_local(url) && attempt.previous().iter().all(is_local)) => {
            attempt.follow()
        }
        _ => attempt.error("it redirects to a URL that is not https"),
    });
    let saves_whole = |response: Response, file: &Path, limit: u64| -> Result<bool> {
        Ok(response.content_length().unwrap_or(0) <= limit
            && std::io::copy(&mut response.take(limit + 1), &mut std::fs::File::create(file)?)? <= limit)
    };
    let fetch = || -> Result<PathBuf> {
        let mut url = reqwest::Url::parse(url)?;
        let client = Client::builder().redirect(redirects).user_agent(concat!("tenon/", env!("CARGO_PKG_VERSION")));
        let client = if is_local(&url) { client.no_proxy() } else { client }.build()?;
        let library = folder.join(Path::new(url.path()).file_name().context("it names no file")?);
        let response = client.get(url.clone()).send().and_then(Response::error_for_status);
        let fits = saves_whole(response.map_err(reqwest::Error::without_url)?, &library, MAX_FILE_LEN)?;
        ensure!(fits, "a library may be {} GiB at most", MAX_FILE_LEN >> 30);
        url.set_path(&format!("{}.minisig", url.path()));
        if let Some(signature) = client.get(url).send().ok().filter(|response| response.status().is_success()) {
            // What is longer is no signature, but some page that the server gives for any path.
            saves_whole(signature, &tenon_loader::signature_path(&library), MAX_SIGNATURE_LEN)?;
        }
        Ok(library)
    };
    fetch().with_context(|| format!("cannot download {}", for_display(url)))
}

#[cfg(not(feature = "download"))]
pub fn download(_: &str, _: &Path) -> Result<PathBuf> {
    anyhow::bail!("this tenon was built without the feature `download`; fetch the library and add its path")
}
