//! The `fs` seam.
