#![no_main]

use optgauntlet::Test;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(test) = Test::named(text) {
        assert_eq!(Test::named(test.name()).unwrap(), test);
        test.at(test.start()).unwrap();
    }
});
