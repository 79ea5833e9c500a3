//! The manual is true: its commands run, its examples load, and its links lead somewhere.

mod commands;
mod examples;
mod links;
mod page;
mod tutorial;
