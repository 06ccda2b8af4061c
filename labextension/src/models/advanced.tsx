/** The settings that most models do not need. */

import React from 'react';

import { useTrans } from '../panel/context';
import { Fold } from '../panel/controls';
import { Choice, Source, Text, type Bind, type Option } from '../panel/fields';
import type { Values } from './values';

export function Advanced({ bind }: { bind: Bind<Values> }) {
  const trans = useTrans();
  const automatic = trans.__('Automatic');
  const abilities: Option[] = [
    ['', automatic],
    ['true', trans.__('Yes')],
    ['false', trans.__('No')]
  ];
  const count = { type: 'number', placeholder: automatic };
  return (
    <Fold summary={trans.__('Advanced')}>
      <Text label={trans.__('Display name')} placeholder={automatic} {...bind('name')} />
      <Text label={trans.__('Context window, in tokens')} min={1024} {...count} {...bind('window')} />
      <Choice label={trans.__('Tools')} options={abilities} {...bind('tools')} />
      <Choice label={trans.__('Images')} options={abilities} {...bind('vision')} />
      <Text label={trans.__('Longest silence, in seconds')} min={1} {...count} {...bind('stallSeconds')} />
      <Source
        label={trans.__('Extra headers')}
        hint={trans.__('One on each line.')}
        rows={3}
        placeholder="X-Team: lab"
        {...bind('headers')}
      />
      <Source
        label={trans.__('Extra body')}
        hint={trans.__('JSON, merged into each request.')}
        rows={3}
        placeholder='{"temperature": 0.2}'
        {...bind('body')}
      />
      <Source
        label={trans.__('Reasoning options')}
        hint={trans.__("JSON. Replaces the provider's own options.")}
        rows={3}
        placeholder='[{"id": "high", "path": "thinking.effort", "value": "high"}]'
        {...bind('reasoningOptions')}
      />
    </Fold>
  );
}
