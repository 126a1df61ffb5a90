#![no_main]

use std::sync::LazyLock;

use optgauntlet::{Counterexample, Gauntlet, Registry, StoredCertificate, Suite, to_json};

static SUITE: LazyLock<Suite> = LazyLock::new(|| Suite::load("extras").unwrap());

libfuzzer_sys::fuzz_target!(|text: &str| {
    StoredCertificate::from_json(text).ok();
    Gauntlet::default().verify_json(text, &Registry::default()).ok();
    if let Ok(read) = Counterexample::from_json(text, &SUITE) {
        let again = Counterexample::from_json(&to_json(&read).to_string(), &SUITE).unwrap();
        assert_eq!(again.chain, read.chain);
    }
});
