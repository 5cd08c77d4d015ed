//! The service over real sockets on loopback, with a fake hand tracker.

#![allow(clippy::unwrap_used)]

mod admin;
mod admission;
mod backoff;
mod camera;
mod client;
mod gate;
mod management_api;
mod node;
mod pages;
mod siteverify;
mod stream;
mod tokens;
