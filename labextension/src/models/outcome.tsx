/** How a trial of a model or a connector is going, and how it ended. */

import React from 'react';

import { useTrans } from '../panel/context';
import { Failure, Notice } from '../panel/controls';
import type { Attempt } from '../panel/requests';
import type { Trial } from '../wire';

/** `earlier` is shown until the attempt has an outcome of its own. */
export function Outcome({ attempt, earlier }: { attempt: Attempt<Trial | void>; earlier?: Trial | null }) {
  const trans = useTrans();
  const { busy, progress, error, result } = attempt;
  const trial = busy || error ? null : (result ?? earlier);
  const traits = trial?.traits;
  return (
    <div role="status">
      {progress && (
        <Notice>
          {progress}
          <progress />
        </Notice>
      )}
      <Failure error={error} />
      {trial && (
        <Notice level={trial.ok ? 'success' : 'error'} role="none" reveals={!!result}>
          {trial.message}{' '}
          {traits && (
            <span className="oa-hint">
              {[
                trans.__('%1 tokens', traits.window.toLocaleString()),
                traits.tools ? trans.__('tools') : trans.__('no tools'),
                traits.vision ? trans.__('images') : trans.__('no images')
              ].join(' · ')}
            </span>
          )}
        </Notice>
      )}
    </div>
  );
}
