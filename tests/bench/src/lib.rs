//! The services and events that the benchmarks' plugins share.

use tenon_sdk::prelude::*;

/// A typical small argument.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "the fields only have to be of the usual kinds")]
pub struct Order {
    pub id: u64,
    pub item: String,
    pub quantity: u32,
    pub price: f64,
    pub urgent: bool,
}

impl Order {
    /// One of the usual size.
    #[inline]
    pub fn numbered(id: u64) -> Self {
        Self { id, item: "mortise chisel".into(), quantity: 3, price: 24.5, urgent: true }
    }
}

/// What is called.
#[tenon_sdk::service(name = "work")]
pub trait WorkService {
    /// The sum.
    fn add(&self, a: u64, b: u64) -> u64;
    /// The length, which costs nothing if the slice is lent.
    fn length(&self, data: &[u8]) -> usize;
    /// The order's id.
    async fn place(&self, order: Order) -> u64;
    /// The numbers below `end`.
    fn count_to(&self, end: u64) -> Result<Stream<u64>>;
    /// The number that this build was stamped with.
    fn build(&self) -> u64;
}

/// Runs each loop inside a plugin, so that the calls go from one library into another.
#[tenon_sdk::service(name = "driver")]
pub trait DriverService {
    /// Calls `add`.
    fn add(&self, times: u64) -> Result<()>;
    /// Calls `length` with 1 MiB.
    fn length(&self, times: u64) -> Result<()>;
    /// Calls `place`.
    async fn place(&self, times: u64) -> Result<()>;
    /// Emits [`Tick`].
    fn emit(&self, times: u64) -> Result<()>;
    /// Dispatches [`Count`], which `listeners` each add one to.
    async fn waterfall(&self, times: u64, listeners: u64) -> Result<()>;
}

/// What `relay.c` provides.
#[tenon_sdk::service(name = "relay")]
pub trait RelayService {
    /// The length of its arguments as JSON.
    fn measure(&self, text: &str) -> usize;
    /// Calls `add` of [`Work`].
    fn add(&self, times: u64) -> Result<()>;
}

/// One of the two services that the links of a chain provide in turn.
#[tenon_sdk::service(name = "even")]
pub trait EvenService {}

/// The other.
#[tenon_sdk::service(name = "odd")]
pub trait OddService {}

impl EvenService for () {}
impl OddService for () {}

/// An integer to emit.
#[derive(Serialize, Deserialize, Event)]
#[event(name = "tick")]
pub struct Tick(pub u64);

/// An integer to pass down a waterfall.
#[derive(Serialize, Deserialize, Event)]
#[event(name = "count", waterfall = u64)]
pub struct Count(pub u64);
