/** Freeing the space of unused blobs and old versions, after saying how much that is. */

import React, { useState } from 'react';

import { about } from '../api';
import { useServices, useSession } from '../panel/context';
import { ActionButton, Failure } from '../panel/controls';
import { Choice } from '../panel/fields';
import { useLoaded } from '../panel/requests';
import type { Pruned, Pruning } from '../wire';
import { size } from './words';

export function FreeSpace() {
  const { trans, request } = useServices();
  const session = useSession();
  const [days, setDays] = useState<Pruning['older_than_days']>(null);
  const ask = async (dry_run: boolean) => {
    const pruning: Pruning = { older_than_days: days, dry_run };
    return { dry_run, ...(await request<Pruned>('POST', about(session.path, 'artifacts/prune'), pruning)) };
  };
  const { value: known, error, set } = useLoaded(`${days}`, () => ask(true));
  const prune = () => session.attempt(() => ask(false).then(set));
  return (
    <div className="oa-pruning">
      <Choice
        label={trans.__('What to delete')}
        options={[
          ['', trans.__('Only unused copies')],
          ['30', trans.__('Versions older than 30 days')],
          ['0', trans.__('All earlier versions')]
        ]}
        value={`${days ?? ''}`}
        onChange={value => setDays(value ? Number(value) : null)}
      />
      <Failure error={error} />
      <p className="oa-quiet">
        {days === null
          ? trans.__('Every version stays.')
          : trans.__(
              "For all notebooks in this folder. Each file's latest version stays; the others, and files that were deleted, can no longer be restored."
            )}
      </p>
      <p role="status">
        {known &&
          (known.dry_run
            ? trans.__('Frees %1 of %2.', size(known.freed_bytes), size(known.freed_bytes + known.kept_bytes))
            : trans.__('Freed %1.', size(known.freed_bytes)))}
      </p>
      <ActionButton disabled={!known?.dry_run || !known.blobs} onClick={prune}>
        {trans.__('Delete for good')}
      </ActionButton>
    </div>
  );
}
