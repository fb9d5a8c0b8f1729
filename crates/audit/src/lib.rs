//! Turns GPU samples into a ledger and findings. Internal to gpuscope.

mod cause;
mod outcome;

pub use cause::{Cause, Confidence, Group};
pub use outcome::*;
