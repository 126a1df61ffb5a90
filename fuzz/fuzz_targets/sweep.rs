#![no_main]

use optgauntlet::Registry;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let registry = Registry::default();
    for setup in registry.sweep(text).unwrap_or_default().into_iter().take(20) {
        assert_eq!(registry.setup(&setup.name()).unwrap().identity(), setup.identity());
    }
});
