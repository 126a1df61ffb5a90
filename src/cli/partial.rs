//! Makes certificates one after another, telling each result, and saves what there is if interrupted.

use std::path::{Path, PathBuf};
use std::time::Instant;

use parking_lot::Mutex;

use super::Context;
use super::signals::with_last_act;
use crate::certificate::Draft;
use crate::report::news;
use crate::{Certificate, CertifyOptions, Error, Gate, Result, Setup};

#[derive(Default)]
struct SoFar {
    finished: Vec<Certificate>,
    draft: Draft,
}

/// Each setup comes with the folder of its report. A signal during `present` saves them too.
pub(super) fn certify_each<R>(
    context: &Context,
    jobs: &[(Setup, PathBuf)],
    options: &CertifyOptions,
    present: impl FnOnce(&[Certificate]) -> Result<R>,
) -> Result<R> {
    let (so_far, began, count) = (Mutex::new(SoFar::default()), Instant::now(), jobs.len());
    let progress = &context.progress;
    let save_so_far = || {
        let mut so_far = so_far.lock();
        let SoFar { finished, draft } = std::mem::take(&mut *so_far);
        let partial =
            draft.partial().map(|own| Certificate { gate: Gate::on_partial(options), ..own });
        for (certificate, (_, folder)) in finished.iter().chain(&partial).zip(jobs) {
            match save(certificate, folder) {
                Err(error) => progress.say(&format!("error: {error}")),
                Ok(place) if context.owns_process => progress.say(&place),
                // A caller may move the files.
                Ok(_) => {}
            }
        }
    };
    let work = || {
        jobs.iter().enumerate().try_for_each(|(index, (setup, _))| {
            let progress = progress.clone();
            let draft = Draft::new(move |certificate, stage, share| {
                let name =
                    if count > 1 { format!("{}, ", certificate.optimizer) } else { String::new() };
                let share = (index as f64 + share) / count as f64;
                progress.finished(&(name + &news(certificate, stage)), began.elapsed(), share);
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
    let outcome = if context.owns_process { with_last_act(save_so_far, work) } else { work() };
    if matches!(outcome, Err(Error::Interrupted)) {
        save_so_far();
    }
    outcome
}

/// A partial report never replaces another, which may be whole.
fn save(certificate: &Certificate, folder: &Path) -> Result<String> {
    let is_taken = certificate.partial && folder.join("certificate.json").exists();
    let folder = if is_taken { folder.join("partial") } else { certificate.folder_for(folder) };
    certificate.save(&folder)?;
    let kind = if certificate.partial { "a partial report" } else { "a report" };
    Ok(format!("Interrupted. Wrote {kind}: {}", folder.join("report.html").display()))
}
