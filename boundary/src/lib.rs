//! Records what crosses an application's boundaries, and injects faults there.

#![doc(hidden)]

pub mod timing;
