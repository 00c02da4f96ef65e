//! Seeded damage.

use fastrand::Rng;

/// A few generators, or as many as `TENON_SEEDS` says.
pub fn seeds() -> impl Iterator<Item = Rng> {
    let count = std::env::var("TENON_SEEDS").map_or(4, |count| count.parse().expect("TENON_SEEDS is a number"));
    (0..count).inspect(|seed| println!("seed {seed}")).map(Rng::with_seed)
}

/// `sound` with a few bytes or stretches changed, dropped, repeated or added.
pub fn mutated(rng: &mut Rng, sound: &[u8]) -> Vec<u8> {
    const TRICKY: [&[u8]; 10] = [b"\0", b"\xff", b"\n", b"\r\n", b"\xef\xbb\xbf", b"=", b"\"", b"[", b"-1e999", b"../"];
    let mut bytes = sound.to_vec();
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..=bytes.len());
        let end = bytes.len().min(start + rng.usize(..8));
        let new = match rng.usize(..4) {
            0 => Vec::new(),
            1 => bytes[start..end].repeat(rng.usize(2..40)),
            2 => TRICKY[rng.usize(..TRICKY.len())].to_vec(),
            _ => vec![rng.u8(..)],
        };
        bytes.splice(start..end, new);
    }
    bytes
}
