//! Arrow data in any encoding, valid or not. A write refuses it, or it reads back equal.

#![no_main]

use tablehold_tests::ForeignInput;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Err(violation) = ForeignInput::decode(input).check() {
        panic!("{violation}");
    }
});
