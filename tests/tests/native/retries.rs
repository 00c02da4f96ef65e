//! What was refused for a passing reason goes live once that has gone.

use crate::common::is_alone;
use crate::probe::*;
use std::time::Duration;
use tenon_runtime::Deadlines;

#[test]
fn time_for_which_the_host_was_suspended_does_not_count_against_apply() {
    if is_alone(&[]) {
        let site = Site::new();
        let suspend = format!("kill -STOP {0}; sleep 4; kill -CONT {0}", std::process::id());
        answering(1).starting(&format!("system({suspend:?}); usleep(200000);")).put(&site);
        let deadlines = Deadlines { apply: Duration::from_secs(3), ..Deadlines::default() };
        assert_eq!(ask(&site.builder().deadlines(deadlines).strict().start().unwrap(), "probe"), 1);
    }
}

#[test]
fn builds_past_the_limit_on_mappings_follow_as_the_old_ones_are_unmapped() {
    if is_alone(&[]) {
        let site = Site::new();
        let plugins = tenon_loader::MAX_LIBRARIES * 2 / 3;
        let put_all = |number| {
            // Slow to stop, so that the room is not there yet when the swap ends.
            let library = answering(number).named("p0000").stopping("usleep(2000);").build(&site);
            for name in (0..plugins).map(|index| format!("p{index:04}")) {
                site.put(&name, &library.patched("p0000", &name));
            }
        };
        put_all(1);
        let runtime = boot(&site);
        put_all(2);
        runtime.rescan();
        assert_eq!((site.mapped(&runtime), runtime.status().problems), (plugins, vec![]));
        assert!((0..plugins).all(|index| ask(&runtime, &format!("p{index:04}")) == 2));
    }
}
