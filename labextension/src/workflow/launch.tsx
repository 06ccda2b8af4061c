/** The form that starts a run. */

import { PathExt } from '@jupyterlab/coreutils';
import type { DocumentRegistry } from '@jupyterlab/docregistry';
import { UUID } from '@lumino/coreutils';
import React, { useRef, useState } from 'react';

import { messageOf } from '../api';
import { postures } from '../panel/composer';
import { useServices } from '../panel/context';
import { ActionButton, Fold, Notice } from '../panel/controls';
import { recall, remember } from '../storage';
import type { Lack, RunRequest, RunView } from '../wire';
import { Choice, Count, Lines, Text } from './fields';
import type { Notebooks } from './notebooks';

interface LaunchProps {
  context: DocumentRegistry.CodeContext;
  notebooks: Notebooks;
  lacks: Lack[];
  valid: boolean;
  onStarted: () => void;
}

export function Launch({ context, notebooks, lacks, valid, onStarted }: LaunchProps) {
  const { trans, request, status, models } = useServices();
  const { path } = context;
  const [requirement, setRequirement] = useState(recall(path).text ?? '');
  const [notebook, setNotebook] = useState(
    `${PathExt.basename(path).replace(/(\.workflow)?\.json$/, '')}.ipynb`
  );
  const [inputs, setInputs] = useState<string[]>([]);
  const [posture = status.current?.default_posture ?? 'ask', setPosture] = useState<string>();
  const [turns, setTurns] = useState(100);
  const [tokens, setTokens] = useState(5_000_000);
  const [values, setValues] = useState<Record<string, string>>({});
  const [error, setError] = useState('');
  // A request whose answer was lost may have arrived; under the same id it starts nothing twice.
  const id = useRef(UUID.uuid4());
  const fromRoot = (name: string) => PathExt.join(PathExt.dirname(path), name);
  const offered = postures(trans).filter(({ value }) => status.current?.postures.includes(value) ?? true);
  const rebinds = lacks.map(lack => {
    const [place, usual] = lack.rebind.split(/=(.*)/s);
    return { ...lack, place, value: values[place] ?? usual };
  });

  const start = async () => {
    setError('');
    try {
      await context.save();
      const session = await notebooks.open(fromRoot(notebook.replace(/(\.ipynb)?$/, '.ipynb')));
      const body: RunRequest = {
        id: id.current,
        file: path,
        requirement,
        inputs: inputs.map(fromRoot),
        bindings: rebinds.map(({ place, value }) => `${place}=${value}`),
        use_defaults: false,
        posture: posture as RunRequest['posture'],
        max_turns: turns,
        max_tokens: tokens,
        idle_seconds: null
      };
      const run = await request<RunView>('POST', `runs?${new URLSearchParams({ path: session.path })}`, body);
      notebooks.show(session, run.id);
      onStarted();
    } catch (failure) {
      setError(messageOf(failure));
    }
  };

  return (
    <>
      <h3>{trans.__('New run')}</h3>
      <Text
        label={trans.__('Requirement')}
        rows={5}
        placeholder={trans.__('What should the team find out or make?')}
        value={requirement}
        onChange={text => {
          setRequirement(text);
          remember(path, { text });
        }}
      />
      <Text
        label={trans.__('Notebook')}
        hint={trans.__('It keeps the run, and is created if it is missing.')}
        value={notebook}
        onChange={setNotebook}
      />
      <Lines
        label={trans.__('Inputs')}
        hint={trans.__('One path a line, from this folder.')}
        value={inputs}
        onChange={setInputs}
      />
      <Choice
        label={trans.__('Approval')}
        hint={offered.find(({ value }) => value === posture)?.explanation}
        options={offered.map(({ value, name }) => [value, name])}
        value={posture}
        onChange={setPosture}
      />
      <Fold summary={trans.__('Budget')}>
        <Count label={trans.__('Turns')} value={turns} onChange={setTurns} />
        <Count label={trans.__('Tokens')} value={tokens} onChange={setTokens} />
      </Fold>
      {lacks.length > 0 && (
        <Notice level="warning">
          {trans.__('This installation lacks some of what the file asks for. The run uses these instead.')}
        </Notice>
      )}
      {rebinds.map(({ place, value, message }) => (
        <Text
          key={place}
          label={place}
          hint={message}
          placeholder={trans.__('The default')}
          value={value}
          onChange={text => setValues({ ...values, [place]: text })}
        />
      ))}
      <div className="oa-launch">
        {!valid && <Notice level="error">{trans.__('Correct the faults first.')}</Notice>}
        {error && <Notice level="error">{error}</Notice>}
        <p className="oa-quiet">
          {models.current
            ? trans.__('Model: %1', models.current.settings.name)
            : trans.__('No model is set. Choose one in the agent panel.')}
        </p>
        <ActionButton
          look="primary"
          disabled={!valid || !requirement.trim() || !models.current}
          onClick={start}
        >
          {lacks.length ? trans.__('Rebind and start') : trans.__('Start')}
        </ActionButton>
      </div>
    </>
  );
}
