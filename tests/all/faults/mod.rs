//! The quick part of the fault suite. `tests/chaos` adds the faults that need a broker of their own.

/// Makes two tests of each function: `NAME::quorum` and `NAME::classic`.
macro_rules! on_both_kinds {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[test]
            fn quorum() {
                super::$name($crate::faults::Kind::Quorum);
            }

            #[test]
            fn classic() {
                super::$name($crate::faults::Kind::Classic);
            }
        }
    )+};
}

mod cache;
mod connections;
mod hostile;
mod network;
mod peer;
mod shutdown;
mod tls;

pub mod awkward;
pub mod load;
pub mod proxy;
pub mod swaps;
pub mod tally;
pub mod topology;
pub mod trial;
pub mod usage;

pub use trial::{Kind, Trial};
