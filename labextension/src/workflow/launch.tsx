/** The form that starts a run. */

import { PathExt } from '@jupyterlab/coreutils';
import type { DocumentRegistry } from '@jupyterlab/docregistry';
import { UUID } from '@lumino/coreutils';
import React, { useState } from 'react';

import { about } from '../api';
import { postures } from '../panel/composer';
import { useServices } from '../panel/context';
import { ActionButton, Failure, Fold, Notice } from '../panel/controls';
import { binder, Choice, Count, Lines, Text } from '../panel/fields';
import { useAttempt } from '../panel/requests';
import { keyOf, useKept } from '../storage';
import type { RunRequest, RunView, WorkflowCheck } from '../wire';
import { ModelLine, Requirement, useTyped } from './consulting';
import type { Notebooks } from './notebooks';

interface LaunchProps {
  context: DocumentRegistry.CodeContext;
  notebooks: Notebooks;
  check: WorkflowCheck;
  onStarted: () => void;
}

export function Launch({ context, notebooks, check: { lacks, faults }, onStarted }: LaunchProps) {
  const services = useServices();
  const { trans, request, status, models } = services;
  const { path } = context;
  const [requirement, setRequirement] = useTyped(path);
  const usual = {
    notebook: `${PathExt.basename(path).replace(/(\.workflow)?\.json$/, '')}.ipynb`,
    inputs: [] as string[],
    posture: (status.current?.default_posture ?? 'ask') as string,
    turns: 100,
    tokens: 5_000_000,
    rebound: {} as Record<string, string>
  };
  const [typed, setTyped] = useKept<Partial<typeof usual>>(keyOf('launch', path));
  const form = { ...usual, ...typed };
  const bind = binder(form, change => setTyped({ ...typed, ...change }));
  const { error, run } = useAttempt();
  // A request whose answer was lost may have arrived; under the same id it starts nothing twice.
  const [id] = useState(UUID.uuid4);
  const fromRoot = (name: string) => PathExt.join(PathExt.dirname(path), name);
  const offered = postures(services);
  const rebinds = lacks.map(lack => {
    const [place, usual] = lack.rebind.split(/=(.*)/s);
    return { ...lack, place, value: form.rebound[place] ?? usual };
  });

  const start = async () => {
    await context.save();
    const session = await notebooks.open(fromRoot(form.notebook.trim().replace(/(\.ipynb)?$/, '.ipynb')));
    const body: RunRequest = {
      id,
      file: path,
      requirement,
      inputs: form.inputs.map(fromRoot),
      bindings: rebinds.map(({ place, value }) => `${place}=${value}`),
      use_defaults: false,
      posture: form.posture as RunRequest['posture'],
      max_turns: form.turns,
      max_tokens: form.tokens,
      idle_seconds: null
    };
    notebooks.show(session, (await request<RunView>('POST', about(session.path, 'runs'), body)).id);
    // The next run has its own inputs and its own approval.
    setTyped(null);
    onStarted();
  };

  return (
    <>
      <h3>{trans.__('New run')}</h3>
      <Requirement value={requirement} onChange={setRequirement} />
      <Text
        label={trans.__('Notebook')}
        hint={trans.__('It keeps the run, and is created if it is missing.')}
        {...bind('notebook')}
      />
      <Lines
        label={trans.__('Inputs')}
        hint={trans.__('One path a line, from this folder.')}
        {...bind('inputs')}
      />
      <Choice
        label={trans.__('Approval')}
        hint={offered.find(({ value }) => value === form.posture)?.explanation}
        options={offered.map(({ value, name }) => [value, name])}
        {...bind('posture')}
      />
      <Fold summary={trans.__('Budget')}>
        <Count label={trans.__('Turns')} {...bind('turns')} />
        <Count label={trans.__('Tokens')} {...bind('tokens')} />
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
          onChange={text => bind('rebound').onChange({ ...form.rebound, [place]: text })}
        />
      ))}
      <div className="oa-launch">
        {faults.length > 0 && <Notice level="error">{trans.__('Correct the faults first.')}</Notice>}
        <Failure error={error} />
        <ModelLine />
        <ActionButton
          look="primary"
          disabled={faults.length > 0 || !requirement.trim() || !form.notebook.trim() || !models.current}
          onClick={() => run(start)}
        >
          {lacks.length ? trans.__('Rebind and start') : trans.__('Start')}
        </ActionButton>
      </div>
    </>
  );
}
