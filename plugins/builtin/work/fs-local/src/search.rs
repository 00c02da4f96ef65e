//! `glob` and `grep`. They walk in parallel, and give the same results whichever thread comes first.

use crate::read::Cancellable;
use crate::{Cancel, folder};
use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, SearcherBuilder, sinks};
use ignore::overrides::{Override, OverrideBuilder};
use ignore::{DirEntry, WalkBuilder, WalkState};
use parking_lot::Mutex;
use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use tenon_harness::fs::{FileSearch, MatchedLine, Matches};
use tenon_harness::prelude::*;
use tenon_harness::sandbox::{Access, Policy};

const MAX_SHOWN_BYTES: usize = 2000;
/// A file with a longer line counts as unreadable.
const MAX_LINE_BYTES: usize = 16 << 20;
const REPOSITORIES: [&str; 4] = [".git", ".hg", ".jj", ".svn"];

pub fn glob(policy: &Policy, search: &FileSearch, cancel: &Cancel) -> Result<Matches<PathBuf>> {
    let (tree, newest) = (Tree::open(policy, search, Some(&search.pattern))?, Least::new(search.limit));
    let unreadable = tree.walk(false, cancel, || {
        |file: &DirEntry| {
            let changed = Reverse(file.path().symlink_metadata()?.modified()?);
            let follows = |last: &(_, PathBuf)| (changed, file.path()) > (last.0, &last.1);
            newest.offer(follows, || (changed, file.path().to_owned()));
            Ok(())
        }
    });
    Ok(newest.into_matches(unreadable, |(_, path)| tree.shown(&path)))
}

pub fn grep(policy: &Policy, search: &FileSearch, cancel: &Cancel) -> Result<Matches<MatchedLine>> {
    let matcher = RegexMatcherBuilder::new().multi_line(true).crlf(true).build(&search.pattern);
    let matcher = matcher.context("the pattern is no valid regular expression")?;
    let (tree, first) = (Tree::open(policy, search, search.include.as_deref())?, Least::new(search.limit));
    let mut searchers = SearcherBuilder::new();
    // A file that is asked for by name is searched whatever it holds.
    let binary = if tree.root.is_file() { BinaryDetection::none() } else { BinaryDetection::quit(0) };
    searchers.line_terminator(LineTerminator::crlf()).binary_detection(binary);
    searchers.heap_limit(Some(MAX_LINE_BYTES));
    let unreadable = tree.walk(true, cancel, || {
        let (mut searcher, matcher, first) = (searchers.build(), matcher.clone(), &first);
        move |file: &DirEntry| {
            let path = file.path();
            if first.is_closed_to(|last: &MatchedLine| *path > *last.path) {
                return Ok(());
            }
            let found = sinks::Bytes(|line, bytes| {
                let matched = || MatchedLine { path: path.into(), line, text: excerpt(bytes, &matcher) };
                Ok(first.offer(|last| (path, line) > (&last.path, last.line), matched))
            });
            searcher.search_reader(&matcher, Cancellable(folder::open_file(path)?, cancel), found)
        }
    });
    Ok(first.into_matches(unreadable, |matched| MatchedLine { path: tree.shown(&matched.path), ..matched }))
}

fn excerpt(line: &[u8], matcher: &RegexMatcher) -> String {
    let line = line.strip_suffix(b"\n").map_or(line, |line| line.strip_suffix(b"\r").unwrap_or(line));
    if line.len() <= MAX_SHOWN_BYTES {
        return String::from_utf8_lossy(line).into();
    }
    let start = matcher.find(line).ok().flatten().map_or(0, |found| found.start().saturating_sub(MAX_SHOWN_BYTES / 4));
    let end = line.len().min(start + MAX_SHOWN_BYTES);
    let dots = |is_cut| if is_cut { "…" } else { "" };
    let text = String::from_utf8_lossy(&line[start..end]);
    format!("{}{}{}", dots(start > 0), text.trim_matches('\u{fffd}'), dots(end < line.len()))
}

/// The files to search.
struct Tree {
    root: PathBuf,
    /// The root as results name it.
    name: PathBuf,
    hidden: HashSet<OsString>,
    wanted: Override,
    /// The folder that has all that is wanted.
    within: PathBuf,
}

impl Tree {
    fn open(policy: &Policy, search: &FileSearch, glob: Option<&str>) -> Result<Self> {
        let named = search.path.as_deref().unwrap_or(Path::new("."));
        let root = policy.locate(named, Access::Read)?;
        let found = root.metadata().with_context(|| crate::cannot("search", named))?;
        ensure!(found.is_dir() || found.is_file(), "{} is neither a folder nor a regular file", named.display());
        let (mut wanted, mut within) = (OverrideBuilder::new(&root), root.clone());
        if let Some(glob) = glob {
            let in_root = glob.strip_prefix(&*root.to_string_lossy()).filter(|rest| rest.starts_with('/'));
            let leaves = in_root.is_none() && ["/", "../", "~/"].iter().any(|start| glob.starts_with(start));
            ensure!(!leaves, "a glob is relative to `path`, so name the folder there");
            // A leading `/` anchors the glob at the root, and a leading `#` would make it a comment.
            let glob = in_root.or(glob.strip_prefix('.').filter(|rest| rest.starts_with('/'))).unwrap_or(glob);
            wanted.add(&if glob.starts_with('#') { format!("\\{glob}") } else { glob.into() })?;
            let folders = glob.trim_end().trim_end_matches('/').rsplit_once('/').unwrap_or_default().0.split('/');
            within.extend(folders.take_while(|name| !name.contains(['*', '?', '[', '{', '\\', '!'])));
        }
        let hidden = policy.rules.iter().filter(|rule| rule.access == Access::None && rule.path.starts_with(&root));
        let hidden = hidden.map(|rule| rule.path.clone().into()).collect();
        let name = root.strip_prefix(&policy.cwd).unwrap_or(named).into();
        Ok(Self { name, wanted: wanted.build()?, within, hidden, root })
    }

    fn shown(&self, path: &Path) -> PathBuf {
        let shown = PathBuf::from_iter(self.name.iter().chain(path.strip_prefix(&self.root).unwrap_or(path)));
        shown.to_string_lossy().into_owned().into()
    }

    /// Gives each regular file to one thread's visitor, following no link, and counts the failures.
    fn walk<V>(&self, heeds_ignore_files: bool, cancel: &Cancel, mut visitor: impl FnMut() -> V) -> u64
    where
        V: FnMut(&DirEntry) -> io::Result<()> + Send,
    {
        let (hidden, wanted, failures) = (self.hidden.clone(), self.wanted.clone(), &Arc::new(AtomicU64::new(0)));
        let closed = failures.clone();
        let (mut walk, within) = (WalkBuilder::new(&self.root), self.within.clone());
        walk.standard_filters(heeds_ignore_files).hidden(false).filter_entry(move |entry| {
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            let is_aside = || !(entry.path().starts_with(&within) || within.starts_with(entry.path()));
            let is_passed_over =
                is_folder && (REPOSITORIES.iter().any(|name| entry.file_name() == *name) || is_aside());
            if is_passed_over || wanted.matched(entry.path(), is_folder).is_ignore() {
                return false;
            }
            let is_hidden = hidden.contains(entry.path().as_os_str());
            // A folder that is hidden because it cannot be listed may have what was looked for.
            if is_hidden && is_folder && entry.path().read_dir().is_err() {
                closed.fetch_add(1, Ordering::Relaxed);
            }
            !is_hidden
        });
        walk.build_parallel().run(|| {
            let mut visit = visitor();
            Box::new(move |entry| {
                let is_file = |entry: &DirEntry| entry.file_type().is_some_and(|kind| kind.is_file());
                if !entry.is_ok_and(|entry| !is_file(&entry) || visit(&entry).is_ok()) {
                    failures.fetch_add(1, Ordering::Relaxed);
                }
                if cancel.is_set() { WalkState::Quit } else { WalkState::Continue }
            })
        });
        failures.load(Ordering::Relaxed)
    }
}

/// The least `limit` of all that is offered, and one more to show that there are more.
struct Least<T> {
    limit: usize,
    items: Mutex<BTreeSet<T>>,
}

impl<T: Ord> Least<T> {
    fn new(limit: usize) -> Self {
        Self { limit, items: Mutex::default() }
    }

    /// Whether there is no room for an item of which `follows` says that it comes after the last one.
    fn is_closed_to(&self, follows: impl FnOnce(&T) -> bool) -> bool {
        let items = self.items.lock();
        items.len() > self.limit && items.last().is_some_and(follows)
    }

    /// Says whether there was room.
    fn offer(&self, follows: impl FnOnce(&T) -> bool, make: impl FnOnce() -> T) -> bool {
        if self.is_closed_to(follows) {
            return false;
        }
        let (item, mut items) = (make(), self.items.lock());
        items.insert(item);
        if items.len() - 1 > self.limit {
            items.pop_last();
        }
        true
    }

    fn into_matches<U>(self, unreadable: u64, show: impl Fn(T) -> U) -> Matches<U> {
        let items = self.items.into_inner();
        Matches {
            more: items.len() > self.limit,
            unreadable,
            matches: items.into_iter().take(self.limit).map(show).collect(),
        }
    }
}
