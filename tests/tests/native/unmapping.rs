//! An old build is unmapped only where nothing can point into it.

use crate::probe::*;
use tenon_loader::LibraryFile;

/// Swaps three times, and gives the reason why the old builds stay.
#[track_caller]
fn reason_for_staying(build: impl Fn(i64) -> Probe) -> Option<String> {
    let site = Site::new();
    let runtime = boot(&site);
    for number in 1..=4 {
        build(number).swap_in(&site, &runtime);
        assert_eq!(ask(&runtime, "probe"), number);
    }
    let kept = runtime.status().still_mapped;
    assert!([0, 3].contains(&kept.len()) && site.mapped(&runtime) == kept.len() + 1, "{kept:?}");
    kept.first().map(|library| library.reason.clone())
}

#[test]
fn plain_c_is_unmapped() {
    let busy = r#"fclose(fopen("/dev/null", "r")); close(open("/dev/null", O_RDONLY)); atexit(stop);"#;
    assert_eq!(reason_for_staying(|n| answering(n).starting(busy).with("-Wl,--no-as-needed -lm")), None);
}

#[test]
fn a_thread_or_a_handler_keeps_a_build_mapped() {
    let definitions = "static void *spin(void *p) { for (int i = 0; i < 2000; i++) usleep(1000); return p; }
                       static void handle(int signal) {}";
    for (deed, reason) in [
        ("pthread_t thread; pthread_create(&thread, 0, spin, 0);", "may start a thread"),
        ("signal(SIGWINCH, handle); raise(SIGWINCH);", "may install a signal handler"),
        ("pthread_key_t key; pthread_key_create(&key, free);", "may leave a destructor"),
        ("static char setting[] = \"TENON_PROBE=1\"; if (!context) putenv(setting);", "`putenv`"),
    ] {
        let found = reason_for_staying(|n| answering(n).defining(definitions).starting(deed));
        assert_mentions(found.unwrap_or_default(), &[reason]);
    }
}

#[test]
fn a_library_that_outlives_a_build_keeps_it_mapped_and_can_still_call_it() {
    let system = Site::new();
    let source = "static int (*kept[16])(void), count;
                  int keep(int (*callback)(void)) { kept[count++] = callback; return 0; }
                  int last(void) { int last; for (int i = 0; i < count; i++) last = kept[i](); return last; }";
    let path = system.put("libkeeper", &compile(&system, "cc", source, &["-Wl,-z,nodelete"]));
    let own = |n| format!("static int own(void) {{ return {n}; }}");

    let linked = |n| answering("last()").defining(&own(n)).starting("keep(own);").with(path.to_str().unwrap());
    assert_mentions(reason_for_staying(linked).unwrap(), &["libkeeper.so may keep a pointer into it"]);

    let open = format!("dlopen({path:?}, RTLD_NOW);");
    let opening = |n| answering(n).defining(&format!("__attribute__((constructor)) void early(void) {{ {open} }}"));
    assert_mentions(reason_for_staying(opening).unwrap(), &["`dlopen`"]);
    assert_eq!(reason_for_staying(|n| answering(n).starting(&format!("if (!context) {open}"))), None);
}

#[test]
fn cpp_serves_its_own_inline_and_template_statics_and_is_unmapped() {
    if lacks_cpp() {
        return;
    }
    let build = |n| {
        answering("caught()").cpp().with("-std=c++17").defining(&format!(
            "#include <memory>\n#include <sstream>\n#include <stdexcept>
             inline int variable = {n};
             inline int &local() {{ static int value = {n}; return value; }}
             template <class T> struct Holder {{ static T value; }};
             template <class T> T Holder<T>::value = {n};
             static int caught() {{
                 std::ostringstream text;
                 text << *std::make_shared<int>(variable + local() - Holder<int>::value);
                 try {{ throw std::runtime_error(text.str()); }} catch (std::exception &e) {{ return std::stoi(e.what()); }}
             }}"
        ))
    };
    assert_eq!(reason_for_staying(build), None);

    let threaded = |n| answering(n).cpp().defining("#include <thread>").starting("std::thread([] {}).detach();");
    assert_mentions(reason_for_staying(threaded).unwrap(), &["may start a thread"]);
}

#[test]
fn a_build_that_stays_gives_back_the_pages_of_its_code() {
    let site = Site::new();
    let table = "static const char table[4 << 20] = {1};
                 static int sum(void) { int n = 0; for (int i = 0; i < sizeof table; i += 512) n += table[i]; return n; }";
    answering("sum()").defining(table).starting("signal(SIGWINCH, SIG_DFL);").put(&site);
    let runtime = boot(&site);
    let resident_kib = || {
        let (maps, copies) = (std::fs::read_to_string("/proc/self/smaps").unwrap(), site.path("copies"));
        let own = maps.split(copies.to_str().unwrap()).skip(1);
        let sizes = own.filter_map(|rest| rest.split_once("Rss:")?.1.split_whitespace().next()?.parse::<u64>().ok());
        sizes.sum::<u64>()
    };
    assert!(ask(&runtime, "probe") == 1 && resident_kib() > 4000);
    answering(2).swap_in(&site, &runtime);
    assert!(runtime.status().still_mapped.len() == 1 && resident_kib() < 200, "{}", resident_kib());
}

#[test]
fn static_thread_local_storage_is_refused_at_the_first_build_with_its_remedy() {
    let site = Site::new();
    let runtime = boot(&site);
    let scarce = answering("block[0]").defining("static __thread char block[256];").with("-ftls-model=initial-exec");
    for (text, remedy) in [
        ("other", "initial-exec"),
        ("mimalloc: error", "`local_dynamic_tls`"),
        ("<jemalloc>: error", "`disable_initial_exec_tls`"),
    ] {
        scarce.clone().starting(&format!("puts({text:?});")).put(&site);
        assert_mentions(refuse(&runtime), &["static thread-local storage", remedy]);
    }
}

#[test]
fn the_file_tells_how_it_will_be_swapped() {
    let site = Site::new();
    let read = |probe: Probe| LibraryFile::read(site.put("probe", &probe.build(&site))).unwrap();
    let plain = read(answering(1));
    assert_eq!((plain.stops_first(), plain.stays_mapped()), (None, None));
    let store = read(answering(1).starting(r#"puts("SQLite format 3"); fsync(fcntl(-1, F_GETFL));"#));
    assert_mentions(store.stops_first().unwrap(), &["SQLite"]);
    let guest = read(answering("of_the_host()").defining("int of_the_host(void);"));
    assert_mentions(guest.stays_mapped().unwrap(), &["`of_the_host`"]);
}

#[test]
fn a_cpp_singleton_that_a_system_library_shares_stays_one_object() {
    if lacks_cpp() {
        return;
    }
    let (system, header) = (Site::new(), "inline int &shared_level() { static int level; return level; }");
    let source = format!("{header} int read_level() {{ return shared_level(); }}");
    let path = system.put("liblevel", &compile(&system, "c++", &source, &["-s"]));
    let build = |n| {
        let probe = answering("read_level()").cpp().defining(header).defining("int read_level();");
        probe.starting(&format!("shared_level() = {n};")).with(path.to_str().unwrap())
    };
    assert_mentions(reason_for_staying(build).unwrap(), &["liblevel.so"]);
}
