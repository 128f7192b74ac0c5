//! Every test, in one binary. Each drives the real program, as a user would.
#![expect(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "this is how a test fails")]

mod accidents;
mod check;
mod cli;
mod cluster;
mod concurrency;
mod console;
mod csv_reader;
mod diagnosis;
mod document_readers;
mod durability;
mod dynamic_tables;
#[cfg(target_os = "linux")]
mod faults;
#[cfg(target_os = "linux")]
mod faulty_disk;
mod format_models;
mod function_list;
mod harness;
mod history_model;
mod hostile_data;
mod hostile_sql;
mod http_client;
mod large_queries;
mod layers;
mod limit_list;
mod loading;
mod logins;
mod manual;
mod number_arithmetic;
mod objects;
mod operating;
mod ordinary_files;
mod privileges;
mod protocol;
mod raw_client;
mod reading;
mod remote_storage;
mod results;
mod safekeeping;
mod shell;
mod shipping;
mod snowpipe;
mod sql_files;
mod stages;
mod streaming;
mod tasks;
mod tpch;
mod traps;
mod unloading;
mod variant_encoding;
mod variant_equality;
mod wire_types;
#[cfg(target_os = "linux")]
mod workers;
mod workload;
