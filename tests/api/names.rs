use optgauntlet::{Registry, Test};
use proptest::prelude::*;

use crate::support::*;

#[test]
fn names_are_made_canonical() {
    for (given, canonical) in [
        (" Quad_Bowl : Mirror , SCALE = -1E+1 ", "quad_bowl:scale=steep,mirror"),
        ("abs+abs+line:curl=30,norm=1,scale=1e+20+1e+20+flat", "abs@2+line:scale=1e20@2+flat,curl"),
        ("line:noise=gauss_add_0.1,drift=none,rotate=false", "line:noise=gauss_add_normal"),
        (
            "line@2:noise=gauss_add_1e+1+gauss_add_0.3,norm=inf",
            "line@2:noise=gauss_add_high+gauss_add_0.3,norm=inf",
        ),
        ("line:scale=-0", "line:scale=0"),
    ] {
        assert_eq!(test(given).name(), canonical);
    }
    assert_eq!(
        setup(" Adam : BETA2 = 0.95 , lr=1E-3, eps=1e-8").name(),
        "adam:lr=0.001,beta2=0.95"
    );
}

#[test]
fn a_bad_name_gets_its_cause_and_the_nearest_valid_name() {
    for (given, expected) in [
        ("quad_bowel", "did you mean `quad_bowl`"),
        ("line:noise=gauss_add_hi", "did you mean `gauss_add_high`"),
        ("line:scael=steep", "did you mean `scale`"),
        ("line:scale=nan", "finite"),
        ("line@2:norm=0.5", "1 or more"),
        ("line@3:scale=steep+flat", "2 values for 3 dimensions"),
        ("line@99999999999", "too many dimensions"),
        ("line:drift=noise", "needs a noise"),
        ("line:noise=maskout_2", "probability"),
        ("cliff-cliff:scale=1e307", "overflows"),
    ] {
        let message = Test::named(given).unwrap_err().to_string();
        assert!(message.contains(expected), "{given}: {message}");
    }
    for (given, expected) in [
        ("adma", "did you mean `adam`"),
        ("adam:beta_2=0.9", "did you mean `beta2`"),
        ("adam:lr=nan", "lr must be a finite number"),
        ("adam:lr=-1", "lr must be a finite number, 0 or more"),
        ("adam:beta1=1", "below 1"),
        ("adam:lr=1,lr=2", "twice"),
        ("adam:0.1", "key=value"),
    ] {
        let message = Registry::default().setup(given).err().unwrap().to_string();
        assert!(message.contains(expected), "{given}: {message}");
    }
}

const SHAPE: &str = "(line|abs|bend|cliff|laplace_bowl|gauss_convex|three_slopes)([-+](relu|exponential|quad_convex)){0,3}(@[0-3])?";
const OPTION: &str = "scale=(steep|0|-?[0-9]e[-+]?[0-9]{1,3})(@2|\\+flat)?|noise=(gauss_mul|maskout)_(low|0\\.[0-9])|norm=(inf|[0-9])|rotate|curl(=-?[0-9]{1,3})?|drift=(noise|scale)|mirror|\\PC{0,3}";

proptest! {
    #![proptest_config(seeded(2_000))]

    #[test]
    fn a_test_name_is_refused_or_survives_printing(shape in SHAPE, options in prop::collection::vec(OPTION, 0..3)) {
        if let Ok(parsed) = Test::named(&format!("{shape}:{}", options.join(","))) {
            let (again, x) = (test(parsed.name()), vec![0.37; parsed.dims()]);
            prop_assert_eq!(again.name(), parsed.name());
            prop_assert_eq!(format!("{:?}", again.at(&x)), format!("{:?}", parsed.at(&x)));
        }
    }

    #[test]
    fn a_setup_name_is_refused_or_survives_printing(name in "(adam|cg|rprop):((lr|clip|eps|c2|\\PC)=(-?[0-9.]{1,3}(e-?[0-9]{1,3})?|inf|\\PC?),?){0,3}") {
        if let Ok(parsed) = Registry::default().setup(&name) {
            prop_assert_eq!(setup(&parsed.name()).identity(), parsed.identity());
        }
    }
}
