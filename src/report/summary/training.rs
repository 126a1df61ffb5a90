//! How well does it train?

use itertools::Itertools;

use super::{Answer, Point, not_tried};
use crate::certificate::Certificate;
use crate::numeric::text::{counted, exact};
use crate::report::training::range;
use crate::score::Colour;
use crate::training::Training;

/// Shares of AdamW's score: below the first it trains much worse, and below the second hardly at all.
pub(super) const NEAR_ADAMW: f64 = 0.9;
pub(super) const HARDLY: f64 = 0.1;

fn share(score: f64) -> String {
    format!("{:.0}%", 100.0 * score.max(0.0))
}

/// Its best score over that of AdamW at the one rate that suits all networks best.
pub(super) fn beside_adamw(training: &Training, score: f64) -> f64 {
    score / training.adamw.score
}

pub(super) fn answer(certificate: &Certificate) -> Answer {
    let question = "How well does it train?".to_owned();
    let Some(training) = &certificate.training else { return not_tried(question) };
    let ratio = beside_adamw(training, training.score);
    let (verdict, tone) = match ratio {
        1.03.. => ("Better than AdamW.", Colour::Blue),
        0.97.. => ("As well as AdamW.", Colour::Green),
        NEAR_ADAMW.. => ("A little worse than AdamW.", Colour::Yellow),
        HARDLY.. => ("Much worse than AdamW.", Colour::Red),
        _ => ("It hardly trains at all.", Colour::Red),
    };
    let at = training.best_lr.map_or("It has no rate to tune. It".to_owned(), |rate| {
        format!("At its best rate, lr={}, it", exact(rate))
    });
    let networks = match &training.networks[..] {
        [only] => format!("the network {}", only.name),
        several => counted(several.len(), "small network"),
    };
    let best = format!(
        "{at} reaches {} of AdamW's best drop in held-out loss, on {networks}.",
        share(ratio)
    );
    let good = training.good_rates.map(|good| {
        let theirs = training.adamw.good_rates.map(|good| format!(" (AdamW's: {})", range(good)));
        format!(
            "Rates that come within 5% of its best: {}{}.",
            range(good),
            theirs.unwrap_or_default()
        )
    });
    let own =
        training.own_lr.zip(training.own_score).filter(|_| training.own_lr != training.best_lr);
    let own = own.map(|(rate, score)| {
        let theirs = training.adamw.rates.iter().find(|theirs| theirs.lr == Some(rate));
        let theirs = theirs.map(|theirs| {
            format!(" (AdamW at that rate: {})", share(beside_adamw(training, theirs.score)))
        });
        format!(
            "At your lr={} it reaches {}{}.",
            exact(rate),
            share(beside_adamw(training, score)),
            theirs.unwrap_or_default()
        )
    });
    let failed = training
        .networks
        .iter()
        .filter(|network| network.score < HARDLY)
        .map(|network| &network.name)
        .join(", ");
    let failed = (!failed.is_empty())
        .then(|| format!("Even at its best it learns little or blows up on: {failed}."));
    let [good, own] = [good, own].map(|point| point.filter(|_| ratio >= HARDLY));
    let points = [Some(best), failed, own, good].into_iter().flatten().map(Point::from).collect();
    Answer {
        question,
        verdict: verdict.to_owned(),
        tone: Some(tone),
        points,
        section: Some("training"),
    }
}
