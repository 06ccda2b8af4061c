/** A run's worktree: whether it has been written back, its commits, and the form that pushes them. */

import React from 'react';

import { useServices, useSession, useTrans } from '../panel/context';
import { ActionButton, Failure, Latest, Notice } from '../panel/controls';
import { binder, Source } from '../panel/fields';
import { useAttempt } from '../panel/requests';
import { useKept } from '../storage';
import type { DeliveryRequest, GitView, RunPush, RunView } from '../wire';

interface Props {
  run: RunView;
  git: GitView;
  /** The address of one of the run's routes. */
  route: (action: string) => string;
}

export function Delivery({ run, git: { delivery, commits }, route }: Props) {
  const { trans, request } = useServices();
  const session = useSession();
  const deliver = (body: DeliveryRequest) => session.attempt(() => request('POST', route('deliver'), body));
  // The run's own process writes it back between its completion and the end of its chat's turn.
  const isAtWork = !delivery && session.state?.chats.some(chat => chat.id === run.id && chat.running);
  const hasEnded = (run.status === 'completed' || run.status === 'cancelled') && !isAtWork;
  const conflicts = delivery && delivery.conflicts.length > 0 && (
    <ul className="oa-conflicts">
      {delivery.conflicts.map(({ path, why }) => (
        <li key={path}>
          <strong>{path}</strong> {why}.
        </li>
      ))}
      {delivery.more_conflicts > 0 && <li>{trans.__('… and %1 more', delivery.more_conflicts)}</li>}
    </ul>
  );
  if (delivery?.done) {
    return (
      <p className="oa-quiet">
        {delivery.files
          ? trans._n('%1 file was written back.', '%1 files were written back.', delivery.files)
          : trans.__('No file of yours was changed.')}{' '}
        {conflicts && trans.__('Where there was a conflict, yours was kept.')}{' '}
        {delivery.aside && trans.__('The run’s versions are in %1.', `${delivery.aside}/`)}
      </p>
    );
  }
  if (!hasEnded) {
    return <p className="oa-quiet">{trans.__('In a worktree: your files change when it completes.')}</p>;
  }
  return commits.length ? (
    <Notice level="warning">
      {delivery
        ? `${trans.__('The write-back has stopped.')} ${delivery.message}`
        : trans.__('The run’s files have not been written back to your folder.')}
      {conflicts}
      {conflicts && <p>{trans.__('Keep both leaves yours, and puts the run’s in a new folder.')}</p>}
      <div className="oa-actions">
        {conflicts && (
          <ActionButton look="primary" onClick={() => deliver({ keep_both: true })}>
            {trans.__('Keep both')}
          </ActionButton>
        )}
        <ActionButton onClick={() => deliver({ keep_both: false })}>
          {delivery ? trans.__('Try again') : trans.__('Write back')}
        </ActionButton>
      </div>
    </Notice>
  ) : null;
}

export function History({ run, git, route }: Props) {
  const trans = useTrans();
  return (
    <>
      <h3>{trans.__('History')}</h3>
      <Latest items={git.commits} page={12} pinned={-1} label={hidden => trans.__('%1 earlier', hidden)}>
        {({ commit, subject, files }) => (
          <p key={commit} className="oa-commit">
            {subject}{' '}
            <span className="oa-quiet">{`${commit.slice(0, 7)} · ${trans._n('%1 file', '%1 files', files)}`}</span>
          </p>
        )}
      </Latest>
      <p className="oa-quiet oa-commit">{trans.__('The repository is %1.', git.repository)}</p>
      {git.commits.length > 0 && <PushForm run={run} git={git} route={route} />}
    </>
  );
}

function PushForm({ run, git: { pushed }, route }: Props) {
  const { trans, request } = useServices();
  const [typed, setTyped] = useKept<Partial<RunPush>>(`push ${run.id}`, ['remote', 'token_env']);
  const asked = {
    remote: pushed?.remote ?? '',
    branch: pushed?.branch ?? '',
    username: '',
    token_env: '',
    ...typed
  };
  const bind = binder(asked, change => setTyped({ ...typed, ...change }));
  const { error, result, run: attempt } = useAttempt();
  const push = () => attempt(() => request('POST', route('push'), asked satisfies RunPush));
  return (
    <>
      <h3>{trans.__('Push')}</h3>
      <Source
        label={trans.__('Repository')}
        hint={trans.__('It must exist. It gets every commit, so also your files in the first.')}
        placeholder="git@github.com:you/study.git"
        {...bind('remote')}
      />
      <Source label={trans.__('Branch')} placeholder={`openai4s/${run.id}`} {...bind('branch')} />
      <Source
        label={trans.__('Token variable')}
        hint={trans.__('Its name in the server’s environment. Without one, Git uses your own credentials.')}
        {...bind('token_env')}
      />
      {asked.token_env && (
        <Source label={trans.__('User name')} placeholder="x-access-token" {...bind('username')} />
      )}
      <ActionButton look="primary" disabled={!asked.remote.trim()} onClick={push}>
        {trans.__('Push')}
      </ActionButton>
      <Failure error={error} />
      {pushed && !error && (
        <Notice level="success" role="status" reveals={!!result}>
          {trans.__('Pushed %1 to %2.', pushed.commit.slice(0, 7), pushed.branch)}
        </Notice>
      )}
    </>
  );
}
