//! The power, speed and honesty of the adversary, as `docs/adversary.md` gives them.
//!
//!     cargo bench --bench search -- [power | speed | alarms]...

use std::time::Instant;

use optgauntlet::{AttackOptions, Gauntlet, Registry, Result, Settings, Strategy, Suite};

/// Each setup, with the links that it is allowed.
const HARD_CASES: [(&str, usize); 3] =
    [("adam", 3), ("adam:lr=5e-4", 6), ("adam:lr=0.01,clip=1", 3)];
const SEEDS: u64 = 10;

fn seeded(gauntlet: &Gauntlet, seed: u64) -> Result<Gauntlet> {
    let mut settings = Settings::default();
    settings.seed = seed;
    gauntlet.with_settings(settings)
}

fn power(gauntlet: &Gauntlet, suite: &Suite) -> Result<()> {
    let pool = gauntlet.pool("mild", suite)?;
    println!("| setup | links | strategy | found | median chains | worst score |");
    for (name, links) in HARD_CASES {
        for strategy in [Strategy::Guided, Strategy::Random] {
            let mut options = AttackOptions::default();
            (options.links, options.strategy) = (links, strategy);
            let (mut needed, mut worst) = (Vec::new(), f64::INFINITY);
            for seed in 0..SEEDS {
                let attack = seeded(gauntlet, seed)?.attack(
                    &Registry::default().setup(name)?,
                    &pool,
                    &options,
                )?;
                needed.push(if attack.is_refuted() {
                    attack.evaluations as f64
                } else {
                    f64::INFINITY
                });
                worst = worst.min(attack.worst_score.unwrap_or(worst));
            }
            needed.sort_by(f64::total_cmp);
            let median = needed[needed.len() / 2].midpoint(needed[(needed.len() - 1) / 2]);
            let found = needed.iter().filter(|chains| chains.is_finite()).count();
            println!(
                "| `{name}` | {links} | {strategy:?} | {found} of {SEEDS} | {median} | {worst:.3} |"
            );
        }
    }
    Ok(())
}

/// A setup that is never refuted uses its whole budget, and nothing is shrunk.
fn speed(gauntlet: &Gauntlet, suite: &Suite) -> Result<()> {
    let (pool, setup) =
        (gauntlet.pool("mild", suite)?, Registry::default().setup("adam:beta2=0.95")?);
    for (label, strategy, links) in [
        ("guided", Strategy::Guided, 6),
        ("random", Strategy::Random, 6),
        ("enumerated", Strategy::Guided, 2),
    ] {
        let mut options = AttackOptions::default();
        (options.links, options.strategy, options.stop_at_first) = (links, strategy, true);
        options.budget = Some(if links == 2 { 10_000_000 } else { 2_000_000 });
        let began = Instant::now();
        let tried = gauntlet.attack(&setup, &pool, &options)?.scope.chains;
        let rate = tried as f64 / began.elapsed().as_secs_f64();
        println!("{label}, up to {links} links: {tried} relays at {rate:.0} a second");
    }
    Ok(())
}

/// SGD has no state, so any refutation by a relay is luck mistaken for harm.
fn alarms(gauntlet: &Gauntlet, suite: &Suite) -> Result<()> {
    let (pool, setup) = (gauntlet.pool("noisy", suite)?, Registry::default().setup("sgd:lr=0.01")?);
    let (mut alarms, mut options) = (0, AttackOptions::default());
    options.budget = Some(10_000);
    for seed in 0..100 {
        let attack = seeded(gauntlet, seed)?.attack(&setup, &pool, &options)?;
        alarms += usize::from(attack.is_refuted());
    }
    println!("false alarms in 100 searches of the noisy pool: {alarms}");
    Ok(())
}

fn main() -> Result<()> {
    type Part = fn(&Gauntlet, &Suite) -> Result<()>;
    let asked: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let (gauntlet, suite) = (Gauntlet::default(), Suite::load("paper")?);
    for (name, part) in [("power", power as Part), ("speed", speed), ("alarms", alarms)] {
        if asked.is_empty() || asked.iter().any(|word| word == name) {
            part(&gauntlet, &suite)?;
        }
    }
    Ok(())
}
