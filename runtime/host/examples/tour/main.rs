//! Builds the example plugins, drops them into a folder, swaps one, and rolls back a bad build.

mod workshop;

use greeter_api::Greeter;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tenon_runtime::Runtime;
use tenon_runtime::sdk::Result;
use workshop::Workshop;

fn main() -> Result<()> {
    tracing_subscriber::fmt().without_time().with_level(false).init();
    let built = Workshop::build()?;
    let folder = tempfile::tempdir()?;

    let runtime = Runtime::builder().folder(&folder).start()?;
    let events = runtime.events();
    let greeter = runtime.get::<Greeter>()?;
    let drop_in = |what: &str, library: &std::path::Path, name: &str| -> Result<()> {
        println!("\n== {what}");
        std::fs::copy(library, folder.path().join(name).with_extension(std::env::consts::DLL_EXTENSION))?;
        events.recv_timeout(Duration::from_secs(30))?;
        Ok(())
    };

    drop_in("Drop a plugin in", &built.hello, "hello")?;
    drop_in("Drop a consumer in before its provider", &built.doorman, "doorman")?;
    drop_in("Drop the provider in", &built.greeter, "greeter")?;
    println!("greet(\"Ada\") = {}", greeter.greet("Ada")?);

    let done = AtomicBool::new(false);
    let calls = std::thread::scope(|scope| {
        let caller =
            scope.spawn(|| {
                let answers =
                    std::iter::repeat_with(|| greeter.greet("Ada")).take_while(|_| !done.load(Ordering::Relaxed));
                answers.fold((0_u64, 0_u64), |(answered, failed), answer| {
                    if answer.is_ok() { (answered + 1, failed) } else { (answered, failed + 1) }
                })
            });
        let swaps = [
            ("Swap in an edited build", &built.edited_greeter),
            ("Try a build whose `apply` panics", &built.panicking_greeter),
        ];
        let swapped = swaps.into_iter().try_for_each(|(what, library)| -> Result<()> {
            drop_in(what, library, "greeter")?;
            println!("greet(\"Ada\") = {}", greeter.greet("Ada")?);
            Ok(())
        });
        done.store(true, Ordering::Relaxed);
        swapped.map(|()| caller.join().expect("the caller does not panic"))
    });
    let (answered, failed) = calls?;
    runtime.settle(Duration::from_secs(10));
    println!("\nAnother thread went on calling meanwhile: {answered} calls answered, {failed} failed.");
    println!("Old libraries still mapped: {}.", runtime.status().still_mapped.len());
    Ok(())
}
