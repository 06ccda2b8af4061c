/** Sends a finished bundle out: as a zip file, or to a Git remote. */

import React from 'react';

import { ActionButton, Failure, Notice } from '../panel/controls';
import { Source } from '../panel/fields';
import { useAttempt } from '../panel/requests';
import { keyOf, useKept } from '../storage';
import type { Pushed } from '../wire';
import type { ShareClient } from './client';

export function Publish({
  client,
  folder,
  verified
}: {
  client: ShareClient;
  folder: string;
  verified: boolean;
}) {
  const { trans } = client;
  const [typed, setTyped] = useKept<{ remote: string; branch: string }>(keyOf('publish', client.path), [
    'remote'
  ]);
  const { remote = '', branch = 'main' } = typed ?? {};
  const { busy, error, result: pushed, run } = useAttempt<Pushed | null>();
  const push = (event: React.FormEvent) => {
    event.preventDefault();
    void run(() => client.push({ remote, branch }));
  };
  return (
    <form onSubmit={push} aria-label={trans.__('Publish')}>
      <h3>{trans.__('Publish')}</h3>
      <div className="oa-share-remote">
        <Source
          label={trans.__('Git repository')}
          required
          placeholder="git@github.com:you/analysis.git"
          value={remote}
          onChange={remote => setTyped({ remote, branch })}
        />
        <Source
          label={trans.__('Branch')}
          required
          value={branch}
          onChange={branch => setTyped({ remote, branch })}
        />
      </div>
      <div className="oa-actions">
        <ActionButton type="submit" look={verified ? 'primary' : 'plain'} disabled={busy}>
          {verified ? trans.__('Commit and push') : trans.__('Push it unverified')}
        </ActionButton>
        <ActionButton disabled={busy} onClick={() => run(() => client.download(folder).then(() => null))}>
          {trans.__('Download zip')}
        </ActionButton>
        <span className="oa-hint">
          {trans.__('Git uses your own credentials. Binder needs a public repository.')}
        </span>
      </div>
      {busy && <progress aria-label={trans.__('Sending')} />}
      <Failure error={error} />
      {pushed && (
        <Notice level="success" role="status" reveals>
          <strong>{trans.__('Pushed.')}</strong>{' '}
          {pushed.link ? (
            <a href={pushed.link} target="_blank" rel="noreferrer">
              {pushed.link}
            </a>
          ) : (
            trans.__('There is no link, since Binder cannot reach a folder on this machine.')
          )}
        </Notice>
      )}
    </form>
  );
}
