//! What input may cost. Anything past a limit is refused as soon as it is met.

use std::time::Duration;

/// Bytes in one layer, together with the files that it includes.
pub const LAYER_BYTES: usize = 8 << 20;
/// Values in one layer, with keys and what aliases stand for. Each takes about 50 bytes, and more as JSON.
pub const VALUES: usize = 1_000_000;
/// Mappings among those values. Each takes a kilobyte or more.
pub const MAPPINGS: usize = 100_000;
/// Commas, colons, brackets and quotes in one `[…]` or `{…}`, which the parser may have to read whole.
pub const FLOW_MARKS: usize = 1_000_000;
/// Levels of lists and mappings in one file, after aliases are expanded.
pub const NESTING: usize = 64;
/// Bytes that the aliases of one layer may stand for, each value counting as its text plus 16.
pub const ALIAS_BYTES: usize = 16 << 20;
/// Includes within includes.
pub const INCLUDE_DEPTH: usize = 8;
/// Includes in one layer, at any depth.
pub const INCLUDES: usize = 256;
/// Groups and includes within each other, over all layers.
pub const GROUP_DEPTH: usize = 16;
/// Bytes in a row's id, with those of the includes around it.
pub const ID_BYTES: usize = 256;
/// Bytes in the `inject` and `isolate` of all rows, inherited or not, each service counting as its text plus 16.
pub const SERVICE_BYTES: usize = 16 << 20;
/// Time for one `disabled` expression, or for all the expressions of one config.
pub const EXPRESSION_TIME: Duration = Duration::from_secs(1);
/// Heap of the JavaScript engine, and also what the results of one config's expressions may take.
pub const EXPRESSION_HEAP_BYTES: usize = 32 << 20;
/// Stack of the JavaScript engine, which runs on a thread of its own.
pub const EXPRESSION_STACK_BYTES: usize = 512 << 10;
