//! Makes certificates one after another, telling the first results, and saves what there is if interrupted.

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use itertools::Itertools;
use parking_lot::Mutex;

use super::signals::with_last_act;
use super::{Context, Output};
use crate::certificate::Draft;
use crate::report::{Links, Summary};
use crate::{Certificate, CertifyOptions, Error, Gate, Result, Setup};

/// After a signal, how long the work gets to stop. A step may hang.
const TIME_TO_STOP: Duration = Duration::from_secs(3);

#[derive(Default)]
struct SoFar {
    finished: Vec<Certificate>,
    draft: Draft,
}

/// `folders` has one for each setup's report, or none if the caller keeps the files. A signal
/// during `present` saves them too.
pub(super) fn certify_each(
    context: &Context,
    setups: &[Setup],
    folders: &[PathBuf],
    options: &CertifyOptions,
    present: impl FnOnce(&[Certificate]) -> Result<Output>,
) -> Result<Output> {
    let (so_far, began, count) = (Mutex::new(SoFar::default()), Instant::now(), setups.len());
    let progress = &context.progress;
    let take_so_far = || {
        let SoFar { finished, draft } = std::mem::take(&mut *so_far.lock());
        let partial =
            draft.partial().map(|own| Certificate { gate: Gate::on_partial(options), ..own });
        finished.into_iter().chain(partial).collect_vec()
    };
    let busy = Mutex::new(());
    let working = busy.lock();
    let work = || {
        let _working = working;
        setups.iter().enumerate().try_for_each(|(index, setup)| {
            let progress = progress.clone();
            let draft = Draft::new(move |certificate, stage, share| {
                let name =
                    if count > 1 { format!("{}, ", certificate.optimizer) } else { String::new() };
                let share = (index as f64 + share) / count as f64;
                let news = Summary::of(certificate).news(stage).map(|news| name + &news);
                progress.finished(news.as_deref(), began.elapsed(), share);
            });
            so_far.lock().draft = draft.clone();
            let certificate = context.gauntlet.certify_in(&draft, setup, options)?;
            let mut so_far = so_far.lock();
            so_far.finished.push(certificate);
            so_far.draft = Draft::default();
            Ok::<_, Error>(())
        })?;
        present(&so_far.lock().finished)
    };
    let last_act = || {
        // Scripts run the optimizer, so the work must have stopped. Else the report names none.
        let scripts = context.package.is_some() && {
            context.gauntlet.workers().interrupt.store(true, Ordering::Relaxed);
            busy.try_lock_for(TIME_TO_STOP).is_some()
        };
        save(context, &take_so_far(), folders, scripts);
    };
    if cfg!(not(unix)) && context.owns_process {
        progress.say("This system has no POSIX signals, so Ctrl-C will leave no partial report.");
    }
    match if context.owns_process { with_last_act(last_act, work) } else { work() } {
        Err(Error::Interrupted) if folders.is_empty() => {
            let certificate = take_so_far().pop().ok_or(Error::Interrupted)?;
            let kept = certificate.files(Links { comparison: None, scripts: true })?;
            Ok(Output { kept, is_partial: true, ..Output::new(&certificate, String::new()) })
        }
        Err(Error::Interrupted) => {
            // The optimizer may be what ended the work, so it is not run again for scripts.
            save(context, &take_so_far(), folders, false);
            Err(Error::Interrupted)
        }
        outcome => outcome,
    }
}

fn save(context: &Context, certificates: &[Certificate], folders: &[PathBuf], scripts: bool) {
    for (certificate, wanted) in certificates.iter().zip(folders) {
        let place = certificate.place(wanted);
        let save = |scripts| {
            let folder = certificate.folder(&place, Links { comparison: None, scripts })?;
            context.save(&mut [folder], &[])
        };
        let kind = if certificate.partial { "a partial report" } else { "a report" };
        let report = place.join("report.html");
        context.progress.say(&match save(scripts).or_else(|_| save(false)) {
            Ok(()) => format!("Interrupted. Wrote {kind}: {}", report.display()),
            Err(error) => format!("error: {error}"),
        });
    }
}
