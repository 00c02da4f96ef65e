//! A build that holds a port or a lock stops before its successor starts, and lets go even if its author forgot to.

use crate::probe::*;
use std::fs::{self, File};
use std::io::Read;
use std::net::{Ipv4Addr, TcpListener, TcpStream};

fn free_port() -> u16 {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port()
}

fn listening(probe: Probe, port: u16) -> Probe {
    probe.defining("static int held;").starting(&format!(
        "struct sockaddr_in at = {{AF_INET, htons({port}), {{htonl(INADDR_LOOPBACK)}}}};
         int yes = 1;
         held = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
         setsockopt(held, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
         if (bind(held, (struct sockaddr *)&at, sizeof at) || listen(held, 8)) return 1;"
    ))
}

fn locking(probe: Probe, site: &Site, lock: &str) -> Probe {
    let open = format!("held = open({:?}, O_RDWR | O_CREAT | O_CLOEXEC, 0600);", site.path("lock"));
    probe.defining("static int held;").starting(&format!("{open} if ({lock}) return 1;"))
}

const LOCKS: [&str; 4] = [
    "flock(held, LOCK_EX | LOCK_NB)",
    "syscall(SYS_flock, held, LOCK_EX | LOCK_NB)",
    "fcntl(held, F_SETLK, &(struct flock){F_WRLCK})",
    "lockf(held, F_TLOCK, 0)",
];

/// Good builds go live, and a bad one that has taken the resource gives it back to the last good one.
#[track_caller]
fn swap_and_roll_back(site: &Site, build: impl Fn(i64) -> Probe, check: impl Fn(&Runtime, i64)) {
    let runtime = boot(site);
    for number in 1..=3 {
        build(number).swap_in(site, &runtime);
        check(&runtime, number);
    }
    build(4).failing().put(site);
    assert_mentions(refuse(&runtime), &["it did not start", "still serving"]);
    check(&runtime, 3);
    build(5).swap_in(site, &runtime);
    check(&runtime, 5);
}

#[test]
fn a_port_is_handed_on_whether_or_not_the_plugin_closes_it() {
    for stop in ["close(held);", ""] {
        let (site, port) = (Site::new(), free_port());
        let check = |runtime: &Runtime, number| {
            assert_eq!(ask(runtime, "probe"), number);
            assert_eq!(stops_first(runtime), Some(format!("it holds the address 127.0.0.1:{port}")));
            TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
        };
        swap_and_roll_back(&site, |n| listening(answering(n), port).stopping(stop), check);
    }
}

#[test]
fn a_port_is_taken_from_a_thread_that_never_ends() {
    let (site, port) = (Site::new(), free_port());
    let server = "static void *accepts(void *p) {
                      for (;;) { int client = accept(held, 0, 0); dprintf(client, \"%d\", answer()); close(client); }
                  }";
    let build =
        |n| listening(answering(n), port).defining(server).starting("pthread_t t; pthread_create(&t, 0, accepts, 0);");
    swap_and_roll_back(&site, build, |_, number| {
        let mut reply = String::new();
        TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap().read_to_string(&mut reply).unwrap();
        assert_eq!(reply, number.to_string());
    });
}

#[test]
fn a_lock_is_handed_on_whether_or_not_the_plugin_closes_its_file() {
    for (lock, stop) in LOCKS.into_iter().flat_map(|lock| [(lock, "close(held);"), (lock, "")]) {
        let site = Site::new();
        let build = |n| locking(answering(n).defining("#include <sys/syscall.h>"), &site, lock).stopping(stop);
        swap_and_roll_back(&site, build, |runtime, number| {
            assert_eq!(ask(runtime, "probe"), number, "{lock} {stop}");
            assert_mentions(stops_first(runtime).unwrap(), &["a lock on"]);
            assert_eq!(site.mapped(runtime), 1);
        });
    }
}

#[test]
fn a_port_that_the_system_chose_and_a_file_without_a_lock_let_builds_overlap() {
    let site = Site::new();
    listening(answering(1), 0).starting(r#"open("/dev/null", O_RDONLY);"#).put(&site);
    let runtime = boot(&site);
    assert_eq!(stops_first(&runtime), None);
    answering(2).put(&site);
    assert!(matches!(&runtime.rescan()[..], [Event::Changed(summary)] if summary.paused.is_zero()));
}

#[test]
fn a_lock_that_was_held_only_for_a_moment_counts() {
    let site = Site::new();
    locking(answering(1), &site, LOCKS[2]).starting("close(held);").put(&site);
    assert_eq!(stops_first(&boot(&site)).unwrap(), "it has taken record locks");
}

/// What two copies of SQLite need of each other.
#[test]
fn record_locks_belong_to_their_library() {
    let site = Site::new();
    let lock = format!(
        "static int other(void) {{ return open({:?}, O_RDWR | O_CLOEXEC); }}
         static int take(int file) {{ return fcntl(file, F_SETLK, &(struct flock){{F_WRLCK}}) == 0; }}
         static int sees(int file) {{ struct flock l = {{F_WRLCK}}; fcntl(file, F_GETLK, &l); return l.l_type != F_UNLCK; }}
         static int tries(void) {{ int file = other(), result = take(file) + 10 * sees(file); close(file); return result; }}",
        site.path("lock")
    );
    locking(answering("tries()").defining(&lock), &site, "!take(held)").stopping("close(held);").put(&site);
    answering("tries()").named("rival").defining(&lock).put(&site);
    let runtime = boot(&site);
    assert_eq!(ask(&runtime, "probe"), 1, "its own locks are not in its way");
    for _ in 0..2 {
        drop(File::open(site.path("lock")).unwrap());
        assert_eq!(ask(&runtime, "rival"), 10, "nobody's `close` ends another's lock");
    }
    fs::remove_file(site.plugins().join("probe.so")).unwrap();
    accept(&runtime);
    assert!(runtime.settle(PATIENCE));
    assert_eq!(ask(&runtime, "rival"), 1);
}

#[test]
fn a_new_config_gets_the_port_of_an_instance_that_has_left_it_open() {
    let (site, port) = (Site::new(), free_port());
    listening(answering(1), port).put(&site);
    let runtime = site.builder().optional_patch_file(site.path("patch.yml")).unwatched().start().unwrap();
    for number in 0..3 {
        fs::write(site.path("patch.yml"), format!("- {{id: probe, config: {number}}}")).unwrap();
        accept(&runtime);
        TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
        assert_eq!(site.mapped(&runtime), 1);
    }
}

#[test]
fn a_forgotten_lock_is_ended_also_in_a_build_that_stays_mapped() {
    let site = Site::new();
    let build = |n| locking(answering(n), &site, LOCKS[0]).starting("signal(SIGPIPE, SIG_IGN);");
    swap_and_roll_back(&site, build, |runtime, number| assert_eq!(ask(runtime, "probe"), number));
}

#[test]
fn a_forgotten_stream_is_unlocked_and_keeps_its_descriptor() {
    let site = Site::new();
    let runtime = boot(&site);
    for number in 1..=3 {
        let start = format!(
            r#"FILE *log = fopen({:?}, "a"); if (flock(fileno(log), LOCK_EX | LOCK_NB)) return 1;
               fflush(NULL); fprintf(log, "{number}");"#,
            site.path("log")
        );
        answering("fflush(NULL)").starting(&start).swap_in(&site, &runtime);
    }
    assert_eq!((ask(&runtime, "probe"), fs::read_to_string(site.path("log")).unwrap()), (0, "123".into()));
}

#[test]
fn a_build_that_wanted_another_plugins_lock_goes_live_when_that_is_removed() {
    let site = Site::new();
    locking(answering(0).named("rival"), &site, LOCKS[0]).put(&site);
    answering(1).put(&site);
    let runtime = boot(&site);
    locking(answering(2), &site, LOCKS[0]).put(&site);
    refuse(&runtime);
    fs::remove_file(site.plugins().join("rival.so")).unwrap();
    accept(&runtime);
    assert_eq!(ask(&runtime, "probe"), 2);
}
