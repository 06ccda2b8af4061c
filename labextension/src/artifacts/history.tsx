/** One file: a preview of the chosen version, what it was made from, and all its versions. */

import { PathExt } from '@jupyterlab/coreutils';
import type { TranslationBundle } from '@jupyterlab/translation';
import React from 'react';

import { about } from '../api';
import { openFrame } from '../children/frame';
import { useServices, useSession } from '../panel/context';
import { ActionButton, Failure, Notice } from '../panel/controls';
import { openFile, showCell } from '../panel/navigate';
import type { ArtifactHistory, Input, Version } from '../wire';
import { blobUrl, useArtifacts } from './fetching';
import { Preview } from './preview';
import { origin, sizeAndAge } from './words';

export interface Choice {
  path: string;
  /** The latest, if none is given. */
  version?: string;
}

function whyMissing(trans: TranslationBundle, { content }: Version): string {
  switch (content?.kept) {
    case undefined:
      return trans.__('The file was deleted. Choose an earlier version to restore it.');
    case 'too_large':
      return trans.__('It was too large to copy.');
    case 'secret':
      return trans.__('It held a secret, so no copy was made.');
    case 'copy':
      return trans.__('Its copy has been pruned.');
  }
}

export function History({ choice, choose }: { choice: Choice; choose: (choice: Choice) => void }) {
  const services = useServices();
  const session = useSession();
  const { trans, request, app } = services;
  const { path } = choice;
  const { value, error, reload } = useArtifacts<ArtifactHistory>('artifacts/history', { file: path });
  if (!value) {
    return <Failure error={error} />;
  }
  const { versions, available, current } = value;
  const version = versions.find(({ id }) => id === choice.version) ?? versions.at(-1)!;
  const { content, producer } = version;
  const { roster } = session.transcript;
  const child = roster.get(producer?.frame);
  const hasCopy = available.includes(version.id);
  const isInPlace = content?.sha256 === versions.find(({ id }) => id === current)?.content?.sha256;
  const restore = () =>
    session.attempt(async () => {
      await request('POST', about(session.path, `artifacts/${version.id}/restore`));
      choose({ path });
      reload();
    });
  return (
    <>
      <h3>{path}</h3>
      {version.description && <p>{version.description}</p>}
      {hasCopy ? <Preview path={path} content={content!} /> : <Notice>{whyMissing(trans, version)}</Notice>}
      <div className="oa-version-actions">
        {hasCopy && version.trusted && !isInPlace && (
          <ActionButton
            title={trans.__('What the file holds now is kept as a version too')}
            disabled={session.running}
            onClick={restore}
          >
            {version.scratch
              ? trans.__('Copy to the workspace')
              : trans.__('Restore version %1', version.number)}
          </ActionButton>
        )}
        {content && isInPlace && (
          <ActionButton look="link" onClick={() => openFile(services, session, path)}>
            {trans.__('Open')}
          </ActionButton>
        )}
        {hasCopy && (
          <a
            className="oa-file-link"
            href={blobUrl(app.serviceManager.serverSettings, session.path, content!.sha256!)}
            download={PathExt.basename(path)}
          >
            {trans.__('Download')}
          </a>
        )}
        {producer?.cell_id && producer.frame === 'root' && (
          <ActionButton look="link" onClick={() => showCell(services, session, producer.cell_id)}>
            {trans.__('Go to cell')}
          </ActionButton>
        )}
        {child?.trusted && (
          <ActionButton look="link" onClick={() => openFrame(services, session, child)}>
            {trans.__('Go to its cells')}
          </ActionButton>
        )}
      </div>
      <Lineage key={version.id} version={version.id} choose={choose} />
      <h4 className="oa-label">{trans.__('Versions')}</h4>
      <ul className="oa-list oa-mod-bare">
        {[...versions].reverse().map(each => (
          <li key={each.id}>
            <button
              type="button"
              className="oa-version"
              aria-current={each === version}
              onClick={() => choose({ path, version: each.id })}
            >
              <span>
                <span>
                  {each.number}. {origin(trans, each, roster)}
                </span>
                <span className="oa-quiet">
                  {sizeAndAge(trans, each)}
                  {each.id === current && ` · ${trans.__('current')}`}
                </span>
              </span>
            </button>
          </li>
        ))}
      </ul>
    </>
  );
}

function Lineage({ version, choose }: { version: string; choose: (choice: Choice) => void }) {
  const services = useServices();
  const session = useSession();
  const { trans } = services;
  const inputs = useArtifacts<Input[]>(`artifacts/${version}/lineage`).value ?? [];
  const list = (of: string, direct: boolean, title?: string) => {
    const shown = inputs.filter(input => input.of === of && input.direct === direct);
    return shown.length ? (
      <>
        {title && <h4 className="oa-label">{title}</h4>}
        <ul className="oa-list oa-lineage" aria-label={title}>
          {shown.map(({ path, version: id }) => (
            <li key={path}>
              <ActionButton
                look="link"
                onClick={() => (id ? choose({ path, version: id }) : openFile(services, session, path))}
              >
                {path}
              </ActionButton>
              {id && list(id, true)}
            </li>
          ))}
        </ul>
      </>
    ) : null;
  };
  return (
    <>
      {list(version, true, trans.__('Its cell read'))}
      {list(version, false, trans.__('Earlier cells read'))}
    </>
  );
}
