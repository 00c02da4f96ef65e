//! The `question` seam.
