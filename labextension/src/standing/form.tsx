/** The form for a new connector. */

import React from 'react';

import { useTrans } from '../panel/context';
import { ActionButton, Failure } from '../panel/controls';
import { binder, Source, Text } from '../panel/fields';
import { useAttempt } from '../panel/requests';
import type { ConnectorForm } from '../wire';

const CHARACTERS_A_ROW = 24;

interface Props {
  typed: Partial<ConnectorForm>;
  /** `null` closes the form. */
  onChange: (typed: ConnectorForm | null) => void;
  onAdd: (form: ConnectorForm) => Promise<void>;
}

function rowsFor(text: string): number {
  return text.split('\n').reduce((sum, line) => sum + Math.ceil(line.length / CHARACTERS_A_ROW || 1), 1);
}

export function ConnectorEditor({ typed, onChange, onAdd }: Props) {
  const trans = useTrans();
  const form = { name: '', target: '', variables: '', description: '', ...typed };
  const bind = binder(form, change => onChange({ ...form, ...change }));
  const { busy, error, run } = useAttempt();
  const isUrl = /^\s*\w+:\/\//.test(form.target);
  const submit = (event: React.FormEvent) => {
    event.preventDefault();
    void run(() => onAdd(form).then(() => onChange(null)));
  };
  return (
    <form className="oa-box" aria-label={trans.__('New connector')} onSubmit={submit}>
      <Source label={trans.__('Name')} autoFocus required {...bind('name')} />
      <Source
        label={trans.__('Command or URL')}
        hint={
          isUrl
            ? undefined
            : trans.__('A command runs as you, where Jupyter runs. Add only one that you trust.')
        }
        rows={rowsFor(form.target)}
        placeholder="uvx mcp-server-time"
        required
        {...bind('target')}
      />
      <Source
        label={isUrl ? trans.__('Headers') : trans.__('Environment variables')}
        hint={trans.__('One a line. ${NAME} stands for a variable of Jupyter’s environment.')}
        rows={rowsFor(form.variables)}
        placeholder={isUrl ? 'Authorization: Bearer …' : 'NAME=value'}
        {...bind('variables')}
      />
      <Text
        label={trans.__('What it is for')}
        hint={trans.__('Optional. It tells the model when to use it.')}
        {...bind('description')}
      />
      <Failure error={error} />
      <div className="oa-actions oa-mod-closing">
        <ActionButton onClick={() => onChange(null)}>{trans.__('Cancel')}</ActionButton>
        <ActionButton look="primary" type="submit" disabled={busy}>
          {trans.__('Add')}
        </ActionButton>
      </div>
    </form>
  );
}
