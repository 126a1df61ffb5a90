#![no_main]

use optgauntlet::Suite;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(suite) = Suite::from_toml("fuzzed", text) {
        for test in suite.tests().into_iter().take(20) {
            assert_eq!(suite.test(test.name()).unwrap(), test);
            test.at(test.start()).unwrap();
        }
    }
});
