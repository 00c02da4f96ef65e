//! Composes N rows with N patches, and fails unless the time for each row stays about the same.

use std::hint::black_box;
use std::time::{Duration, Instant};

use tenon_compose::{Environment, Inputs, LayerKind, Library, Reader, compose};

/// Cache misses make large inputs somewhat dearer for each row; quadratic time would make them 100 times dearer.
const MOST_GROWTH: f64 = 5.0;

fn median<T>(runs: usize, mut work: impl FnMut() -> T) -> Duration {
    let mut times: Vec<_> = (0..runs)
        .map(|_| {
            let started = Instant::now();
            black_box(work());
            started.elapsed()
        })
        .collect();
    times.sort();
    times[runs / 2]
}

fn measure(count: usize) -> [Duration; 3] {
    let row = |n| format!("- id: row-{n}\n  name: plugin-{}\n  config:\n    size: {n}\n    tags: [a, b]\n", n % 50);
    let patch = |n| match n % 4 {
        0 => format!("- id: row-{n}\n  disabled: true\n"),
        1 => format!("- id: row-{n}\n  config: {{size: 0}}\n"),
        2 => format!("- id: row-{n}\n  merge: {{extra: true}}\n"),
        _ => "- insert:\n    - name: plugin-0\n".to_owned(),
    };
    let (rows, patches): (String, String) = (0..count).map(|n| (row(n), patch(n))).unzip();
    let (reader, environment) = (Reader::default(), Environment::default());
    let layer = |kind, text| [reader.text(kind, "bench", text, None).unwrap()];
    let parse = || (layer(LayerKind::Rows, &rows), layer(LayerKind::Patches, &patches));
    let (bundles, patches) = &parse();
    let library = |n| Library { plugin: format!("plugin-{n}"), path: format!("/{n}.so").into(), patch: None };
    let libraries = &Vec::from_iter((45..55).map(library));
    let inputs = Inputs { bundles, patches, libraries, ..Inputs::default() };
    let tree = compose(&inputs).unwrap();

    let runs = if cfg!(debug_assertions) { 1 } else { 100_000 / count + 1 };
    let recompose = || compose(&inputs).unwrap().rows(&environment).unwrap();
    [median(runs, parse), median(runs, recompose), median(runs, || tree.dump())]
}

fn main() {
    let (small, large) = (measure(100), measure(10_000));
    println!("{:<10}{:>12}{:>14}{:>18}", "", "100 rows", "10,000 rows", "growth per row");
    for ((stage, small), large) in ["parse", "compose", "dump"].iter().zip(small).zip(large) {
        let growth = large.as_secs_f64() / small.as_secs_f64() / 100.0;
        println!("{stage:<10}{small:>12.2?}{large:>14.2?}{growth:>17.2}x");
        // An unoptimised run takes one sample, and only shows that this still works.
        assert!(cfg!(debug_assertions) || growth < MOST_GROWTH, "{stage} is not linear");
    }
    if cfg!(feature = "js") {
        let text = "- {name: a, config: !!js process.env.MODE ?? 'fast'}";
        let bundles = &[Reader::default().text(LayerKind::Rows, "bench", text, None).unwrap()];
        let environment = Environment::of_process(None);
        let rows = compose(&Inputs { bundles, ..Inputs::default() }).unwrap().rows(&environment).unwrap();
        let evaluate = |environment: &Environment| rows[0].config.evaluate(environment, None).unwrap();
        let first = median(101, || evaluate(&Environment::of_process(None)));
        let again = median(101, || evaluate(&environment));
        println!("a config with an expression: {first:.2?} at first, {again:.2?} again");
    }
}
