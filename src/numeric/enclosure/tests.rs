use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

/// Ordinary numbers, any bits at all, and those at which operations change their ways.
fn float() -> impl Strategy<Value = f64> {
    let awkward = [0.0, 1.0, 5e-324, 1e-160, 1e160, 708.0, 709.8, f64::MAX, f64::INFINITY];
    let signed = awkward.into_iter().flat_map(|number| [number, -number]).collect::<Vec<_>>();
    let bits = any::<u64>().prop_map(f64::from_bits).prop_filter("NaN", |bits| !bits.is_nan());
    prop_oneof![-4.0..4.0, -800.0..800.0, bits, prop::sample::select(signed)]
}

/// An interval and a float in it.
fn enclosed() -> impl Strategy<Value = (Enclosure, f64)> {
    let wide = ([float(), float(), float()], 0..3usize).prop_map(|(mut three, member)| {
        three.sort_by(f64::total_cmp);
        (Enclosure::new(three[0], three[2]), three[member])
    });
    let narrow = float().prop_map(|x| (Enclosure::new(x.next_down(), x.next_up()), x));
    let unknown = prop_oneof![float(), Just(f64::NAN)].prop_map(|x| (Enclosure::UNKNOWN, x));
    prop_oneof![6 => wide, 2 => narrow, 2 => float().prop_map(|x| (x.into(), x)), 1 => unknown]
}

fn every_operation<T: Real>([a, b, c, d]: [T; 4]) -> [T; 15] {
    let [sum, difference, product, quotient] = [a + b, a - b, a * b, a / b];
    let [sqrt, exp, ln, abs, square] = [a.sqrt(), a.exp(), a.ln(), a.abs(), a.square()];
    let [max, min, sign, blend] = [a.max(b), a.min(b), (-a).sign(), a.blend(b, c)];
    let [select, nested] = [a.select(b, c, d), (quotient.min(c) * d).abs().sqrt()];
    [
        sum, difference, product, quotient, sqrt, exp, ln, abs, square, max, min, sign, blend,
        select, nested,
    ]
}

proptest! {
    #![proptest_config(Config {
        cases: 100_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn every_operation_encloses_the_floating_point_one(
        operands in [enclosed(), enclosed(), enclosed(), enclosed()],
    ) {
        let intervals = every_operation(operands.map(|(interval, _)| interval));
        let floats = every_operation(operands.map(|(_, float)| float));
        for (index, (interval, float)) in intervals.into_iter().zip(floats).enumerate() {
            let unknown = interval.low.is_nan() && interval.high.is_nan();
            prop_assert!(unknown || interval.contains(float.into()), "{index}: {float} {interval:?}");
        }
    }

    #[test]
    fn a_cut_leaves_each_float_in_exactly_one_side((interval, member) in enclosed(), at in float()) {
        if !interval.is_unknown() {
            let sides = interval.cut(at).into_iter().flatten();
            prop_assert_eq!(sides.filter(|side| side.contains(member.into())).count(), 1);
        }
    }
}

#[test]
fn enclosures_are_no_wider_than_they_must_be() {
    let (a, b) = (Enclosure::new(-2.0, 3.0), Enclosure::new(4.0, 16.0));
    let found = [a + b, a - b, a * b, a / b, a.square(), b.sqrt(), a.abs(), a.max(1.0.into())];
    let expected =
        [[2., 19.], [-18., -1.], [-32., 48.], [-0.5, 0.75], [0., 9.], [2., 4.], [0., 3.], [1., 3.]];
    assert_eq!(found.map(<[f64; 2]>::from), expected);
    assert!((b.ln().exp().width() - 12.0).abs() < 1e-11);
    assert!((b / a).is_unknown() && a.sqrt().is_unknown() && a.ln().is_unknown());
}

#[test]
fn the_median_splits_any_two_floats_or_more() {
    for (low, high) in [(f64::MIN, f64::MAX), (-5e-324, 0.0), (1.0, 1f64.next_up()), (-3.0, -1e-9)]
    {
        let interval = Enclosure::new(low, high);
        assert!(interval.cut(interval.median()).iter().all(Option::is_some), "{interval:?}");
    }
    assert_eq!(Enclosure::new(1.0, 16.0).median(), 4.0);
}
