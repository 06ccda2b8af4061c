/** A run as the panel and the canvas show it: its state and controls, its question, files and changes. */

import { PathExt, URLExt } from '@jupyterlab/coreutils';
import { downloadIcon } from '@jupyterlab/ui-components';
import { UUID } from '@lumino/coreutils';
import React from 'react';

import { about, urlOf } from '../api';
import type { Session } from '../chat/session';
import { Diff } from '../panel/code';
import { useServices, useSession, useTrans } from '../panel/context';
import { ActionButton, CancelButton, Fold, IconButton, Notice } from '../panel/controls';
import { shortfall } from '../panel/ending';
import { Markdown } from '../panel/markdown';
import { openFile } from '../panel/navigate';
import { useRoute } from '../panel/requests';
import type {
  ChatSummary,
  HopEnded,
  HopStarted,
  RunMessage,
  RunResumption,
  RunSignalled,
  RunView
} from '../wire';
import { Delivery } from './worktree';

export const isOver = ({ status }: Pick<RunView, 'status'>): boolean =>
  status === 'completed' || status === 'cancelled';

export function routeOf(session: Session, id: string, action = '', query = {}): string {
  return about(session.path, URLExt.join('runs', id, action), query);
}

/** The chat's run, if it is one. */
export function useRun(session: Session | undefined, chat: ChatSummary | undefined): RunView | null {
  // A lost connection is told by the panel, and its return loads this again.
  const route = session?.connected && chat?.run ? routeOf(session, chat.id) : null;
  // The server hears of another process's work only when it is asked.
  const runsElsewhere = chat?.run?.status === 'running' && !chat.running;
  const { value: view } = useRoute<RunView>(route, {
    when: [chat?.run?.version, runsElsewhere],
    repeats: () => runsElsewhere
  });
  return view && view.id === chat?.id ? view : null;
}

export function RunBar({ run }: { run: RunView }) {
  const { trans, request, models } = useServices();
  const session = useSession();
  const post = (action: string, body?: Partial<RunResumption>) =>
    session.attempt(() => request('POST', routeOf(session, run.id, action), body));
  const words = {
    running: run.pausing
      ? trans.__('Pausing after %1', run.agent)
      : run.awaits_jobs
        ? trans.__('%1 waits for its jobs', run.agent)
        : trans.__('Running: %1', run.agent),
    paused: trans.__('Paused before %1', run.agent),
    awaiting_user: trans.__('Waiting for your reply'),
    interrupted: trans.__('Interrupted at %1', run.agent),
    cancelled: trans.__('Cancelled'),
    completed: shortfall(trans, run.completion?.task_status) ?? trans.__('Completed')
  }[run.status];
  const rests = run.status === 'paused' || run.status === 'interrupted';
  const chosen = models.current?.settings.name;
  return (
    <div className="oa-run-bar oa-actions" data-status={run.completion?.task_status ?? run.status}>
      <span className="oa-run-state" role="status" title={words}>
        <strong>{words}</strong>{' '}
        {run.trace.length > 0 && (
          <span className="oa-quiet">{trans._n('%1 turn', '%1 turns', run.trace.length)}</span>
        )}
      </span>
      {run.trusted && !isOver(run) && (
        <>
          {(rests || run.status === 'running') && (
            <ActionButton
              look={rests ? 'primary' : 'plain'}
              disabled={!rests && run.pausing}
              onClick={() => post(rests ? 'resume' : 'pause')}
            >
              {rests ? trans.__('Resume') : trans.__('Pause')}
            </ActionButton>
          )}
          <CancelButton
            label={trans.__('Cancel run')}
            confirmation={trans.__('End it for good')}
            onConfirm={() => post('cancel')}
          />
          {rests && chosen && chosen !== run.model && (
            <ActionButton look="link" onClick={() => post('resume', { current_model: true })}>
              {trans.__('Resume with %1 in place of %2', chosen, run.model)}
            </ActionButton>
          )}
        </>
      )}
    </div>
  );
}

export function Reconfigurations({ run }: { run: RunView }) {
  const trans = useTrans();
  return (
    <>
      {run.reconfigurations.map((change, index) => (
        <Fold
          key={index}
          className="oa-reconfiguration"
          summary={trans.__('Main changed the workflow')}
          opener={index === run.reconfigurations.length - 1 ? Reconfigurations : null}
        >
          <p>{change.rationale}</p>
          <Diff before={change.before} after={change.after} />
        </Fold>
      ))}
    </>
  );
}

/** Between the story of the chat and its input box. */
export function RunPanel() {
  const services = useServices();
  const session = useSession();
  const run = useRun(session, session.summary);
  if (!run) {
    return null;
  }
  const { trans, request, app } = services;
  const interrupt: RunMessage = { id: UUID.uuid4(), text: '', interrupt: true };
  const ifUnchanged = (file: string, use: () => void) =>
    void session.attempt(() => request('GET', routeOf(session, run.id, 'published', { file })).then(use));
  const download = (file: string) => {
    const href = urlOf(app.serviceManager.serverSettings, routeOf(session, run.id, 'download', { file }));
    Object.assign(document.createElement('a'), { href, download: PathExt.basename(file) }).click();
  };
  // JupyterLab does not open files in a hidden folder, which a worktree is.
  const open = (file: string) =>
    run.git && !run.git.delivery?.done ? download(file) : openFile(services, session, file);
  return (
    <section className="oa-run" aria-label={trans.__('Workflow run')}>
      <div className="oa-run-details">
        {run.status === 'awaiting_user' && (
          <div className="oa-card oa-run-question">
            <div className="oa-quiet">{trans.__('Main asks. Reply below.')}</div>
            <Markdown text={run.message} />
          </div>
        )}
        {run.status === 'paused' && run.message && <Notice level="warning">{run.message}</Notice>}
        {run.status === 'running' && run.unread.length > 0 && run.agent !== 'main' && (
          <p className="oa-quiet">
            {trans.__('Main reads your message after the turn of %1.', run.agent)}
            <ActionButton
              look="link"
              onClick={() =>
                session.attempt(() => request('POST', routeOf(session, run.id, 'respond'), interrupt))
              }
            >
              {trans.__('Interrupt it now')}
            </ActionButton>
          </p>
        )}
        {run.status !== 'running' &&
          run.unread.map((text, index) => (
            <p key={index} className="oa-quiet">
              {trans.__('Main has not read: %1', text)}
            </p>
          ))}
        {run.git && <Delivery run={run} git={run.git} route={action => routeOf(session, run.id, action)} />}
        {run.published.length > 0 && <h4 className="oa-label">{trans.__('Published')}</h4>}
        {run.published.map(({ path, description, agent, hop }) => (
          <div key={path} className="oa-route">
            <button
              type="button"
              className="oa-file-link"
              title={`${description}\n${trans.__('By %1, in turn %2', agent, hop)}`.trim()}
              onClick={() => ifUnchanged(path, () => open(path))}
            >
              {path}
            </button>
            <IconButton
              icon={downloadIcon}
              label={trans.__('Download %1', path)}
              onClick={() => ifUnchanged(path, () => download(path))}
            />
          </div>
        ))}
        {run.reconfigurations.length > 0 && (
          <Fold
            summary={trans._n(
              '%1 change of the workflow',
              '%1 changes of the workflow',
              run.reconfigurations.length
            )}
          >
            <Reconfigurations run={run} />
          </Fold>
        )}
        <ActionButton look="link" onClick={() => openFile(services, session, run.file)}>
          {trans.__('Open %1', PathExt.basename(run.file))}
        </ActionButton>
      </div>
      <RunBar run={run} />
    </section>
  );
}

/** One line of a run's story. */
export function RunEntry({ event }: { event: HopStarted | HopEnded | RunSignalled }) {
  const trans = useTrans();
  if (event.type === 'run_signalled') {
    return event.text ? <div className="oa-prompt">{event.text}</div> : null;
  }
  if (event.type === 'hop_started') {
    const { agent, loops, open_loop: loop } = event.position;
    const count = loop === null || agent === 'main' ? undefined : loops[loop];
    return (
      <div className="oa-hop">
        <strong>{agent}</strong>{' '}
        {count && (
          <span className="oa-quiet">{trans.__('iteration %1, batch %2', count.iteration, count.batch)}</span>
        )}
      </div>
    );
  }
  if (event.kind === 'complete' || event.kind === 'undecided') {
    return null;
  }
  const line = event.kind === 'failed' ? trans.__('Failed: %1', event.text) : event.text;
  return (
    <Fold className="oa-handoff" summary={<span className="oa-step-title">{line.slice(0, 200)}</span>}>
      <Markdown text={event.text} />
    </Fold>
  );
}
