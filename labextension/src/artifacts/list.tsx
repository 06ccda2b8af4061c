/** The view of a notebook's artifacts: the files that its cells and tools wrote. */

import { caretLeftIcon, fileIcon } from '@jupyterlab/ui-components';
import React, { useEffect, useRef, useState } from 'react';

import { useTrans } from '../panel/context';
import { ActionButton, Failure, Fold } from '../panel/controls';
import { Filter } from '../panel/fields';
import { isEscape } from '../panel/keys';
import type { ArtifactList, Version } from '../wire';
import { useArtifacts } from './fetching';
import { History, type Choice } from './history';
import { imageType, Thumbnail } from './preview';
import { FreeSpace } from './pruning';
import { isWorktree, sizeAndAge } from './words';

const PAGE = 30;

export function Artifacts({ onClose }: { onClose: () => void }) {
  const trans = useTrans();
  const [choice, choose] = useState<Choice | null>(null);
  const node = useRef<HTMLElement>(null);
  // The button that led here is gone, and the keyboard's place would go with it.
  useEffect(() => node.current?.focus(), [choice?.path]);
  const back = () => (choice ? choose(null) : onClose());
  return (
    <section
      className="oa-artifacts"
      aria-label={trans.__('Artifacts')}
      tabIndex={-1}
      ref={node}
      onKeyDown={event => isEscape(event) && back()}
    >
      <ActionButton look="link" onClick={back}>
        <caretLeftIcon.react tag="span" />
        {choice ? trans.__('All artifacts') : trans.__('Back to the chat')}
      </ActionButton>
      {choice ? <History key={choice.path} choice={choice} choose={choose} /> : <Files choose={choose} />}
    </section>
  );
}

function Files({ choose }: { choose: (choice: Choice) => void }) {
  const trans = useTrans();
  const { value, error } = useArtifacts<ArtifactList>('artifacts');
  const [filter, setFilter] = useState('');
  const [shown, setShown] = useState(PAGE);
  if (!value) {
    return <Failure error={error} />;
  }
  const files = value.latest.filter(({ path }) => path.toLowerCase().includes(filter.toLowerCase()));
  return (
    <>
      <h3>{trans.__('Artifacts')}</h3>
      {!value.latest.length && (
        <p className="oa-quiet">
          {trans.__('None yet. Each file that a cell writes is kept here, in all its versions.')}
        </p>
      )}
      {value.latest.length > PAGE && (
        <Filter label={trans.__('Filter by name')} value={filter} onChange={setFilter} />
      )}
      <ul className="oa-list oa-mod-bare">
        {files.slice(0, shown).map(version => (
          <li key={version.path}>
            <File version={version} onClick={() => choose({ path: version.path })} />
          </li>
        ))}
      </ul>
      {files.length > shown && (
        <ActionButton look="link" onClick={() => setShown(shown + PAGE)}>
          {trans.__('Show more')}
        </ActionButton>
      )}
      {value.latest.length > 0 && (
        <Fold summary={trans.__('Free up space')}>
          <FreeSpace />
        </Fold>
      )}
    </>
  );
}

function File({ version, onClick }: { version: Version; onClick: () => void }) {
  const trans = useTrans();
  const { path, content, number } = version;
  const notes = [
    number > 1 && trans.__('%1 versions', number),
    version.scratch &&
      (isWorktree(version.scratch) ? trans.__("In a run's worktree") : trans.__("In a child's folder"))
  ].filter(Boolean);
  const type = imageType(path, content);
  return (
    <button type="button" className="oa-version" data-deleted={!content} title={path} onClick={onClick}>
      <span className="oa-thumbnail">
        {type ? <Thumbnail sha256={content!.sha256!} type={type} /> : <fileIcon.react tag="span" />}
      </span>
      <span>
        <span>{path}</span>
        <span className="oa-quiet">{sizeAndAge(trans, version)}</span>
        {notes.length > 0 && <span className="oa-quiet">{notes.join(' · ')}</span>}
      </span>
    </button>
  );
}
