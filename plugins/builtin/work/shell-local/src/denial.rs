//! Tells the model when the sandbox is the likely cause of what a command complains about, and by which rule.

use crate::system::Method;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use tenon_harness::sandbox::{Access, Mode, Policy, Rule, TEMP, resolve};
use tenon_harness::shell::{Exit, ShellEvent};

/// How much of the end of each stream is looked at.
const TAIL_BYTES: usize = 8 << 10;
const MAX_WORDS_A_LINE: usize = 40;
/// A shell's code for a program that SIGSYS ended.
const BAD_SYSTEM_CALL: i32 = 128 + 31;

// In lower case, with the C library's Chinese beside its English.
const READ_ONLY: &[&str] = &["read-only file system", "readonly database", "只读文件系统"];
const REFUSED: &[&str] = &["permission denied", "operation not permitted", "权限不够", "不允许的操作"];
const BUSY: &[&str] = &["resource busy", "设备或资源忙"];
const MISSING: &[&str] = &["no such file", "not found", "does not exist", "没有那个文件或目录"];
const OFFLINE: &[&str] = &[
    "network is unreachable",
    "could not resolve host",
    "could not resolve proxy",
    "couldn't resolve",
    "unable to resolve host",
    "name resolution",
    "name or service not known",
    "failure resolving",
    "dns error",
    "no such host",
    "getaddrinfo",
    "enetunreach",
    "econnrefused",
    "connection refused",
    "failed to connect",
    "couldn't connect",
    "unknownhostexception",
    "网络不可达",
    "拒绝连接",
    "域名解析",
    "未知的名称或服务",
];
const SOCKET: &[&str] = &["socket", ".sock", "docker daemon", "connect to bus", "connection to agent", "listen eperm"];
const SHARED: &[&str] = &["pty devices", "openpty", "/dev/ptmx", "shmget", "semget", "msgget"];
const PRIVILEGES: &[&str] = &["no new privileges", "must be owned by uid 0", "must be setuid root"];

pub struct Diagnosis {
    policy: Policy,
    folder: PathBuf,
    has_namespaces: bool,
    has_own_sockets: bool,
    /// The variables that the command did not get.
    withheld: Vec<OsString>,
    stdout: String,
    stderr: String,
}

impl Diagnosis {
    pub fn new(policy: Policy, folder: PathBuf, method: &Method, withheld: Vec<OsString>) -> Self {
        let (has_namespaces, has_own_sockets) = (method.has_namespaces(), method.has_own_sockets());
        Self { policy, folder, has_namespaces, has_own_sockets, withheld, stdout: String::new(), stderr: String::new() }
    }

    pub fn observe(&mut self, event: &ShellEvent) {
        let (tail, text) = match event {
            ShellEvent::Stdout(text) => (&mut self.stdout, text),
            ShellEvent::Stderr(text) => (&mut self.stderr, text),
            ShellEvent::Exit(_) => return,
        };
        tail.push_str(end_of(text));
        if tail.len() > 2 * TAIL_BYTES {
            *tail = end_of(tail).into();
        }
    }

    /// A line to follow the output. After a success, as of `make | tail`, only a path that is denied counts.
    pub fn notice(&self, exit: &Exit) -> Option<String> {
        let lines = Vec::from_iter(self.stderr.lines().rev().chain(self.stdout.lines().rev()));
        let about_path = lines.iter().find_map(|line| self.about_path(line));
        let has_failed = exit.exit_code != Some(0);
        let cause = about_path.or_else(|| has_failed.then(|| self.about_rest(&lines, exit))?)?;
        let is_mid_line = [&self.stdout, &self.stderr].iter().any(|tail| !tail.is_empty() && !tail.ends_with('\n'));
        let start = if is_mid_line { "\n" } else { "" };
        Some(format!("{start}[the sandbox may have denied this: {cause}; see `sandbox_permissions`]\n"))
    }

    fn about_path(&self, line: &str) -> Option<String> {
        let is_unwritable = says(line, READ_ONLY) || (!self.has_namespaces && says(line, REFUSED));
        let (is_busy, is_missing) = (says(line, BUSY), says(line, MISSING));
        if !(is_unwritable || is_busy || is_missing || says(line, REFUSED)) {
            return None;
        }
        self.paths_in(line).into_iter().find_map(|path| {
            let shown = path.display();
            if self.is_in_hosts_temp(&path) {
                return match self.has_namespaces {
                    true => (is_missing && path.exists()).then(|| format!("its {TEMP} is private, and lacks {shown}")),
                    false => (!is_missing).then(|| format!("{TEMP} cannot be used here, but $TMPDIR can")),
                };
            }
            match (self.policy.access(&path), self.policy.rule(&path)) {
                (Access::None, Some(rule)) => Some(format!("{shown} is hidden: {}", rule.reason)),
                (Access::Read, rule) if is_unwritable || is_busy => {
                    Some(format!("{shown} cannot be written: {}", self.why_unwritable(rule)))
                }
                (Access::Write, _) if is_busy => {
                    let is_held = |rule: &&Rule| rule.access < Access::Write && rule.path.starts_with(&path);
                    let held = self.policy.rules.iter().find(is_held)?;
                    Some(format!("{shown} cannot be moved or removed, since it holds {}", held.path.display()))
                }
                _ => None,
            }
        })
    }

    fn why_unwritable<'a>(&self, rule: Option<&'a Rule>) -> &'a str {
        match rule {
            _ if self.policy.mode == Mode::ReadOnly => "nothing can be written in this mode",
            Some(rule) => &rule.reason,
            None => "it is outside the workspace",
        }
    }

    fn is_in_hosts_temp(&self, path: &Path) -> bool {
        let is_kept = self.policy.kept.iter().any(|kept| path.starts_with(kept));
        path.starts_with(TEMP) && !is_kept && self.policy.temp.as_ref().is_some_and(|temp| !path.starts_with(temp))
    }

    /// The resolved paths that a line may name, the last first. The sandbox's `/proc` and `/dev` are not the policy's.
    fn paths_in(&self, line: &str) -> Vec<PathBuf> {
        // In "/bin/sh: line 1: file: Permission denied" the first is only who speaks.
        let line = line.split_once(": ").filter(|(_, rest)| rest.contains(": ")).map_or(line, |(_, rest)| rest);
        let phrases = line.rsplit(['\'', '"', '`', '‘', '’', '“', '”', ':', '：', '(', ')']).map(str::trim);
        let words =
            phrases.flat_map(|phrase| [phrase].into_iter().chain(phrase.rsplit(' ').filter(move |it| *it != phrase)));
        let words = words.filter(|word| !word.is_empty()).take(MAX_WORDS_A_LINE);
        let paths = words.filter(|word| word.contains('/') || self.folder.join(word).exists());
        let paths = paths.filter_map(|word| resolve(&self.folder.join(word)).ok());
        paths
            .filter(|path| path.parent().is_some() && !path.starts_with("/proc") && !path.starts_with("/dev"))
            .collect()
    }

    fn about_rest(&self, lines: &[&str], exit: &Exit) -> Option<String> {
        let any_says = |phrases| lines.iter().any(|line| says(line, phrases));
        let is_refused = any_says(REFUSED);
        let is_named = |name: &&str| lines.iter().any(|line| line.contains(name));
        let variable = self.withheld.iter().filter_map(|name| name.to_str()).find(is_named);
        let cause = if exit.exit_code == Some(BAD_SYSTEM_CALL) {
            "32-bit programs cannot run in it"
        } else if any_says(PRIVILEGES) {
            "a command cannot gain privileges"
        } else if !self.has_namespaces && any_says(SHARED) {
            "on this system a command gets no terminal device and no System V IPC"
        } else if is_refused && any_says(SOCKET) {
            match (self.has_own_sockets, self.has_namespaces || self.policy.network) {
                (true, true) => "a command can reach only the Unix sockets that it makes itself",
                (true, false) => "a command can reach only its own Unix sockets here, and has no network",
                (false, true) => "on this system a command can make no Unix socket but a connected pair",
                (false, false) => "on this system a command can make no socket but a connected pair",
            }
        } else if !self.policy.network && any_says(OFFLINE) {
            "a command reaches no network, nor the ports of the host or of other commands"
        } else if any_says(READ_ONLY) {
            self.why_unwritable(None)
        } else if let Some(name) = variable {
            return Some(format!("commands do not get {name}, which looks like a secret"));
        } else if lines.iter().any(|line| self.is_unexplained(line)) {
            "it limits the files, sockets and processes that a command can use"
        } else {
            return None;
        };
        Some(cause.into())
    }

    /// A refusal about a file that the sandbox leaves open is that file's own doing.
    fn is_unexplained(&self, line: &str) -> bool {
        let is_open = |path: &PathBuf| self.policy.access(path) == Access::Write && path.is_file();
        (says(line, REFUSED) || says(line, BUSY)) && !self.paths_in(line).iter().any(is_open)
    }
}

fn says(line: &str, phrases: &[&str]) -> bool {
    let line = line.to_ascii_lowercase();
    phrases.iter().any(|phrase| line.contains(phrase))
}

fn end_of(text: &str) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(TAIL_BYTES))..]
}
