/** The input box, with the model, the posture and the task mode. */

import type { TranslationBundle } from '@jupyterlab/translation';
import React from 'react';

import { ModelPicker } from '../models/picker';
import type { PostureChoice, Prompt } from '../wire';
import { useServices, useSession, type Services } from './context';
import { ActionButton } from './controls';
import { Input, submit } from './input';
import { Picker, type Option } from './picker';

/** Those that the server allows. */
export function postures({ trans, status }: Services): Option<PostureChoice['posture']>[] {
  const all: Option<PostureChoice['posture']>[] = [
    {
      value: 'read-only',
      name: trans.__('Read-only'),
      explanation: trans.__('Nothing runs or changes. You insert code yourself.')
    },
    {
      value: 'ask',
      name: trans.__('Ask'),
      explanation: trans.__('Each cell, edit and write waits for you.')
    },
    {
      value: 'auto',
      name: trans.__('Auto'),
      explanation: trans.__(
        'Goes ahead, but asks before shell commands, installs, deletions and the network. This catches mistakes; it is no sandbox.'
      )
    },
    {
      value: 'all',
      name: trans.__('Allow all'),
      explanation: trans.__('Everything runs without asking, with all your rights.')
    }
  ];
  return all.filter(({ value }) => status.current?.postures.includes(value) ?? true);
}

function modes(trans: TranslationBundle): Option<Prompt['mode']>[] {
  return [
    { value: null, name: trans.__('Any task'), explanation: trans.__('The agent tells from your message.') },
    {
      value: 'analysis_run',
      name: trans.__('Analysis'),
      explanation: trans.__('Answers a question. Only results are written to files.')
    },
    {
      value: 'reusable_pipeline',
      name: trans.__('Pipeline'),
      explanation: trans.__('Writes source files to run again, with passing tests.')
    },
    {
      value: 'codebase_change',
      name: trans.__('Code change'),
      explanation: trans.__('Changes existing source files, with passing tests.')
    }
  ];
}

export function Composer({ onManageModels }: { onManageModels: () => void }) {
  const services = useServices();
  const session = useSession();
  const { trans, status } = services;
  const { outbox, running } = session;
  const { text, choices } = outbox;
  const choosePosture = (posture: PostureChoice['posture']) =>
    session.chat
      ? void session.command('PUT', 'posture', { posture } satisfies PostureChoice)
      : outbox.choose({ posture });

  return (
    <div className="oa-composer">
      <Input />
      {running && !session.inRun && text.trim() && (
        <div className="oa-composer-row oa-steering">
          <ActionButton
            title={trans.__('Send it after this turn (Alt+Enter)')}
            onClick={() => submit(services, session, false)}
          >
            {trans.__('Queue')}
          </ActionButton>
          <ActionButton
            look="primary"
            title={trans.__('The agent reads it at its next step (Enter)')}
            onClick={() => submit(services, session, true)}
          >
            {trans.__('Steer')}
          </ActionButton>
        </div>
      )}
      <div className="oa-composer-row">
        <Picker
          label={trans.__('Approval')}
          options={postures(services)}
          value={session.summary?.posture ?? choices.posture ?? status.current?.default_posture ?? 'ask'}
          onChange={choosePosture}
        />
        <Picker
          label={trans.__('Task mode')}
          options={modes(trans)}
          value={choices.mode}
          onChange={mode => outbox.choose({ mode })}
        />
      </div>
      <div className="oa-composer-row">
        <span className="oa-model">
          <ModelPicker onManage={onManageModels} />
        </span>
        {running ? (
          <ActionButton key="stop" onClick={() => session.command('POST', 'stop')}>
            {trans.__('Stop')}
          </ActionButton>
        ) : (
          <ActionButton
            key="send"
            look="primary"
            disabled={!text.trim()}
            title={trans.__('Enter sends; Shift+Enter starts a new line')}
            onClick={() => submit(services, session, true)}
          >
            {trans.__('Send')}
          </ActionButton>
        )}
      </div>
    </div>
  );
}
