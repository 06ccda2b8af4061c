/** One memory file. It is edited here since Jupyter's own editor does not open the hidden personal one. */

import React from 'react';

import { about } from '../api';
import { useServices } from '../panel/context';
import { ActionButton, Failure } from '../panel/controls';
import { Text } from '../panel/fields';
import { useAttempt } from '../panel/requests';
import { keyOf, useKept } from '../storage';
import type { MemoryEdit, MemoryView } from '../wire';

export function Memory({ memory, path, reload }: { memory: MemoryView; path: string; reload: () => void }) {
  const { trans, request } = useServices();
  const { scope, file, text } = memory;
  const [edit, setEdit] = useKept<MemoryEdit>(keyOf('memory', scope === 'personal' ? '' : path));
  const { error, run, clear } = useAttempt();
  const end = () => {
    clear();
    setEdit(null);
    reload();
  };
  const save = () => run(() => request('PUT', about(path, 'memory'), edit).then(end));
  return (
    <>
      <Text
        label={scope === 'personal' ? trans.__('In all workspaces') : trans.__('In this workspace')}
        hint={file}
        rows={4}
        disabled={text === null}
        placeholder={text === null ? trans.__('It cannot be read.') : trans.__('Nothing yet.')}
        value={edit?.text ?? text ?? ''}
        onChange={typed => setEdit({ scope, before: edit?.before ?? text ?? '', text: typed })}
      />
      <Failure error={error} />
      {edit && (
        <div className="oa-actions oa-mod-closing">
          <ActionButton onClick={end}>{trans.__('Cancel')}</ActionButton>
          <ActionButton look="primary" onClick={save}>
            {trans.__('Save')}
          </ActionButton>
        </div>
      )}
    </>
  );
}
