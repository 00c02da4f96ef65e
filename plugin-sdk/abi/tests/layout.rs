//! Holds the Rust definitions, `tenon.h` and the released layout to each other.

use std::ffi::c_void;
use std::io::Write;
use std::mem::offset_of;
use std::process::{Command, Stdio};
use tenon_abi::*;

/// A type as C spells it.
trait InC {
    fn spelt() -> String;
}

macro_rules! spell {
    ($($ty:ty = $name:literal),* ; $($named:ident),*) => {
        $(impl InC for $ty { fn spelt() -> String { $name.into() } })*
        $(impl InC for $named { fn spelt() -> String { concat!("Tenon", stringify!($named)).into() } })*
    };
}

spell! {
    () = "void", c_void = "void", bool = "bool", u8 = "uint8_t", u32 = "uint32_t", u64 = "uint64_t", usize = "size_t";
    Status, Work, Handle, Module, Bytes, Value, Plain, Method, Reply, Call, Future, Waker, Object, Host, Library
}

impl<T: InC> InC for *const T {
    fn spelt() -> String {
        format!("{} const *", T::spelt())
    }
}

impl<T: InC> InC for *mut T {
    fn spelt() -> String {
        format!("{} *", T::spelt())
    }
}

macro_rules! spell_functions {
    ($(($($argument:ident),*))*) => {$(
        impl<R: InC, $($argument: InC),*> InC for unsafe extern "C" fn($($argument),*) -> R {
            fn spelt() -> String {
                let arguments: &[String] = &[$($argument::spelt()),*];
                format!("{} (*)({})", R::spelt(), if arguments.is_empty() { "void".into() } else { arguments.join(", ") })
            }
        }

        impl<R: InC, $($argument: InC),*> InC for Option<unsafe extern "C" fn($($argument),*) -> R> {
            fn spelt() -> String {
                <unsafe extern "C" fn($($argument),*) -> R>::spelt()
            }
        }
    )*};
}

spell_functions!(()(A)(A, B)(A, B, C)(A, B, C, D)(A, B, C, D, E));

/// A constant expression in C, and the value that the Rust definitions give it.
type Fact = (String, u64);

fn size<T: InC>() -> [Fact; 2] {
    let name = T::spelt();
    [(format!("sizeof({name})"), size_of::<T>() as u64), (format!("_Alignof({name})"), align_of::<T>() as u64)]
}

fn field<S: InC, F: InC>(name: &str, offset: usize, _: fn(&S) -> *const F) -> [Fact; 2] {
    let (owner, name) = (S::spelt(), if name == "export" { "export_object" } else { name });
    [(format!("offsetof({owner}, {name})"), offset as u64), (format!("FIELD_IS({owner}, {name}, {})", F::spelt()), 1)]
}

fn facts() -> Vec<Fact> {
    let mut facts = vec![("TENON_ABI_VERSION".to_owned(), VERSION.into())];
    macro_rules! constants {
        ($prefix:literal, $owner:ident, $value:expr, $($name:ident)*) => {
            $(facts.push((concat!($prefix, stringify!($name)).into(), $value($owner::$name)));)*
        };
    }
    constants!("TENON_", Status, |status: Status| status.0.into(), OK PENDING HELD BY_NAME FAILED PANICKED DISPOSED);
    constants!("TENON_", Status, |status: Status| status.0.into(), UNAVAILABLE UNKNOWN_METHOD INVALID);
    constants!("TENON_WORK_", Work, |work: Work| work.0.into(), TASK TIMER);
    constants!("TENON_OBJECT_", Object, u64::from, SELECTORS RUNNING);
    for (name, text) in [
        ("MANIFEST_SECTION", manifest::SECTION),
        ("MANIFEST_MACH_O_SECTION", manifest::MACH_O_SECTION),
        ("MANIFEST_MAGIC", manifest::MAGIC),
        ("DEFAULT_ENTRY", manifest::DEFAULT_ENTRY),
        ("EMBEDDED_SECTION", embedded::SECTION),
        ("EMBEDDED_MACH_O_SECTION", embedded::MACH_O_SECTION),
        ("EMBEDDED_MAGIC", str::from_utf8(embedded::MAGIC).unwrap()),
    ] {
        facts.push((format!("TEXT_IS(TENON_{name}, {text:?})"), 1));
    }
    facts.push((format!("TYPE_IS(TenonEntry, {})", Entry::spelt()), 1));
    facts.extend([size::<Status>(), size::<Work>(), size::<Plain>()].concat());
    macro_rules! fields {
        ($owner:ident: $($field:ident)*) => {
            $(
                #[allow(unsafe_code, unused_unsafe, reason = "before Rust 1.92, a union's field needs it")]
                // SAFETY: nothing is read.
                let place = |owner: &$owner| unsafe { &raw const owner.$field };
                facts.extend(field(stringify!($field), offset_of!($owner, $field), place));
            )*
        };
    }
    fields!(Plain: number data);
    macro_rules! structs {
        ($($owner:ident { $($field:ident)* })*) => {$(
            // Stops compiling when the struct gets a field that is not listed.
            let _ = |$owner { $($field: _),* }: $owner| ();
            facts.extend(size::<$owner>());
            fields!($owner: $($field)*);
        )*};
    }
    structs! {
        Bytes { ptr len }
        Value { bytes handles handle_count }
        Method { name selector }
        Reply { accept number }
        Call { size method plain args next future }
        Future { poll drop }
        Waker { clone wake drop }
        Object { size flags data call drop }
        Host { size call export retain release enter from_json to_json log_enabled log at_thread_exit block own_thread }
        Library { size plugin stop release }
    }
    facts
}

fn compile(compiler: &str, language: &[&str], source: &str) -> Result<(), String> {
    let mut child = Command::new(compiler)
        .args(["-fsyntax-only", "-Wall", "-Wextra", "-Werror", concat!("-I", env!("CARGO_MANIFEST_DIR"), "/include")])
        .args(language)
        .arg("-")
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
}

fn check_header(facts: &[Fact]) -> Result<(), String> {
    let mut source = String::from(
        "#include \"tenon.h\"
         #define TYPE_IS(ONE, ...) __builtin_types_compatible_p(ONE, __VA_ARGS__)
         #define FIELD_IS(OWNER, FIELD, ...) TYPE_IS(__typeof__(((OWNER *)0)->FIELD), __VA_ARGS__)
         #define TEXT_IS(ONE, OTHER) (__builtin_strcmp(ONE, OTHER) == 0)\n",
    );
    source.extend(facts.iter().map(|(fact, value)| format!("_Static_assert({fact} == {value}, {fact:?});\n")));
    compile("cc", &["-xc", "-std=gnu11"], &source)
}

#[test]
fn the_header_agrees_with_the_rust_definitions() {
    check_header(&facts()).unwrap_or_else(|errors| panic!("{errors}"));
    let wrong = ("FIELD_IS(TenonHost, retain, void (*)(TenonModule const *))".to_owned(), 1);
    assert!(check_header(&[wrong]).unwrap_err().contains("TenonHost, retain"));
}

#[test]
fn the_headers_are_strict_c99_and_the_contract_is_also_cpp() {
    compile("cc", &["-xc", "-std=c99", "-pedantic"], "#include \"tenon_kit.h\"\n").unwrap();
    compile("c++", &["-xc++", "-std=c++11", "-pedantic"], "#include \"tenon.h\"\n").unwrap();
}

/// Old plugins rely on every line of the snapshot. Lines may be added, and only the size of a struct that starts with
/// `size` may change, by growing.
#[test]
#[cfg(target_pointer_width = "64")]
fn the_layout_is_the_released_one() {
    let now: String = facts().iter().map(|(fact, value)| format!("{fact} == {value}\n")).collect();
    let released = include_str!("layout.txt");
    let lost = Vec::from_iter(released.lines().filter(|line| !now.lines().any(|kept| kept == *line)));
    assert!(now.lines().eq(released.lines()), "no longer true: {lost:#?}\nthe layout is now:\n{now}");
}
