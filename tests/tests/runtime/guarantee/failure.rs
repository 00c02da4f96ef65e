//! Guarantee 8: failure is loud and closed.

use crate::support::*;
use tenon_runtime::Builder;

fn boot_error(puppets: impl IntoIterator<Item = Puppet>, options: impl FnOnce(Builder) -> Builder) -> String {
    let scratch = Scratch::with(puppets);
    options(scratch.builder()).start().err().expect("the boot should fail").to_string()
}

fn naming_a(builder: Builder) -> Builder {
    builder.patch("test", "- id: a\n  config: {word: x}")
}

fn optional_a(builder: Builder) -> Builder {
    builder.unwatched().patch("test", "- id: a\n  optional: true")
}

#[test]
fn a_misspelt_id_key_service_or_event_gets_a_suggestion() {
    let patched = |yaml| boot_error([puppet("greeter1")], |builder| builder.patch("test", yaml));
    mentions(patched("- id: greter\n  disabled: true"), &["did you mean `greeter`"]);
    mentions(patched("- id: greeter\n  config: {wrod: x}"), &["did you mean `word`"]);

    let rig = Rig::new([puppet("a1").provides(Alpha), puppet("b1").declaring("inject=alhpa")]);
    assert_eq!(rig.state("b"), Pending);
    assert_eq!(rig.plugin("b").waits_for[0].to_string(), "`alhpa` (nothing provides it; did you mean `alpha`?)");
    let gate = puppet("c1").declaring("intercept=wraped").does([listen(Waterfall, steps![])]);
    mentions(refused(rig.put(gate)), &["may not intercept `wrapped`", "did you mean `wraped`"]);
}

#[test]
fn a_named_row_or_a_required_plugin_that_fails_or_waits_stops_the_boot() {
    for (broken, cause) in
        [(puppet("a1").does([Fail]), "a1 gave up"), (puppet("a1").injects(Alpha), "waits for `alpha`")]
    {
        let required = broken.clone().declaring("required=true");
        mentions(boot_error([broken], naming_a), &["a.so", cause]);
        mentions(boot_error([required.clone()], |builder| builder), &["a.so", cause]);
        assert_ne!(Scratch::with([required]).start(optional_a).state("a"), Active);
    }
}

#[test]
fn a_failed_boot_disposes_what_had_started() {
    let scratch = Scratch::with([puppet("a1").does([Fail]), puppet("b1").noting()]);
    assert!(naming_a(scratch.builder()).start().is_err());
    assert_eq!(scratch.journal(), ["b1 up", "b1 down"]);
}

#[test]
fn any_other_file_that_fails_is_reported_and_stops_only_a_strict_boot() {
    let files = || [puppet("a1").does([Fail]), puppet("b1")];
    let rig = Rig::new(files());
    assert_eq!(rig.states(), ["a FAILED", "b ACTIVE"]);
    mentions(&rig.runtime.status().problems[0], &["a.so", "a1 gave up"]);
    mentions(boot_error(files(), Builder::strict), &["a1 gave up"]);
}

#[test]
fn a_waterfall_fails_while_one_of_its_gates_has_failed_or_waits() {
    for (gate, cause) in [
        (puppet("a1").gate().does([Panic]), "has failed"),
        (puppet("a1").gate().declaring("abi=9"), "has failed"),
        (puppet("a1").gate().injects(Alpha), "is waiting"),
    ] {
        let rig = Rig::new([gate.clone(), puppet("b1").gate()]);
        let outcome = rig.dispatch(Waterfall);
        mentions(outcome.as_ref().unwrap_err(), &["cannot go on without `a`", cause]);
        assert_eq!(kind_of(outcome), ErrorKind::Unavailable);
        rig.put(puppet("a2").gate());
        assert_eq!(rig.dispatch(Waterfall).unwrap(), "a2(b1(default))");

        let rig = Scratch::with([gate, puppet("b1").gate()]).start(optional_a);
        assert_eq!(rig.dispatch(Waterfall).unwrap(), "b1(default)");
    }
}

#[test]
fn a_waterfall_closes_when_its_gate_loses_a_service_and_opens_when_the_gate_is_removed() {
    for service in [Alpha, River] {
        let rig = Rig::new([puppet("p1").provides(service), puppet("a1").gate().injects(service)]);
        assert_eq!(rig.dispatch(Waterfall).unwrap(), "a1(default)");
        rig.remove("p");
        assert_eq!(kind_of(rig.dispatch(Waterfall)), ErrorKind::Unavailable);
        rig.remove("a");
        assert_eq!(rig.dispatch(Waterfall).unwrap(), "default");
    }
}

#[test]
fn a_gate_that_fails_to_reload_goes_on_guarding() {
    let rig = Rig::new([puppet("a1").gate()]);
    refused(rig.put(puppet("a2").does([Fail]).gate()));
    std::fs::write(rig.file("a"), "").unwrap();
    refused(rig.runtime.rescan());
    assert_eq!(rig.dispatch(Waterfall).unwrap(), "a1(default)");
}

#[test]
fn a_gate_that_panics_lets_nothing_through() {
    let rig = Rig::new([puppet("a1").may_intercept().does([listen(Waterfall, steps![Panic])])]);
    assert_eq!(kind_of(rig.dispatch(Waterfall)), ErrorKind::Panicked);
}

mod gate_event {
    use crate::support::{Rig, mentions};
    use tenon_runtime::Mount;
    use tenon_sdk::prelude::*;

    #[derive(Serialize, Deserialize, Event)]
    #[event(name = "veto", bail = bool, gate)]
    struct Veto;

    #[tenon_sdk::plugin(child)]
    fn undeclared(ctx: Context) -> Result<()> {
        ctx.on(|Veto| Ok(Some(true))).map(drop)
    }

    #[tenon_sdk::plugin(child, intercepts(Veto))]
    fn declared(ctx: Context) -> Result<()> {
        ctx.on(|Veto| Ok(Some(true))).map(drop)
    }

    #[test]
    fn is_declared_and_closed_like_a_waterfall() {
        let rig = Rig::new([]);
        let (runtime, context) = (&rig.runtime, rig.runtime.context());
        mentions(runtime.mount(Mount::linked("a", UNDECLARED)).unwrap_err().cause, &["`veto`", "`intercepts`"]);
        assert!(!context.has_listeners::<Veto>().unwrap());
        runtime.mount(Mount::linked("a", DECLARED)).unwrap();
        assert_eq!((context.has_listeners::<Veto>().unwrap(), context.bail(&Veto).unwrap()), (true, Some(true)));
        runtime.mount(Mount::linked("b", DECLARED).wait_for("nothing")).unwrap();
        for refusal in [context.bail(&Veto).unwrap_err(), context.has_listeners::<Veto>().unwrap_err()] {
            mentions(refusal.to_string(), &["cannot go on without `b`"]);
        }
    }
}
