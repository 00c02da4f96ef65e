//! The `search` seam.
