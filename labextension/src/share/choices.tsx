/** What the user decides before a share starts. */

import type { TranslationBundle } from '@jupyterlab/translation';
import React from 'react';

import { Checkbox, Source } from '../panel/fields';
import type { OutsideCell, SharePreview, ShareRequest } from '../wire';

interface Editing {
  request: ShareRequest;
  change: (changes: Partial<ShareRequest>) => void;
  trans: TranslationBundle;
}

export function Choices({ preview, ...editing }: Editing & { preview: SharePreview }) {
  const { request, change, trans } = editing;
  return (
    <>
      <p>
        {trans.__(
          'This makes a folder with the notebook, the files that it reads and the packages that it needs, for anyone to run on Binder. Nothing is published until you say so.'
        )}
      </p>
      <p>
        <strong>{trans.__('The cells will run again,')}</strong>{' '}
        {trans.__(
          'on a copy and in a new kernel, to prove that they give the same results. Your notebook, files and kernel stay as they are.'
        )}
      </p>
      <Source
        label={trans.__('Folder, beside the notebook')}
        value={request.folder}
        onChange={folder => change({ folder })}
      />
      <Checkbox
        label={trans.__('Verify in a new environment')}
        hint={trans.__('Proves that the list of packages is complete. It may download them.')}
        value={request.environment === 'new'}
        onChange={checked => change({ environment: checked ? 'new' : 'current' })}
      />
      <Checkbox
        label={trans.__('Keep only the cells that the results depend on')}
        value={request.minimal}
        onChange={minimal => change({ minimal })}
      />
      {preview.has_chat && (
        <Checkbox
          label={trans.__('Put the transcript of the chats in the README')}
          hint={trans.__('Either way, the notebook opens with your question and ends with the answer.')}
          value={request.transcript}
          onChange={transcript => change({ transcript })}
        />
      )}
      <Confirmations cells={preview.outside} {...editing} />
    </>
  );
}

export function Confirmations({ cells, request, change, trans }: Editing & { cells: OutsideCell[] }) {
  if (!cells.length) {
    return null;
  }
  const confirm = ({ digest }: OutsideCell, checked: boolean) =>
    change({
      confirmed: [...request.confirmed.filter(other => other !== digest), ...(checked ? [digest] : [])]
    });
  return (
    <section aria-label={trans.__('Cells that reach outside')}>
      <h3>{trans.__('Cells that reach outside')}</h3>
      <p className="oa-hint">
        {trans.__(
          'What they do there happens again, with each replay. Each runs only if you confirm it, and a notebook is verified only if all its cells run.'
        )}
      </p>
      {cells.map(cell => (
        <div key={cell.id} className="oa-share-outside">
          <pre tabIndex={0}>{cell.source}</pre>
          <Checkbox
            label={trans.__('Run it again. It %1.', cell.reasons.join('; '))}
            hint={
              cell.restored ? trans.__('It is not in the notebook now, but its results may be needed.') : ''
            }
            value={request.confirmed.includes(cell.digest)}
            onChange={checked => confirm(cell, checked)}
          />
        </div>
      ))}
    </section>
  );
}
