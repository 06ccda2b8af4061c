/** The long jobs of the chat, and any that still run in its folder: state, live log and Cancel. */

import type { TranslationBundle } from '@jupyterlab/translation';
import { Signal } from '@lumino/signaling';
import React, { useEffect, useLayoutEffect, useRef, useState } from 'react';

import { about } from '../api';
import type { Session } from '../chat/session';
import { Code } from '../panel/code';
import { useServices, useSession } from '../panel/context';
import { ActionButton, CancelButton, Clock, Fold } from '../panel/controls';
import { duration } from '../panel/format';
import { useRoute } from '../panel/requests';
import type { Job, JobLog } from '../wire';

const ENDED_SHOWN = 3;

const wanted = new Signal<object, { session: Session; job: string }>({});

/** Opens the job's log. */
export function showJob(session: Session, job: string): void {
  wanted.emit({ session, job });
}

const isActive = ({ state }: Job) => state === 'queued' || state === 'running';

export function Jobs() {
  const { trans } = useServices();
  const session = useSession();
  const [showsAll, setShowsAll] = useState(false);
  const [opened, setOpened] = useState<{ job: string } | null>(null);
  // A lost connection is told by the panel, and its return loads this again.
  const route = session.connected && session.state?.chats.length ? about(session.path, 'jobs') : null;
  const { value: all, reload } = useRoute<Job[]>(route, {
    when: [session.running],
    repeats: jobs => session.running || jobs.some(isActive)
  });
  useEffect(() => {
    const open = (_: object, asked: { session: Session; job: string }) =>
      asked.session === session && setOpened(asked);
    wanted.connect(open);
    return () => void wanted.disconnect(open);
  }, [session]);
  const jobs = (all ?? []).filter(job => job.chat === session.chat || isActive(job)).reverse();
  const ended = jobs.filter(job => job.ended !== null);
  const hidden = new Set(showsAll ? [] : ended.slice(ENDED_SHOWN).filter(job => job.id !== opened?.job));
  if (!jobs.length) {
    return null;
  }
  return (
    <section className="oa-jobs" aria-label={trans.__('Jobs')}>
      <h4 className="oa-label">{trans.__('Jobs')}</h4>
      {jobs
        .filter(job => !hidden.has(job))
        .map(job => (
          <Row key={job.id} job={job} opener={opened?.job === job.id ? opened : null} onChange={reload} />
        ))}
      {hidden.size > 0 && (
        <ActionButton look="link" onClick={() => setShowsAll(true)}>
          {trans._n('Show %1 earlier job', 'Show %1 earlier jobs', hidden.size)}
        </ActionButton>
      )}
    </section>
  );
}

function wordsFor(trans: TranslationBundle, { state }: Job): string {
  return {
    unsent: trans.__('Not started'),
    queued: trans.__('Queued'),
    running: trans.__('Running'),
    succeeded: trans.__('Done'),
    failed: trans.__('Failed'),
    cancelled: trans.__('Cancelled'),
    lost: trans.__('Lost')
  }[state];
}

function Row({ job, opener, onChange }: { job: Job; opener: object | null; onChange: () => void }) {
  const { trans, request } = useServices();
  const session = useSession();
  const { started, ended } = job;
  const cancel = async () => {
    await session.attempt(() => request('POST', about(session.path, `jobs/${job.id}/cancel`)));
    onChange();
  };
  const facts = [
    job.exit_code ? trans.__('Exit code %1.', job.exit_code) : '',
    job.detail,
    job.chat === session.chat ? job.scope : trans.__('From another chat.'),
    ...Object.entries(job.options).map(option => option.join('='))
  ];
  const summary = (
    <>
      <span className="oa-step-title" title={job.request_id}>
        {job.request_id}
      </span>
      <span className="oa-job-state">{wordsFor(trans, job)}</span>
      {started !== null && job.state !== 'lost' && (
        <span className="oa-time oa-quiet">
          {ended === null ? <Clock since={started} /> : duration(trans, ended - started)}
        </span>
      )}
    </>
  );
  return (
    <div className="oa-job" data-state={job.state} role="group" aria-label={job.request_id}>
      <Fold summary={summary} opener={opener}>
        <div className="oa-actions">
          <span className="oa-job-facts oa-quiet">{facts.filter(Boolean).join(' ')}</span>
          {ended === null && (
            <CancelButton
              label={trans.__('Cancel job')}
              confirmation={trans.__('End it now')}
              onConfirm={cancel}
            />
          )}
        </div>
        <Code source={job.command} language="sh" />
        <Log job={job} />
      </Fold>
    </div>
  );
}

function Log({ job }: { job: Job }) {
  const { trans } = useServices();
  const session = useSession();
  const route = session.connected ? about(session.path, `jobs/${job.id}/log`) : null;
  const text = useRoute<JobLog>(route, { when: [job.state], repeats: () => isActive(job) }).value?.text;
  const node = useRef<HTMLPreElement>(null);
  const follows = useRef(true);
  useLayoutEffect(() => {
    if (node.current && follows.current) {
      node.current.scrollTop = node.current.scrollHeight;
    }
  }, [text]);
  const hasText = !!text;
  useLayoutEffect(() => void node.current?.scrollIntoView({ block: 'nearest' }), [hasText]);
  if (!text) {
    return text === '' ? <p className="oa-quiet">{trans.__('It has printed nothing.')}</p> : null;
  }
  return (
    <pre
      ref={node}
      className="oa-code oa-job-log"
      tabIndex={0}
      aria-label={trans.__('Log of %1', job.request_id)}
      onScroll={({ currentTarget: { scrollTop, scrollHeight, clientHeight } }) =>
        (follows.current = scrollHeight - scrollTop - clientHeight < 8)
      }
    >
      {text}
    </pre>
  );
}
