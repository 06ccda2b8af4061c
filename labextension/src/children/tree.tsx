/** The live tree of a turn's children, with Stop, Steer and Continue. */

import type { TranslationBundle } from '@jupyterlab/translation';
import React, { useRef, useState } from 'react';

import { useServices, useSession, useTrans } from '../panel/context';
import { ActionButton } from '../panel/controls';
import { heading } from '../panel/ending';
import { spent } from '../panel/format';
import { isEscape, isPlainEnter } from '../panel/keys';
import { useKept } from '../storage';
import type { Continuation, Steering } from '../wire';
import { openFrame } from './frame';
import type { Child } from './roster';

const A_PAGE = 12;

export function Children({ items, turn }: { items: readonly Child[]; turn: number }) {
  const trans = useTrans();
  const [shown, setShown] = useState(A_PAGE);
  const hidden = items.slice(shown);
  if (!items.length) {
    return null;
  }
  return (
    <ul className="oa-children" aria-label={trans.__('Child agents')}>
      {items.slice(0, shown).map(child => (
        <Row key={child.id} child={child} turn={turn} />
      ))}
      {hidden.length > 0 && (
        <li>
          <ActionButton look="link" onClick={() => setShown(shown + 4 * A_PAGE)}>
            {trans.__('Show %1 more (%2 running)', hidden.length, hidden.filter(child => !child.end).length)}
          </ActionButton>
        </li>
      )}
    </ul>
  );
}

function stateOf(trans: TranslationBundle, { end, waiting, activity }: Child): [string, string, string] {
  if (!end) {
    return ['running', '', waiting || activity || trans.__('Working…')];
  }
  switch (end.completion?.task_status) {
    case 'completed':
      return ['ok', '✓', trans.__('Done')];
    case 'partial':
      return ['partial', '◐', trans.__('Partly done')];
    case 'blocked':
      return ['failed', '✕', trans.__('Blocked')];
    case 'failed':
      return ['failed', '✕', trans.__('Failed')];
    default: {
      const words = heading(trans, end.stop_reason) ?? '';
      return end.stop_reason === 'cancelled' ? ['stopped', '■', words] : ['failed', '✕', words];
    }
  }
}

function Row({ child, turn }: { child: Child; turn: number }) {
  const services = useServices();
  const session = useSession();
  const { trans } = services;
  const { end, name, task, messages, usage } = child;
  const [text, setText] = useKept<string>(`child ${session.chat} ${turn} ${child.id}`);
  const writePressed = useRef(false);
  const [state, sign, words] = stateOf(trans, child);
  const result = end?.completion?.summary ?? end?.message;
  const post = (route: string, body?: Steering | Continuation) =>
    session.command('POST', `children/${encodeURIComponent(child.id)}/${route}`, body);
  const maySend = !!end || !!text?.trim();
  const send = async () => {
    if (await post(end ? 'continue' : 'messages', { text: text?.trim() || null })) {
      setText(null);
    }
  };
  return (
    <li className="oa-child" data-state={state} aria-label={name}>
      <div className="oa-child-head">
        <span className="oa-state" aria-hidden>
          {sign}
        </span>
        <button
          type="button"
          className="oa-file-link"
          title={trans.__('Open its cells as a read-only notebook')}
          disabled={!child.trusted}
          onClick={() => openFrame(services, session, child)}
        >
          {name}
        </button>
        {usage.requests > 0 && <span className="oa-time oa-quiet">{spent(trans, usage)}</span>}
      </div>
      <div className="oa-child-body">
        <p className="oa-quiet" title={task}>
          {task}
        </p>
        {messages.map((message, index) => (
          <p key={index} className="oa-prompt" title={message.text}>
            {message.text}
            {index >= messages.length - child.unread && (
              <span className="oa-quiet"> {trans.__('(not read yet)')}</span>
            )}
          </p>
        ))}
        {result && <p title={result}>{result}</p>}
        {child.isPrivate && <p className="oa-quiet">{trans.__('Its files stay private: see Artifacts.')}</p>}
        <div className="oa-actions">
          <span className="oa-step-title oa-quiet" title={words}>
            {words}
          </span>
          {child.trusted && text === null && !(end && child.isWorker) && (
            <ActionButton
              look="link"
              onClick={() => {
                writePressed.current = true;
                setText('');
              }}
            >
              {end ? trans.__('Continue') : trans.__('Steer')}
            </ActionButton>
          )}
          {child.trusted && !end && (
            <ActionButton look="link" onClick={() => post('stop')}>
              {trans.__('Stop')}
            </ActionButton>
          )}
        </div>
        {text !== null && (
          <div className="oa-actions">
            <input
              className="oa-input"
              autoFocus={writePressed.current}
              aria-label={trans.__('Message to %1', name)}
              placeholder={end ? trans.__('What next? (optional)') : trans.__('Read before its next step')}
              value={text}
              onChange={event => setText(event.target.value)}
              onKeyDown={event => {
                if (isEscape(event)) {
                  setText(null);
                } else if (isPlainEnter(event) && !event.repeat) {
                  // Through the button, which ignores a second press while the first is on its way.
                  (event.currentTarget.nextElementSibling as HTMLElement).click();
                }
              }}
            />
            <ActionButton look="primary" disabled={!maySend} onClick={send}>
              {end ? trans.__('Continue') : trans.__('Send')}
            </ActionButton>
            <ActionButton onClick={() => setText(null)}>{trans.__('Cancel')}</ActionButton>
          </div>
        )}
        <Children items={child.children} turn={turn} />
      </div>
    </li>
  );
}
