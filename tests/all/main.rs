//! End-to-end tests: the real binary, real components and a real RabbitMQ.
#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking, as the test does")]

mod bare_python;
mod capabilities;
mod client;
mod coffee_shop;
mod commands;
mod contracts;
mod databases;
mod dead_letters;
mod declaring;
mod decoding;
mod deploying;
mod dev;
mod faults;
mod flow;
mod harness;
mod lifecycle;
mod limits;
mod manual;
mod middleware;
mod mistakes;
mod outbound_http;
mod prefetch;
mod publishing;
mod retries;
mod routability;
mod routing;
mod rpc;
mod sdk;
mod sending;
mod settling;
mod support;
mod telemetry;
mod topology_plan;
mod typed_client;
mod types;
