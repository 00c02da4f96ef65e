//! Finds what plugins have left behind.

use crate::{Rig, logs};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::time::{Duration, Instant};
use tenon_runtime::{Edit, FiberState};

/// How long what has been told to end gets to do so.
const GRACE: Duration = Duration::from_secs(5);

impl Rig {
    /// Unloads every plugin, and panics if that leaves anything behind: a call or stream that is still running, a
    /// disposer that fails, a task from a raw `tokio::spawn` or, on Linux, a thread from `std::thread::spawn`.
    ///
    /// ```should_panic
    /// # use tenon_sdk::prelude::*;
    /// #[tenon_sdk::plugin(name = "leaky")]
    /// fn apply() -> Result<()> {
    ///     tenon_sdk::tokio::spawn(std::future::pending::<()>());
    ///     Ok(())
    /// }
    ///
    /// let rig = tenon_testing::Rig::new();
    /// rig.mount(PLUGIN);
    /// rig.assert_unloads_cleanly();
    /// ```
    #[track_caller]
    pub fn assert_unloads_cleanly(self) {
        let leaks = self.unload();
        assert!(leaks.is_empty(), "unloading left something behind:\n- {}", leaks.join("\n- "));
    }

    fn unload(self) -> Vec<String> {
        let Self { runtime, mut clock, rows, threads_before, turn: _turn, .. } = self;
        let logged_before = logs::text().len();
        let removed = runtime.edit(rows.into_inner().into_keys().map(|id| Edit::Unmount(id.into())));
        let mut leaks = Vec::from_iter(removed.err().map(|problem| problem.text));
        runtime.settle(GRACE);
        leaks.extend(runtime.status().plugins.iter().filter(|it| it.state == FiberState::Unloading).map(|plugin| {
            format!("`{}` cannot stop; calls, streams or entries still in use: {}", plugin.id, plugin.running_calls)
        }));
        drop(runtime);
        let logged = logs::text().split_off(logged_before);
        leaks.extend(logged.lines().filter(|line| line.starts_with("ERROR")).map(String::from));

        if let tasks @ 1.. = remaining(|| clock.tokio.metrics().num_alive_tasks()) {
            leaks.push(format!("tasks still running: {tasks}; start them with `ctx.spawn`, not `tokio::spawn`"));
        }
        clock.stop();
        if let count @ 1.. = remaining(|| threads().difference(&threads_before).count()) {
            leaks.push(format!("threads still running: {count}; stop and join them in `ctx.defer`"));
        }
        leaks
    }
}

fn remaining(count: impl Fn() -> usize) -> usize {
    let deadline = Instant::now() + GRACE;
    loop {
        // Counted once for each decision: one of the runtime's own threads may bear such a name for an instant.
        let left = count();
        if left == 0 || Instant::now() >= deadline {
            return left;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// The threads that run plugins' code, and those without a name that they start, which inherit theirs. Other names
/// cannot be told from those of other tests.
pub fn threads() -> BTreeSet<OsString> {
    let runs_plugins = |name: String| matches!(name.trim_end(), "tenon-swap" | "tenon-plugin" | "tenon-clock");
    let all = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let found = all.filter(|thread| fs::read_to_string(thread.path().join("comm")).is_ok_and(runs_plugins));
    found.map(|thread| thread.file_name()).collect()
}
