//! The `subagent` seam.
