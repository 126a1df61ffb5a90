//! Tests through the public library and the command, in one program so that it links once.

mod support;

mod adversary;
mod answers;
mod attractors;
mod certificates;
mod chain_files;
mod chains;
mod check;
mod command;
mod compare;
mod database;
mod drivers;
mod examples;
mod figures;
mod landscape;
mod losses;
mod margins;
mod minimize;
mod names;
mod networks;
mod noise;
mod optimizers;
mod parsers;
mod proofs;
mod query;
mod rarity;
mod schemas;
mod scores;
mod seam;
mod shocks;
mod standing;
mod suites;
mod sweeps;
mod yardstick;
