// Follows one job at the coordinator. Its id is kept in the tab, so a reload finds it again.

import { get, remove } from "../api.js";
import { useEffect, useState } from "../vendor/preact.min.js";

const POLL_MS = 200;
const RETRY_MS = 1000;

export const discard = (job) => remove(`jobs/${job.id}`).catch(() => {});

export function useJob(slot) {
  const [job, setJob] = useState(() => {
    const id = sessionStorage.getItem(slot);
    return id && { id, running: true, isUnread: true };
  });

  useEffect(() => {
    if (job) sessionStorage.setItem(slot, job.id);
    else sessionStorage.removeItem(slot);
    if (!job?.running) return;
    const frames = job.frames ?? [];
    const update = (next) => setJob((now) => (now === job ? next : now));
    const poll = () =>
      get(`jobs/${job.id}?since=${frames.length}`).then(
        (news) => update({ ...news, frames: frames.concat(news.frames ?? []) }),
        (error) => {
          if (!error.status) timer = setTimeout(() => update({ ...job }), RETRY_MS);
          else update(job.isUnread ? null : { ...job, running: false, error: error.message });
        },
      );
    let timer = setTimeout(poll, job.isUnread ? 0 : POLL_MS);
    return () => clearTimeout(timer);
  }, [job]);

  /** Follow a job as the coordinator has just shown it, or none, and let go of any other. */
  function follow(next) {
    if (job && job.id !== next?.id) discard(job);
    setJob(next);
  }

  return [job?.isUnread ? null : job, follow];
}
